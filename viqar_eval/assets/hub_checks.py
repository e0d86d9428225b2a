"""Checking the hub's files without the network: its cache names each file's content by a checksum."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from viqar_eval.assets import hub
from viqar_eval.assets.digests import sha256
from viqar_eval.assets.downloads import State
from viqar_eval.assets.hub_receipts import Receipt, read_receipt

_GIT_NAME, _SHA256_NAME = re.compile(r"[0-9a-f]{40}"), re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class HubRepository:
    """One file of a repository, or else its model's settings, tokeniser and weights."""

    repo: str
    filename: str | None = None

    @property
    def source(self) -> str:
        return f"https://huggingface.co/{self.repo}"

    def state(self, thorough: bool = False) -> State:
        receipt = self._receipt()
        if receipt is None or not _any_file(receipt):
            return "absent"
        return "damaged" if receipt.damaged() or (thorough and _corrupt(receipt)) else "ready"

    def fetch(self) -> None:
        """Download the files that are absent or damaged."""
        receipt = self._receipt()
        if receipt is None or receipt.is_borrowed or receipt.damaged():
            receipt = hub.download(self.repo, self.filename)
        if corrupt := _corrupt(receipt):
            hub.download(self.repo, self.filename, corrupt)

    def _receipt(self) -> Receipt | None:
        return read_receipt(hub.receipt_key(self.repo, self.filename))


def _any_file(receipt: Receipt) -> bool:
    return any(Path(receipt.folder, name).is_file() for name in receipt.sizes)


def _corrupt(receipt: Receipt) -> list[str]:
    return [name for name in receipt.sizes if _fails_its_checksum(Path(receipt.folder, name))]


def _fails_its_checksum(path: Path) -> bool:
    """A file that is no link into that cache has no checksum to fail."""
    if not (path.is_symlink() and path.is_file()):
        return False
    expected = path.readlink().name  # A second link may lead on to a shared store, which names files by another hash.
    if _GIT_NAME.fullmatch(expected):
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() != expected
    return _SHA256_NAME.fullmatch(expected) is not None and sha256(path) != expected
