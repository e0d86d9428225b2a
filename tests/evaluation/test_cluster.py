"""Shards, spread over a real Dask cluster on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from workloads import synthetic_pairs

from viqar_eval import InputError, score
from viqar_eval.evaluation.executors import WORKER_OPTIONS, ClusterExecutor


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def cluster(workers):
    from distributed import Client

    address, dask = free_address(), [sys.executable, "-m", "dask"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", "--host", address, *quiet]]
    commands += [[*dask, "worker", address, "--host", "127.0.0.1", *WORKER_OPTIONS.split(), *quiet]] * workers
    processes = [subprocess.Popen(each, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for each in commands]
    try:
        with Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def scheduler():
    with cluster(workers=3) as address:
        yield address


def test_lexical_rows_equal_local_ones_exactly_when_a_worker_dies_midway(scheduler, tmp_path):
    predictions, references = synthetic_pairs(9000, references=2)
    last, marker, parent = predictions[-1], tmp_path / "killed", os.getpid()

    def fatal(prediction, references):
        if prediction == last and os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return len(prediction)

    remote, local = (score(predictions, references, [fatal, "lexical"], scheduler=each) for each in (scheduler, None))
    assert marker.exists()
    assert remote.to_frame(items=True).equals(local.to_frame(items=True))
    assert remote.scores == local.scores


@pytest.mark.usefixtures("no_store")
def test_neural_scores_with_idf_survive_a_killed_worker(scheduler, small_bert, monkeypatch):
    from distributed import Client

    name = f"bertscore:model={small_bert}:idf=true"
    pairs = synthetic_pairs(200)
    measure = ClusterExecutor._measure

    def kill_after_first_shard(*arguments):
        shards = measure(*arguments)
        yield next(shards)
        with Client(scheduler, set_as_default=False) as client:
            os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)
        yield from shards

    monkeypatch.setattr(ClusterExecutor, "_shard_size", lambda *_: 10)
    monkeypatch.setattr(ClusterExecutor, "_measure", kill_after_first_shard)
    remote, local = (score(*pairs, name, scheduler=each).to_frame(items=True) for each in (scheduler, None))
    np.testing.assert_allclose(remote, local, rtol=0, atol=1e-5)


def test_unscored_items_and_reasons_come_back_from_workers(scheduler):
    def picky(prediction, references):
        return (None, "too short") if len(prediction) < 2 else (1, "long enough")

    run = score(["a", "a dog"], ["a cat", "a cat"], picky, field="answer", scheduler=scheduler)
    found = [(item["answer.picky"], item["answer.picky.reason"]) for item in run.item_scores()]
    assert found == [(None, "too short"), (1, "long enough")]


@pytest.mark.usefixtures("no_store")
def test_a_judge_rates_from_the_workers(scheduler, server):
    job = *synthetic_pairs(30), f"judge:model=mock:url={server.url}"
    remote, local = (score(*job, scheduler=each).to_frame(items=True) for each in (scheduler, None))
    assert remote.equals(local)
    assert remote.iloc[:, 0].nunique() > 1


@pytest.mark.usefixtures("no_store")
def test_spice_starts_java_on_a_worker(scheduler, corenlp):
    run = score(["A red car."], ["A car."], f"spice:corenlp={corenlp}", field="answer", scheduler=scheduler)
    assert [each.value for each in run["answer"].values()] == [pytest.approx(2 / 3)]


def test_a_lost_scheduler_is_explained():
    from distributed import Client

    with cluster(workers=1) as address:
        with Client(address, set_as_default=False) as client:
            scheduler = client.run_on_scheduler(os.getpid)

        def fatal(prediction, references):
            os.kill(scheduler, signal.SIGKILL)
            return 1

        with pytest.raises(InputError, match="lost the scheduler"):
            score(["a dog"], ["a cat"], fatal, scheduler=address)


def test_an_absent_scheduler_is_explained(monkeypatch):
    monkeypatch.setattr("viqar_eval.evaluation.executors._CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        score(["a dog"], ["a cat"], "rouge-l", scheduler=free_address())
