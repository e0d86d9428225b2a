"""Checking the hub's files without the network: its cache names each file's content by a checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from viqar_eval.assets import hub
from viqar_eval.assets.digests import sha256
from viqar_eval.assets.downloads import State

_GIT_DIGITS, _SHA256_DIGITS = 40, 64


@dataclass(frozen=True)
class HubRepository:
    """A model's settings, tokeniser and weights."""

    repo: str

    @property
    def source(self) -> str:
        return f"https://huggingface.co/{self.repo}"

    def state(self, thorough: bool = False) -> State:
        paths = self._paths()
        return "absent" if not paths else "damaged" if thorough and any(map(_is_damaged, paths)) else "ready"

    def fetch(self) -> None:
        """Download the files that are absent or damaged."""
        for path in filter(_is_damaged, self._paths()):
            path.resolve().unlink()
        self.require()

    def require(self) -> Path:
        return hub.fetch_model(self.repo).folder

    def _paths(self) -> list[Path]:
        model = hub.cached_model(self.repo)
        return [path for path in model.folder.rglob("*") if path.is_file()] if model else []


@dataclass(frozen=True)
class HubFile(HubRepository):
    filename: str

    def require(self) -> Path:
        return hub.fetch_file(self.repo, self.filename)[0]

    def _paths(self) -> list[Path]:
        found = hub.cached_file(self.repo, self.filename)
        return [found[0]] if found else []


def _is_damaged(path: Path) -> bool:
    """A file that is no link into that cache has no checksum to fail."""
    expected = path.resolve().name if path.is_symlink() else ""
    if len(expected) == _GIT_DIGITS:
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() != expected
    return len(expected) == _SHA256_DIGITS and sha256(path) != expected
