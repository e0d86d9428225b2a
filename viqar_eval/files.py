"""Reading files, and writing them so that nothing is lost.

A kill or a full disk never leaves half of a file, and an output replaces only an earlier output of its own kind.
"""

import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from viqar_eval.errors import InputError

StrPath = str | os.PathLike[str]

_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"))
_START_BYTES = 1 << 16
_STRING = rb'"(?:[^"\\]|\\.)*"'
_ID = rb'"id":(?:-?\d+|%s)' % _STRING
_TEXT_BUT_NOT_JSON = re.compile(rb'(?!(?:\xef\xbb\xbf)?\s*(?:\{|\[\s*[{"]))[^\0]*\Z')


class FileKind(NamedTuple):
    """What an output option writes, known again by its first bytes."""

    name: str
    start: bytes
    """A regular expression."""
    text_suffixes: tuple[str, ...] = ()
    """For a file that is added to: under these suffixes, any text is of this kind."""

    def describes(self, path: StrPath) -> bool:
        with Path(path).open("rb") as stream:
            start = stream.read(_START_BYTES)
        is_text = Path(path).suffix.lower() in self.text_suffixes and _TEXT_BUT_NOT_JSON.match(start)
        return bool(is_text or re.match(self.start, start, re.DOTALL))


# Workbooks and PyTorch's checkpoints are zips too, but with another first member.
RUN_FILE = FileKind("a saved run", rb"PK\x03\x04.{26}run\.json")
ITEMS_FILE = FileKind("a file of item scores", rb'\{%s,(?="(?:answer|rationale)\.)%s:[^"]' % (_ID, _STRING))
LEADERBOARD_FILE = FileKind("a leaderboard submission", rb"annot_id,answer_0,")
JUNIT_FILE = FileKind("the JUnit XML of `check`", rb'<testsuites [^>]*>\s*<testsuite name="viqar-eval check"')
SUMMARY_FILE = FileKind("a Markdown file", rb"\*\*(?:Passed|Failed): ", (".md", ".markdown", ""))
PAGE_FILE = FileKind("a page of viqar-eval", rb"<!doctype html>.{,400}content=\"default-src 'none'; img-src data:")
PLOT_FILE = FileKind("a plot", rb"(?:\x89PNG|<\?xml).{,1000}Matplotlib|%PDF-1\.4\n%\xac\xdc \xab\xba")
PICTURE_FILE = FileKind("a picture of `explain`", rb"(?:\x89PNG|\xff\xd8).{,200}viqar-eval")
EXPLANATIONS_FILE = FileKind("a file of explanations", rb'\{"format":\d+,%s,[^\n]*"evidence":' % _ID)
PREDICTIONS_FILE = FileKind("a file of `model generate`", rb'\{%s,"(?:answer|reply)":(?!\[|[^\n]*"question":)' % _ID)
RATED_FILE = FileKind("the rated texts of a study", rb'\{"format":\d+,%s,"system":%s,"criterion":' % (_ID, _STRING))
TABLES_FILE = FileKind(
    "a file of `reproduce`", rb'(?:\*\*|%% )Table \d\. |\{\s*"format": \d+,\s*"cells"|%s' % PAGE_FILE.start
)
WORKING_FILE = FileKind("a working file", rb"")
"""In a folder that a command resumes, and which that command checks as a whole."""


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
        with _partial_file(target) as partial:
            with partial.open("wb") as stream:
                if target.exists():  # A private file stays private.
                    partial.chmod(target.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(target)


def write_text(path: StrPath, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())


def check_outputs(outputs: Iterable[tuple[StrPath | None, FileKind]], inputs: Iterable[object] = ()) -> None:
    """Stop before the work starts if an output cannot be written, or would cost the user a file.

    It may not replace an input, another output, or a file of another kind, as the slip `--items train.jsonl` would.
    """
    taken = {os.path.realpath(source) for source in inputs if isinstance(source, str | os.PathLike)}
    for output, kind in outputs:
        if not output:
            continue
        if output == "-":
            raise InputError("standard output holds the results; name a file in place of '-'")
        if (target := os.path.realpath(output)) in taken:
            raise InputError(f"will not write {output}: this command also uses that file; pick another name")
        taken.add(target)
        with _as_input_error(output):
            if Path(target).is_dir():
                raise InputError(f"cannot write {output}: it is a folder")
            if _is_stream(Path(output)):
                continue
            require_writable_folder(Path(target).parent, output)
            if os.path.isfile(target) and Path(target).stat().st_size and not kind.describes(target):
                raise InputError(f"will not write {output}: it is not {kind.name}; pick another name, or delete it")


def require_writable_folder(folder: StrPath, purpose: StrPath | None = None) -> None:
    """Stop unless files can be made in the folder, which need not exist yet. Nothing is left behind."""
    from tempfile import TemporaryFile

    with _as_input_error(purpose or folder):
        path = Path(folder).absolute()
        TemporaryFile(dir=next(each for each in (path, *path.parents) if each.exists())).close()


@contextmanager
def _partial_file(target: Path) -> Iterator[Path]:
    """A new file beside the target. Its writer holds a lock on it, so one without a lock was left by a kill."""
    prefix = f".{target.name[:50]}."
    for other in target.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError), _lock(other, is_writer=False):
            other.unlink()
    while True:
        partial = target.with_name(f"{prefix}{os.urandom(4).hex()}.partial")
        partial.touch(exist_ok=False)
        with ExitStack() as stack:
            stack.callback(partial.unlink, missing_ok=True)
            with suppress(OSError):  # Some file systems have no locks. There, nothing is removed either.
                stack.enter_context(_lock(partial, is_writer=True))
            if partial.exists():  # Another run may have removed it in the moment before the lock.
                yield partial
                return


@contextmanager
def _lock(path: Path, is_writer: bool) -> Iterator[None]:
    """A writer waits for the lock. Anyone else gets `OSError` if a writer has it."""
    if sys.platform == "win32":  # It never removes a file that is open.
        yield
    else:
        import fcntl

        with path.open("r+b" if is_writer else "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX if is_writer else fcntl.LOCK_SH | fcntl.LOCK_NB)
            yield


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
