"""Reading files, and writing them so that a kill or a full disk never leaves half of one."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from viqar_eval.errors import InputError

StrPath = str | os.PathLike[str]

_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"))


def read_bytes(path: StrPath) -> bytes:
    """A dash is standard input."""
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except IsADirectoryError as error:
        raise InputError(f"{path}: it is a folder, not a file") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once the block has ended well."""
    with _as_input_error(path):
        if _is_stream(Path(path)):
            with Path(path).open("ab") as stream:
                yield stream
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.partial")
        try:
            with partial.open("xb") as stream:
                if target.exists():  # A private file stays private.
                    partial.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())


def check_outputs(outputs: list[StrPath | None], inputs: list[object]) -> None:
    """Stop before the work starts if an output cannot be written, or would replace an input or another output."""
    taken = {os.path.realpath(source) for source in inputs if isinstance(source, str | os.PathLike)}
    for output in filter(None, outputs):
        if output == "-":
            raise InputError("standard output holds the results; name a file in place of '-'")
        if (target := os.path.realpath(output)) in taken:
            raise InputError(f"will not write {output}: this command also uses that file; pick another name")
        taken.add(target)
        with _as_input_error(output):
            if Path(target).is_dir():
                raise InputError(f"cannot write {output}: it is a folder")
            if not _is_stream(Path(output)):
                require_writable_folder(Path(target).parent, output)


def require_writable_folder(folder: StrPath, purpose: StrPath | None = None) -> None:
    """Stop unless files can be made in the folder, which need not exist yet. Nothing is left behind."""
    from tempfile import TemporaryFile

    with _as_input_error(purpose or folder):
        path = Path(folder).absolute()
        TemporaryFile(dir=next(each for each in (path, *path.parents) if each.exists())).close()


def _is_stream(path: Path) -> bool:
    """A pipe or a device cannot be replaced, nor can the file that /dev/stdout stands for."""
    try:
        return not stat.S_ISREG(path.stat().st_mode) or path.parent in _STREAM_FOLDERS
    except FileNotFoundError:
        return False


@contextmanager
def _as_input_error(path: StrPath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
