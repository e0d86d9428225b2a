"""Writing files so that a kill or a full disk never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from viqar_eval.errors import InputError

StrPath = str | os.PathLike[str]

_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"))


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once the block has ended well."""
    target = Path(path)
    try:
        # A pipe or a device cannot be replaced, nor can the file that /dev/stdout stands for.
        if target.exists() and (not target.is_file() or target.parent in _STREAM_FOLDERS):
            with target.open("ab") as stream:
                yield stream
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
        try:
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: StrPath, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())


def refuse_to_overwrite(outputs: list[StrPath | None], inputs: list[object]) -> None:
    """Stop before the work starts if an output is a folder, or would replace an input or another output."""
    taken = {Path(source).resolve() for source in inputs if isinstance(source, str | os.PathLike)}
    for output in filter(None, outputs):
        target = Path(output).resolve()
        if output == "-":
            raise InputError("standard output holds the results; name a file in place of '-'")
        if target.is_dir():
            raise InputError(f"cannot write {output}: it is a folder")
        if target in taken:
            raise InputError(f"will not write {output}: this command also uses that file; pick another name")
        taken.add(target)
