"""Where rows come from: the store, this process, or a Dask cluster."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from viqar_eval import progress
from viqar_eval.data.image_folder import ImageFolder
from viqar_eval.data.records import Item
from viqar_eval.errors import InputError, require_extra
from viqar_eval.metrics.base import Metric, Rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.plugins import FunctionMetric
from viqar_eval.stats.resampling import Indices
from viqar_eval.store import Store, content_digest, file_digest, store_off, store_path

WORKER_OPTIONS = "--nthreads 1 --no-nanny --memory-limit 0"
"""One shard at a time, with all of the machine's cores and memory."""

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 120
_SHARDS_PER_WORKER = 4
_FAST_METRIC_SHARD = 4096

_ROWS = Store("scores", tuple[list[float], str | None])


class Executor:
    """Measures in this process. One that is not `resumable` leaves the store alone, as a training loop should."""

    def __init__(self, resumable: bool = True) -> None:
        self._resumable = resumable

    def prepare(self, metric: Metric, corpus: Batch) -> Any:
        return metric.prepare(corpus)

    def rows(self, metric: Metric, batch: Batch, corpus: Batch, description: str) -> Rows:
        """A row for each entry of `batch`, with the context that `metric` prepares from `corpus`."""
        with nullcontext() if self._resumable else store_off():
            if metric.is_stored and store_path():
                return self._stored_rows(metric, batch, corpus, description)
            blocks = self._in_blocks(metric, batch, corpus, np.arange(len(batch)), description)
            parts = [rows for _, rows in sorted(blocks, key=lambda block: block[0][0])]
        return Rows(np.concatenate([each.values for each in parts]), [why for each in parts for why in each.reasons])

    def _stored_rows(self, metric: Metric, batch: Batch, corpus: Batch, description: str) -> Rows:
        keys = _row_keys(metric, batch, corpus)
        found = {key: row for key, row in zip(keys, _ROWS.get_many(keys), strict=True) if row}
        if lacking := {key: entry for entry, key in enumerate(keys) if key not in found}:
            for entries, rows in self._in_blocks(metric, batch, corpus, np.sort([*lacking.values()]), description):
                new = list(zip(entries.tolist(), rows.values.tolist(), rows.reasons, rows.unscored, strict=True))
                found |= {keys[entry]: (row, reason) for entry, row, reason, _ in new}
                _ROWS.put_many((keys[entry], (row, reason)) for entry, row, reason, unscored in new if not unscored)
        elif not metric.reads_corpus:  # The keys then say nothing of the corpus, which the metric may yet refuse.
            self.prepare(metric, corpus)
        return Rows(np.array([found[key][0] for key in keys]), [found[key][1] for key in keys])

    def _in_blocks(
        self, metric: Metric, batch: Batch, corpus: Batch, entries: Indices, description: str
    ) -> Iterator[tuple[Indices, Rows]]:
        context, size = self.prepare(metric, corpus), self._shard_size(metric, batch)
        blocks = [entries[start : start + size] for start in range(0, len(entries), size)]
        with progress.task(description, len(entries)) as advance:
            for number, rows in self._measure(metric, batch, blocks, context):
                yield blocks[number], rows
                advance(len(blocks[number]))

    def _shard_size(self, metric: Metric, batch: Batch) -> int:
        return metric.shard_size or len(batch)

    def _measure(self, metric: Metric, batch: Batch, blocks: list[Indices], context: Any) -> Iterator[tuple[int, Rows]]:
        """The number and the rows of each block, in any order."""
        return enumerate(_checked_rows(metric, batch.subset(block), context) for block in blocks)


def open_executor(scheduler: str | None = None) -> AbstractContextManager[Executor]:
    return nullcontext(Executor()) if scheduler is None else _connect(scheduler)


def _checked_rows(metric: Metric, batch: Batch, context: Any) -> Rows:
    rows = Rows.of(metric.measure(batch, context))
    if np.ndim(rows.values) != 2 or not len(rows.values) == len(rows.reasons) == len(batch):
        raise InputError(f"the metric {metric.label} must give one row for each of {len(batch)} entries; see mean_rows")
    # Half of a surrogate pair, as in a reply that was cut off, could not be saved.
    reasons = [reason and reason.encode(errors="replace").decode() for reason in rows.reasons]
    return Rows(np.asarray(rows.values, np.float64), reasons)


def _row_keys(metric: Metric, batch: Batch, corpus: Batch) -> list[bytes]:
    """For each entry, all that its row depends on. The corpus stands for the context, which may need a model."""
    owner = metric.rows_key if isinstance(metric.rows_key, Metric) else metric
    context = list(_inputs(metric, corpus)) if metric.reads_corpus else None
    common = content_digest((owner.store_key(), context))
    entries = zip(batch.prediction_texts(), _inputs(metric, batch), strict=True)
    return [content_digest((common, entry)) for entry in entries]


def _inputs(metric: Metric, batch: Batch) -> Iterator[object]:
    """What the metric reads of each entry, apart from the prediction."""
    columns: list[Sequence[object]] = [batch.reference_texts()]
    if metric.reads != "texts":
        # As JSON, which unlike the store's own encoding takes a whole number of any size.
        columns += [list(map(msgspec.json.encode, batch.items)), [batch.field] * len(batch)]
    if metric.reads == "image" and metric.settings.images is not None:
        columns.append(_image_digests(ImageFolder(metric.settings.images), batch.items))
    return zip(*columns, strict=True)


def _image_digests(folder: ImageFolder, items: Sequence[Item]) -> list[str | None]:
    paths, digests = list(map(folder.find, items)), {}
    for path in filter(None, set(paths)):
        with suppress(InputError):  # What an unreadable image means is the metric's to say.
            digests[path] = file_digest(path)
    return [digests.get(path) if path else None for path in paths]


class ClusterExecutor(Executor):
    """A metric's context is prepared here, over the whole corpus, and sent once. Workers keep their models."""

    def __init__(self, client: Any) -> None:
        super().__init__()
        self._client = client
        self._shards: WeakKeyDictionary[Batch, dict[bytes, Any]] = WeakKeyDictionary()

    def _shard_size(self, metric: Metric, batch: Batch) -> int:
        return metric.shard_size or _FAST_METRIC_SHARD

    def _measure(self, metric: Metric, batch: Batch, blocks: list[Indices], context: Any) -> Iterator[tuple[int, Rows]]:
        from distributed import KilledWorker, as_completed

        job, waiting = self._send(_Job(metric, metric.signature(), context)), enumerate(blocks)

        def submit(count: int) -> list[Any]:
            return [
                self._client.submit(_Job.measure, job, number, self._shard(batch, block), pure=False)
                for number, block in islice(waiting, count)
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

    def _shard(self, batch: Batch, block: Indices) -> Any:
        """Sent once, so that the next metric finds the texts on a worker, already tokenised."""
        sent = self._shards.setdefault(batch, {})
        if (key := block.tobytes()) not in sent:
            sent[key] = self._send(batch.subset(block))
        return sent[key]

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

    def measure(self, number: int, shard: Batch) -> tuple[int, Rows]:
        # A worker with other model files, or another release, would silently give other numbers.
        if not isinstance(self.metric, FunctionMetric) and (theirs := self.metric.signature()) != self.signature:
            raise InputError(f"a worker computes {theirs}, but this machine {self.signature}")
        return number, _checked_rows(self.metric, shard, self.context)


@contextmanager
def _connect(address: str) -> Iterator[Executor]:
    require_extra("cluster", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; start one with `dask scheduler`") from error
    with client:
        if not client.nthreads():
            with progress.task(f"Waiting for a worker; start one with `dask worker {address} {WORKER_OPTIONS}`"):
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
