"""Measuring on a Dask cluster."""

import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from viqar_eval import progress
from viqar_eval.errors import InputError, require_extra
from viqar_eval.evaluation.executors import Executor
from viqar_eval.metrics.base import Floats, Metric
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.plugins import FunctionMetric

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
_SHARDS_PER_WORKER = 4
_FAST_METRIC_SHARD = 4096


class ClusterExecutor(Executor):
    """A metric's context is prepared here, over the whole corpus, and sent once. Workers keep their models."""

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client
        self._shards: WeakKeyDictionary[Batch, dict[range, Any]] = WeakKeyDictionary()

    def _shard_size(self, metric: Metric, batch: Batch) -> int:
        return metric.shard_size or _FAST_METRIC_SHARD

    def _measure(self, metric: Metric, batch: Batch, blocks: list[range], context: Any) -> Iterator[tuple[int, Floats]]:
        from distributed import KilledWorker, as_completed

        job, waiting = self._send(_Job(metric, metric.signature(), context)), iter(blocks)

        def submit(count: int) -> list[Any]:
            return [
                self._client.submit(_Job.measure, job, block.start, self._shard(batch, block), pure=False)
                for block in islice(waiting, count)
            ]

        running = as_completed(
            submit(_SHARDS_PER_WORKER * max(1, len(self._client.nthreads()))), loop=self._client.loop
        )
        for future in running:
            running.update(submit(1))
            try:
                yield future.result()
            except KilledWorker as error:
                raise InputError(f"workers keep dying on {metric.label}; do they have enough memory?") from error

    def _shard(self, batch: Batch, block: range) -> Any:
        """Sent once, so that the next metric finds the texts on a worker, already tokenised."""
        sent = self._shards.setdefault(batch, {})
        if block not in sent:
            sent[block] = self._send(batch.shard(block.start, block.stop))
        return sent[block]

    def _send(self, value: object) -> Any:
        """As a task, not as scattered data: the scheduler can make it again if the worker that holds it dies."""
        import cloudpickle

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Pickled here, since Dask would search the value for tasks.
            return self._client.submit(cloudpickle.loads, cloudpickle.dumps(value), pure=False)


@dataclass(frozen=True)
class _Job:
    metric: Metric
    signature: str
    context: Any

    def measure(self, start: int, shard: Batch) -> tuple[int, Floats]:
        # A worker with other model files, or another release, would silently give other numbers.
        if not isinstance(self.metric, FunctionMetric) and (theirs := self.metric.signature()) != self.signature:
            raise InputError(f"a worker computes {theirs}, but this machine {self.signature}")
        return start, self.metric.measure(shard, self.context)


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    require_extra("cluster", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    with client:
        if not client.nthreads():
            with progress.task(f"Waiting for a worker; start one with `dask worker {address}`"):
                try:
                    client.wait_for_workers(1, timeout=_WORKER_SECONDS)
                except TimeoutError as error:
                    raise InputError(f"the scheduler at {address} has no workers") from error
        try:
            yield ClusterExecutor(client)
        except Exception as error:
            # What Dask raises depends on when the connection broke.
            if isinstance(error, CancelledError) or client.status != "running":
                raise InputError(f"lost the scheduler at {address}; start it and run the command again") from error
            raise
