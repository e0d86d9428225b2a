"""Files from hosts other than the model hub. Only `viqar-eval assets fetch` calls `Download.fetch`."""

import shlex
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.assets.digests import sha256
from viqar_eval.errors import MissingError
from viqar_eval.files import atomic_write

State = Literal["ready", "absent", "damaged"]

_RECEIPT = "receipt.json"
_BLOCK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 60


class RemoteFile(NamedTuple):
    name: str
    url: str
    sha256: str | None = None
    """Where its makers published one."""
    is_tar: bool = False
    """If so, it is unpacked into a folder called `name`."""


class _Stored(msgspec.Struct):
    size: int
    sha256: str


class _Receipt(msgspec.Struct):
    """What has arrived whole: for each remote file, the files that it became."""

    files: dict[str, dict[str, _Stored]] = {}
    format: Literal[1] = 1


@dataclass(frozen=True)
class Download:
    """Files that are fetched together into one folder of the cache."""

    name: str
    """What `assets fetch` calls it."""
    folder_name: str
    files: tuple[RemoteFile, ...]

    @property
    def source(self) -> str:
        first = self.files[0].url
        return first if len(self.files) == 1 else first.rpartition("/")[0]

    @property
    def folder(self) -> Path:
        return cache_folder("downloads") / self.folder_name

    def require(self, option: str, fetch_as: str | None = None) -> Path:
        """The folder, without using the network.

        Args:
            option: The way to give a local copy instead.
            fetch_as: A name for `assets fetch` that also gets whatever else the caller will need.
        """
        if (state := self.state()) != "ready":
            raise MissingError(
                f"the asset {self.name} is {'damaged' if state == 'damaged' else 'not downloaded'}: "
                f"run `viqar-eval assets fetch {shlex.quote(fetch_as or self.name)}`, "
                f"or give your own copy with {option}"
            )
        return self.folder

    def state(self, thorough: bool = False) -> State:
        """By the files' sizes, or if `thorough` by their checksums."""
        receipt = self._receipt()
        if not all(self._is_intact(stored, thorough) for stored in receipt.files.values()):
            return "damaged"
        return "ready" if all(file.name in receipt.files for file in self.files) else "absent"

    def fetch(self) -> None:
        """Download the files that are absent or damaged. Each appears whole or not at all."""
        from filelock import FileLock

        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / "lock"):
            receipt = self._receipt()
            for file in self.files:
                if file.name not in receipt.files or not self._is_intact(receipt.files[file.name], thorough=True):
                    receipt.files[file.name] = self._download(file)
                    with atomic_write(self.folder / _RECEIPT) as stream:
                        stream.write(msgspec.json.encode(receipt))

    def _download(self, file: RemoteFile) -> dict[str, _Stored]:
        staging = self.folder / "partial"
        shutil.rmtree(staging, ignore_errors=True)  # What a killed download left.
        staging.mkdir()
        try:
            _receive(file, arrived := staging / file.name)
            if file.is_tar:
                arrived = _unpack(arrived)
            paths = sorted(filter(Path.is_file, staging.rglob("*")))
            stored = {
                path.relative_to(staging).as_posix(): _Stored(path.stat().st_size, sha256(path)) for path in paths
            }
            if file.sha256 and (found := stored[file.name].sha256) != file.sha256:
                raise ValueError(f"its SHA-256 is {found}, not the published {file.sha256}")
            shutil.rmtree(self.folder / file.name, ignore_errors=True)
            arrived.replace(self.folder / file.name)
        except (OSError, tarfile.TarError, zlib.error, EOFError, ValueError) as error:  # requests raises OSErrors.
            raise MissingError(
                f"cannot download {file.url} ({error}): try again, or get it elsewhere and give the metric its path"
            ) from error
        finally:
            shutil.rmtree(staging)
        return stored

    def _is_intact(self, stored: dict[str, _Stored], thorough: bool) -> bool:
        return all(
            (path := self.folder / name).is_file()
            and path.stat().st_size == expected.size
            and (not thorough or sha256(path) == expected.sha256)
            for name, expected in stored.items()
        )

    def _receipt(self) -> _Receipt:
        try:
            return msgspec.json.decode((self.folder / _RECEIPT).read_bytes(), type=_Receipt)
        except (OSError, msgspec.DecodeError):
            return _Receipt()


def _receive(file: RemoteFile, path: Path) -> None:
    import requests

    with requests.get(file.url, stream=True, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as stream:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise ValueError("the server sent a web page")
        size = int(response.headers.get("Content-Length", 0)) or None
        with progress.task(f"Downloading {file.name}", size) as advance:
            for block in response.iter_content(_BLOCK_BYTES):  # Raises if fewer bytes come than were promised.
                advance(stream.write(block))


def _unpack(archive: Path) -> Path:
    """Put a folder of its content in the archive's place."""
    packed = archive.replace(archive.with_suffix(".tar"))
    with tarfile.open(packed) as members:
        members.extractall(archive, filter="data")
    packed.unlink()
    return archive
