"""Recent encodings, kept so that a text met again in another shard, field or system is not encoded again."""

import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from threading import Lock
from typing import Any, Protocol, TypeVar

_ENTRY_BYTES = 500
"""Roughly what Python spends on an entry, apart from its text and its numbers."""


class Encoding(Protocol):
    @property
    def nbytes(self) -> int: ...


Text = TypeVar("Text", bound=Hashable)
Value = TypeVar("Value", bound=Encoding)


class Memo:
    """Forgets the least recently used encodings once they take more than `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._entries: OrderedDict[tuple[Hashable, Hashable], Any] = OrderedDict()
        self._used = 0
        self._lock = Lock()  # A cluster's worker measures on several threads.

    def encode(
        self, encoder: Hashable, texts: Sequence[Text], encode: Callable[[list[Text]], Iterable[Value]]
    ) -> list[Value]:
        """The encoding of each text. `encode` is given only the distinct texts that `encoder` has not met lately.

        Each encoding must own its memory: a view would keep its whole batch alive.
        """
        with self._lock:
            found = {text: self._entries[encoder, text] for text in texts if (encoder, text) in self._entries}
        if new := [text for text in dict.fromkeys(texts) if text not in found]:
            found.update(zip(new, encode(new), strict=True))
        with self._lock:
            for text, value in found.items():
                self._keep((encoder, text), value)
        return [found[text] for text in texts]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._used = 0

    def _keep(self, key: tuple[Hashable, Hashable], value: Encoding) -> None:
        if key in self._entries:
            self._entries.move_to_end(key)
            return
        self._entries[key] = value
        self._used += _size(key[1], value)
        while self._used > self.limit:
            (_, text), forgotten = self._entries.popitem(last=False)
            self._used -= _size(text, forgotten)


def _size(text: Hashable, value: Encoding) -> int:
    return _ENTRY_BYTES + sys.getsizeof(text) + value.nbytes


RECENT = Memo(limit=128 << 20)
"""The one memo of the process, shared by all metrics."""
