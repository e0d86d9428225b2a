"""Files from hosts other than the model hub. Only `viqar-eval assets fetch` calls `Download.fetch`."""

import shlex
import shutil
import tarfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from viqar_eval import progress
from viqar_eval.assets.cache import State, cache_folder
from viqar_eval.assets.digests import FileRecord
from viqar_eval.errors import MissingError
from viqar_eval.files import atomic_write

_RECEIPT = "receipt.json"
_BLOCK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 60


class RemoteFile(NamedTuple):
    name: str
    url: str
    sha256: str | None = None
    """Where its makers published one."""
    is_tar: bool = False
    """If so, it is unpacked into a folder called `name`."""


class _Receipt(msgspec.Struct):
    """What has arrived whole: for each remote file, the files that it became."""

    files: dict[str, dict[str, FileRecord]] = {}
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

    def _download(self, file: RemoteFile) -> dict[str, FileRecord]:
        staging = self.folder / "partial"
        shutil.rmtree(staging, ignore_errors=True)  # What a killed download left.
        staging.mkdir()
        try:
            arrived = _retrieve(file, staging)
            if file.is_tar:
                arrived = _unpack(arrived)
            paths = sorted(filter(Path.is_file, staging.rglob("*")))
            stored = {path.relative_to(staging).as_posix(): FileRecord.of(path) for path in paths}
            shutil.rmtree(self.folder / file.name, ignore_errors=True)
            arrived.replace(self.folder / file.name)
        except (OSError, tarfile.TarError, zlib.error, EOFError, ValueError) as error:  # requests raises OSErrors.
            raise MissingError(
                f"cannot download {file.url} ({error}): try again, or get it elsewhere and give the metric its path"
            ) from error
        finally:
            shutil.rmtree(staging)
        return stored

    def _is_intact(self, stored: dict[str, FileRecord], thorough: bool) -> bool:
        return all(record.matches(self.folder / name, thorough) for name, record in stored.items())

    def _receipt(self) -> _Receipt:
        try:
            return msgspec.json.decode((self.folder / _RECEIPT).read_bytes(), type=_Receipt)
        except (OSError, msgspec.DecodeError):
            return _Receipt()


class _ProgressBar(ExitStack):
    """Our progress display, in the shape that pooch calls. It sets `total` first, and repeats it after `reset`."""

    def __init__(self, description: str) -> None:
        super().__init__()
        self.description, self.total = description, 0

    @cached_property
    def update(self) -> progress.Advance:
        return self.enter_context(progress.task(self.description, self.total or None))

    def reset(self) -> None:
        self.update = lambda _bytes: None


def _retrieve(file: RemoteFile, folder: Path) -> Path:
    """Raises if fewer bytes come than were promised, or if their checksum is not the published one."""
    import pooch  # type: ignore[import-untyped]

    pooch.get_logger().setLevel("WARNING")
    with _ProgressBar(f"Downloading {file.name}") as bar:
        downloader = pooch.HTTPDownloader(bar, _BLOCK_BYTES, timeout=_TIMEOUT_SECONDS, hooks={"response": _refuse_page})
        path = Path(pooch.retrieve(file.url, file.sha256, file.name, folder, downloader=downloader))
    path.chmod(folder.stat().st_mode & 0o666)  # pooch makes it private, and a lab may share one cache.
    return folder / file.name


def _refuse_page(response: Any, **_options: Any) -> None:
    if response.status_code == 200 and response.headers.get("Content-Type", "").startswith("text/html"):
        raise ValueError("the server sent a web page")


def _unpack(archive: Path) -> Path:
    """Put a folder of its plain files in the archive's place. Before Python 3.11.4, tarfile could write outside it."""
    packed = archive.replace(archive.with_suffix(".tar"))
    with tarfile.open(packed) as members:
        for member in members:
            path = (archive / member.name).resolve()
            if not path.is_relative_to(archive.resolve()) or not (member.isfile() or member.isdir()):
                raise ValueError(f"the archive holds {member.name!r}, which is not a plain file inside it")
            if content := members.extractfile(member):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as stream:
                    shutil.copyfileobj(content, stream)
    packed.unlink()
    return archive
