"""`judge` against a mock server that takes 200 ms over each reply, beside the time that no client could beat."""

import os
import tempfile
import time
from collections.abc import Iterator
from multiprocessing import Pipe, Process
from pathlib import Path
from unittest.mock import patch

from harness import Result, seconds
from mock_chat_server import MockChatServer
from workloads import synthetic_pairs

import viqar_eval

LATENCY = 0.2
AT_ONCE = 32
REQUESTS = 100 * AT_ONCE


def serve(pipe) -> None:
    with MockChatServer(lambda _: time.sleep(LATENCY) or "It fits.\nRating: 4") as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send(len(server.bodies))


def run(data: Path | None, count: int = REQUESTS) -> Iterator[Result]:
    ours, theirs = Pipe()
    Process(target=serve, args=(theirs,), daemon=True).start()
    metric = f"judge:model=mock:url={ours.recv()}:concurrency={AT_ONCE}"
    predictions, references = synthetic_pairs(count)
    viqar_eval.score(["x"], ["x"], metric)  # No import is timed.

    def score() -> None:
        assert viqar_eval.score(predictions, references, metric, field="rationale")["rationale"][metric].value == 0.75

    def requests() -> int:
        ours.send(True)
        return ours.recv()

    with tempfile.TemporaryDirectory() as store, patch.dict(os.environ, VIQAR_EVAL_STORE=store):
        first, made = seconds(score), requests() - 1
        ideal = made / AT_ONCE * LATENCY
        job = f"judge, {made:,} requests, {AT_ONCE} at once"
        yield Result(job, first, "the ideal", ideal, f"{ideal / first:.1%} of the ideal throughput")
        yield Result("the same again", seconds(score), remark=f"{requests() - 1 - made} requests")
