"""The store of finished work: one SQLite file, keyed by content, so that resuming is just running again.

It only ever saves time. If it is off, locked, full, read-only or damaged, it finds nothing and keeps nothing.
"""

import hashlib
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from viqar_eval.assets.cache import cache_folder
from viqar_eval.assets.digests import remembered_sha256
from viqar_eval.assets.paths import local_path
from viqar_eval.errors import InputError

Value = TypeVar("Value")

_FILE = "store-1.sqlite"
"""The number is the format's version."""
_DEFAULT_GB = 4
_LOCK_SECONDS = 10
_KEYS_PER_QUERY = 500
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
"""The last is what a damaged schema gives. Damaged text fails in Python, with no code."""
_SCHEMA = """
    PRAGMA page_size = 8192;
    PRAGMA auto_vacuum = FULL;
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS work (key BLOB UNIQUE, kind TEXT, hour INT, size INT, checksum INT, value BLOB);
    CREATE INDEX IF NOT EXISTS by_last_use ON work (kind, hour, size);
    COMMIT;
"""
_USED_BYTES = """
    SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""

_is_paused = ContextVar("is_paused", default=False)


class Store(Generic[Value]):
    """One kind of work, such as `Store("replies", str)`. Safe in threads and in parallel processes.

    A key holds everything that the value depends on. Keys and values may be anything that msgspec encodes (texts,
    numbers, bytes, lists, dicts, structs, dataclasses) and numpy arrays, which come back read-only. Name a file in a
    key by its `file_digest`. Put a revision in the key, and raise it when the code would give another value.

    >>> lengths = Store("lengths", int)
    >>> lengths.put_many([(("revision 1", "a dog"), 5)])
    >>> lengths.get_many([("revision 1", "a dog"), ("revision 1", "a cat")])
    [5, None]
    """

    def __init__(self, kind: str, value_type: type[Value]) -> None:
        self.kind = kind
        self._decoder = msgspec.msgpack.Decoder(value_type, ext_hook=_unpack_array)

    def get(self, key: object) -> Value | None:
        return self.get_many([key])[0]

    def put(self, key: object, value: Value) -> None:
        self.put_many([(key, value)])

    def get_many(self, keys: Iterable[object]) -> list[Value | None]:
        """The value of each key, or None where there is none."""
        size_limit()  # A wrong limit is refused before the work, not after it.
        digests, hour = [self._digest(key) for key in keys], _hour()
        found: dict[bytes, Value] = {}
        if digests and (path := store_path()) and os.path.isfile(path):
            with _forgiving(path), _connect(path) as database:
                aged = []
                for key, used, checksum, packed in _select(database, digests):
                    with suppress(TypeError, msgspec.DecodeError):
                        if checksum == _checksum(key, packed):  # SQLite does not notice a damaged value.
                            found[key] = self._decoder.decode(packed)
                            aged += [(hour, key)] * (used != hour)
                database.executemany("UPDATE work SET hour = ? WHERE key = ?", aged)
        return [found.get(digest) for digest in digests]

    def put_many(self, pairs: Iterable[tuple[object, Value]]) -> None:
        """Keep pairs of a key and its value: all of them or, after a kill, none."""
        if (path := store_path()) is None:
            return
        limit, hour = size_limit(), _hour()
        packed = ((self._digest(key), _pack(value)) for key, value in pairs)
        packed = (pair for pair in packed if len(pair[1]) < limit // 2)  # It would push out all else, then itself.
        rows = [(key, self.kind, hour, len(value), _checksum(key, value), value) for key, value in packed]
        with _forgiving(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)  # It holds what models said about the user's data.
            with _connect(path) as database:
                database.executemany("REPLACE INTO work VALUES (?, ?, ?, ?, ?, ?)", rows)
                _trim(database, limit)

    def find_or_make(self, keys: Sequence[object], make: Callable[[list[int]], Iterable[Value]]) -> list[Value]:
        """The value of each key. If any are lacking, `make` is given their positions, and its values are kept."""
        found = {index: value for index, value in enumerate(self.get_many(keys)) if value is not None}
        if lacking := [index for index in range(len(keys)) if index not in found]:
            found.update(zip(lacking, make(lacking), strict=True))
            self.put_many((keys[index], found[index]) for index in lacking)
        return [found[index] for index in range(len(keys))]

    def _digest(self, key: object) -> bytes:
        return content_digest((self.kind, key))


class Usage(NamedTuple):
    kind: str
    entries: int
    size: int
    """In bytes."""


class StoreContents(NamedTuple):
    path: Path | None
    """None if the store is off."""
    limit: int
    kinds: list[Usage]

    def to_records(self) -> list[dict[str, Any]]:
        return [each._asdict() for each in self.kinds]

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "path": self.path and str(self.path), "limit": self.limit, "kinds": self.to_records()}


def content_digest(value: object) -> bytes:
    """A short stand-in for a large part that many keys share."""
    return hashlib.sha256(_pack(value)).digest()[:16]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's content. That of a large file is remembered until the file changes."""
    return remembered_sha256(path, InputError)


@contextmanager
def store_off() -> Iterator[None]:
    """Within this block, this thread neither reads the store nor writes to it."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def store_path() -> Path | None:
    """None if the store is off. `VIQAR_EVAL_STORE` is `off`, or a folder to use in place of the cache."""
    setting = os.environ.get("VIQAR_EVAL_STORE", "")
    if _is_paused.get() or setting.lower() in ("off", "0", "false", "no"):
        return None
    with suppress(InputError):
        return (local_path(setting) if setting else cache_folder()) / _FILE
    return None


def size_limit() -> int:
    """In bytes."""
    setting = os.environ.get("VIQAR_EVAL_STORE_GB") or _DEFAULT_GB
    with suppress(ValueError):
        if 0 < float(setting) < math.inf:
            return round(float(setting) * 1e9)
    raise InputError(f"VIQAR_EVAL_STORE_GB is {setting!r}; give a number of gigabytes above 0")


def store_contents() -> StoreContents:
    """Where the store is, and how much it holds of each kind of work."""
    kinds = []
    if (path := store_path()) and os.path.isfile(path):
        with _forgiving(path), _connect(path) as database:
            kinds = _usage(database)
    return StoreContents(path, size_limit(), kinds)


def clear_store(kind: str | None = None) -> None:
    """Forget one kind of work, or all of it."""
    if (path := store_path()) is None:
        raise InputError("the store is off, so nothing was cleared; unset VIQAR_EVAL_STORE")
    if kind is not None and kind not in (kinds := [each.kind for each in store_contents().kinds]):
        raise InputError(f"the store has no {kind!r}; it has: {', '.join(kinds) or 'nothing'}")
    try:
        if kind is None:
            path.unlink(missing_ok=True)
        else:
            with _connect(path) as database:
                database.execute("DELETE FROM work WHERE kind = ?", [kind])
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot clear {path}: {getattr(error, 'strerror', error)}") from error


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. SQLite's default journal stays, since its faster one fails on network file systems."""
    with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level="IMMEDIATE")) as database, database:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
            database.executescript(_SCHEMA)
        yield database


@contextmanager
def _forgiving(path: Path) -> Iterator[None]:
    """A damaged file is removed, so that the next write starts afresh. Any other fault may pass."""
    try:
        yield
    except OSError:
        pass
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
            with suppress(OSError):
                path.unlink()


def _select(database: sqlite3.Connection, keys: list[bytes]) -> Iterator[Any]:
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        some = keys[start : start + _KEYS_PER_QUERY]
        query = f"SELECT key, hour, checksum, value FROM work WHERE key IN ({','.join('?' * len(some))})"
        yield from database.execute(query, some).fetchall()


def _usage(database: sqlite3.Connection) -> list[Usage]:
    rows = database.execute("SELECT kind, count(*), total(size) FROM work GROUP BY kind")
    return [Usage(str(kind), entries, round(size)) for kind, entries, size in rows]


def _trim(database: sqlite3.Connection, limit: int) -> None:
    """The largest kind loses its least recently used tenth, so that vectors never push out replies that cost money."""
    while database.execute(_USED_BYTES).fetchone()[0] > limit and (usage := _usage(database)):
        kind, entries, _ = max(usage, key=lambda each: each.size)
        oldest = "SELECT rowid FROM work WHERE kind = ? ORDER BY hour, rowid LIMIT ?"
        if not database.execute(f"DELETE FROM work WHERE rowid IN ({oldest})", [kind, entries // 10 + 1]).rowcount:
            raise sqlite3.DatabaseError("the index lists rows that are not there")


def _hour() -> int:
    """The time of last use is coarse, so that a rerun writes nothing."""
    return int(time.time() // 3600)


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))


def _pack_array(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise TypeError(f"the store cannot hold a {type(value).__name__}")
    return msgspec.msgpack.Ext(0, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes())))


def _unpack_array(_code: int, packed: memoryview) -> object:
    dtype, shape, data = msgspec.msgpack.decode(packed)
    return np.frombuffer(data, dtype).reshape(shape)


_pack = msgspec.msgpack.Encoder(enc_hook=_pack_array, order="deterministic").encode
