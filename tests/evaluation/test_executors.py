"""Shards: resumed after a kill, and spread over a real Dask cluster on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from workloads import synthetic_pairs

from viqar_eval import InputError, score
from viqar_eval.metrics.base import Metric, mean_rows


@dataclass(frozen=True)
class Slow(Metric):
    """Logs each shard that it measures, and fails at one while the file `fail` exists."""

    name = "slow"
    shard_size = 2

    folder: Path

    def measure(self, batch, context):
        if batch.items[0].id == "4" and (self.folder / "fail").exists():
            raise KeyboardInterrupt
        with (self.folder / "log").open("a") as log:
            log.write(batch.items[0].id)
        return mean_rows([len(text) for text in batch.prediction_texts()])


def test_finished_shards_are_not_measured_again(tmp_path, monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path / "cache"))
    texts = ["a" * length for length in range(1, 8)]

    def interrupt(predictions):
        (tmp_path / "fail").touch()
        with pytest.raises(KeyboardInterrupt):
            score(predictions, texts, Slow(tmp_path))
        (tmp_path / "fail").unlink()
        (tmp_path / "log").write_text("")

    def finish():
        assert score(texts, texts, Slow(tmp_path))["answer"]["slow"].value == 4
        return (tmp_path / "log").read_text()

    interrupt(texts)
    assert finish() == "46"
    assert not list((tmp_path / "cache/shards").iterdir())

    interrupt(texts)
    next((tmp_path / "cache/shards").glob("*-2.npz")).write_bytes(b"PK damaged")
    assert finish() == "246"

    interrupt(["other", *texts[1:]])
    assert finish() == "0246"


def test_a_cache_that_cannot_hold_shards_does_not_stop_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path))
    (tmp_path / "shards").touch()
    texts = ["a", "bb", "ccc"]
    assert score(texts, texts, Slow(tmp_path))["answer"]["slow"].value == 2


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def cluster(workers):
    from distributed import Client

    address, dask = free_address(), [sys.executable, "-m", "dask"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [[*dask, "scheduler", "--host", address, *quiet]]
    commands += [[*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *quiet]] * workers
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


def test_neural_scores_with_idf_survive_a_killed_worker(scheduler, small_bert, monkeypatch):
    from distributed import Client

    from viqar_eval.evaluation.cluster import ClusterExecutor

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
    monkeypatch.setattr("viqar_eval.evaluation.cluster._CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        score(["a dog"], ["a cat"], "rouge-l", scheduler=free_address())
