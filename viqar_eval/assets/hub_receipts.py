"""A receipt vouches for a finished download from the hub, whose files lie in the hub's own cache."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import msgspec

from viqar_eval.assets.cache import cache_folder
from viqar_eval.files import atomic_write


class Receipt(msgspec.Struct):
    folder: str
    sizes: dict[str, int]
    is_borrowed: bool = False
    """Whether these are just the files that another tool had downloaded, which may not be all."""
    format: int = 1

    def damaged(self) -> list[str]:
        """The files that are gone, or of another size."""
        paths = {name: Path(self.folder, name) for name in self.sizes}
        return [name for name, path in paths.items() if not path.is_file() or path.stat().st_size != self.sizes[name]]


def read_receipt(key: str) -> Receipt | None:
    """`key` is a model's name, or REPOSITORY/FILE."""
    try:
        return msgspec.json.decode(_path(key).read_bytes(), type=Receipt)
    except (OSError, msgspec.DecodeError):
        return None


def write_receipt(key: str, folder: Path, names: Sequence[str], is_borrowed: bool = False) -> Receipt:
    receipt = Receipt(str(folder), {name: (folder / name).stat().st_size for name in names}, is_borrowed)
    with atomic_write(_path(key)) as stream:
        stream.write(msgspec.json.encode(receipt))
    return receipt


def _path(key: str) -> Path:
    return cache_folder("hub") / f"{quote(key, safe='')}.json"
