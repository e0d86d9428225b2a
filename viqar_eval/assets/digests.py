"""The checksums of model files: recorded at a download, or worked out once for each version of a file."""

import hashlib
import os
import re
from pathlib import Path
from typing import Self

import msgspec

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.errors import MissingError
from viqar_eval.files import write_text

_SHOWN_DIGITS = 12
_SHA256 = re.compile(rb"[0-9a-f]{64}")
_BLOB_NAME = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_BLOCK_BYTES = 1 << 22


class FileRecord(msgspec.Struct):
    """A downloaded file, as a receipt describes it."""

    size: int
    checksum: str = msgspec.field(name="sha256")
    """Its SHA-256, or for a small file of the hub the SHA-1 by which git names it."""

    @classmethod
    def of(cls, path: Path) -> Self:
        """In the hub's cache, a file is a link to a blob whose name is the hub's own checksum."""
        blob = path.readlink().name if path.is_symlink() else ""
        return cls(path.stat().st_size, blob if _BLOB_NAME.fullmatch(blob) else sha256(path))

    def matches(self, path: Path, thorough: bool) -> bool:
        """By its size, and if `thorough` by its checksum too."""
        if not (is_whole := path.is_file() and path.stat().st_size == self.size) or not thorough:
            return is_whole
        if _SHA256.fullmatch(self.checksum.encode()):
            return sha256(path) == self.checksum
        return hashlib.sha1(b"blob %d\0%b" % (self.size, path.read_bytes())).hexdigest() == self.checksum


def sha256(path: Path) -> str:
    """Reads the whole file."""
    digest = hashlib.sha256()
    with path.open("rb") as stream, progress.task(f"Checking {path.name}", path.stat().st_size) as advance:
        while block := stream.read(_BLOCK_BYTES):
            digest.update(block)
            advance(len(block))
    return digest.hexdigest()


def digest_of(*paths: Path) -> str:
    """A short name for the content of some files. That of a single file is the start of its SHA-256."""
    digests = [remembered_sha256(path) for path in paths]
    return short(digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest())


def short(digest: str) -> str:
    return digest[:_SHOWN_DIGITS]


def remembered_sha256(path: Path, if_unreadable: type[Exception] = MissingError) -> str:
    """That of a large file is remembered until the file changes."""
    try:
        status = path.stat()
        is_small = status.st_size < _BLOCK_BYTES
        return hashlib.sha256(path.read_bytes()).hexdigest() if is_small else _remembered(path, status)
    except OSError as error:
        raise if_unreadable(f"cannot read {path}: {error.strerror}") from error


def _remembered(path: Path, status: os.stat_result) -> str:
    version = ascii((str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    note = cache_folder("digests-1") / hashlib.sha256(version.encode()).hexdigest()
    if note.is_file() and _SHA256.fullmatch(remembered := note.read_bytes()):
        return remembered.decode()
    write_text(note, digest := sha256(path))
    return digest
