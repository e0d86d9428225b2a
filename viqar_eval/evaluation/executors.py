"""Where rows are measured: here or on a Dask cluster, in shards that survive a kill."""

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write
from viqar_eval.metrics.base import Floats, Metric
from viqar_eval.metrics.batch import Batch


class Executor:
    """Measures in this process."""

    def __init__(self, resumable: bool = True) -> None:
        self._resumable = resumable
        self._saved: list[Path] = []

    def prepare(self, metric: Metric, corpus: Batch) -> Any:
        return metric.prepare(corpus)

    def rows(self, metric: Metric, batch: Batch, context: Any, description: str) -> Floats:
        size = self._shard_size(metric, batch)
        starts = range(0, len(batch), size)
        is_long = self._resumable and metric.shard_size and len(starts) > 1
        paths = _shard_paths(metric, batch, context, starts) if is_long else {}
        self._saved += paths.values()
        done = {start: rows for start, path in paths.items() if (rows := _load(path)) is not None}
        pending = [range(start, start + size) for start in starts if start not in done]
        with progress.task(description, len(batch)) as advance:
            advance(sum(map(len, done.values())))
            for start, rows in self._measure(metric, batch, pending, context):
                done[start] = rows
                advance(len(rows))
                if paths:
                    with suppress(InputError), atomic_write(paths[start]) as stream:  # A full cache stops nothing.
                        np.savez(stream, rows=rows)
        return np.concatenate([done[start] for start in starts])

    def forget_shards(self) -> None:
        for path in self._saved:
            with suppress(OSError):
                path.unlink()

    def _shard_size(self, metric: Metric, batch: Batch) -> int:
        return metric.shard_size or len(batch)

    def _measure(self, metric: Metric, batch: Batch, blocks: list[range], context: Any) -> Iterator[tuple[int, Floats]]:
        """The start and the rows of each block, in any order."""
        return ((block.start, metric.measure(batch.shard(block.start, block.stop), context)) for block in blocks)


@contextmanager
def open_executor(scheduler: str | None = None) -> Iterator[Executor]:
    """Finished shards stay in the cache until the block ends well, so the same call resumes after a kill."""
    if scheduler is None:
        yield (executor := Executor())
    else:
        from viqar_eval.evaluation.cluster import connect

        with connect(scheduler) as executor:
            yield executor
    executor.forget_shards()


def _shard_paths(metric: Metric, batch: Batch, context: Any, starts: range) -> dict[int, Path]:
    """Named by everything that the rows depend on."""
    digest = hashlib.sha256(pickle.dumps((context, batch.predictions, batch.references, starts)))
    digest.update(msgspec.json.encode([metric.signature(), batch.field, batch.texts.strings, list(batch.items)]))
    folder = cache_folder() / "shards"
    return {start: folder / f"{digest.hexdigest()[:32]}-{start}.npz" for start in starts}


def _load(path: Path) -> Floats | None:
    with suppress(Exception), np.load(path) as stored:  # Absent, or failing its checksum: measure it again.
        return np.asarray(stored["rows"])
    return None
