"""Measuring on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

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

    def _shard_size(self, metric: Metric, batch: Batch) -> int:
        return metric.shard_size or _FAST_METRIC_SHARD

    def _measure(
        self, metric: Metric, shards: Iterator[tuple[int, Batch]], context: Any
    ) -> Iterator[tuple[int, Floats]]:
        from distributed import KilledWorker, as_completed

        # A task, not scattered data: the scheduler can make it again if the worker that holds it dies.
        job = self._submit(_Job, (metric, metric.signature(), context))

        def submit(count: int) -> list[Any]:
            return [self._submit(_Job.measure, job, start, shard) for start, shard in islice(shards, count)]

        running = as_completed(
            submit(_SHARDS_PER_WORKER * max(1, len(self._client.nthreads()))), loop=self._client.loop
        )
        for future in running:
            running.update(submit(1))
            try:
                yield future.result()
            except KilledWorker as error:
                raise InputError(f"workers keep dying on {metric.label}; do they have enough memory?") from error

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The last argument is our data, which Dask is not to look into."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments[:-1], _Opaque(arguments[-1]), pure=False)


class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Job:
    def __init__(self, parts: _Opaque) -> None:
        self._metric, self._signature, self._context = parts.value

    def measure(self, start: int, shard: _Opaque) -> tuple[int, Floats]:
        # A worker with other model files, or another release, would silently give other numbers.
        if not isinstance(self._metric, FunctionMetric) and (theirs := self._metric.signature()) != self._signature:
            raise InputError(f"a worker computes {theirs}, but this machine {self._signature}")
        return start, self._metric.measure(shard.value, self._context)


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
        yield ClusterExecutor(client)
