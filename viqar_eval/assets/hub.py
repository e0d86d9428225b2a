"""Models from the Hugging Face hub, or from a folder laid out like one.

The files live in the hub's own cache, where other tools share them. A receipt in our cache vouches for a finished
download, so that the network is used once and a model's revision never changes unasked.
"""

import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import msgspec

from viqar_eval import progress
from viqar_eval.assets.cache import cache_folder
from viqar_eval.errors import MissingError
from viqar_eval.files import StrPath, atomic_write

_REVISION_DIGITS = 12
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_MODULE_FOLDER = re.compile(r"(\w+_)?\d+_\w+")  # Such as sentence-transformers' 1_Pooling, and unlike onnx.
_SETTINGS_SUFFIXES = {".json", ".txt", ".model", ".codes", ".spm", ".jinja"}
_SAFE_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?")
_TORCH_WEIGHTS = re.compile(r"pytorch_model(-\d+-of-\d+)?\.bin(\.index\.json)?")


@dataclass(frozen=True)
class HubModel:
    name: str
    folder: Path
    revision: str
    """The start of the hub's commit, or of a digest of a local folder's files."""

    @property
    def is_local(self) -> bool:
        return Path(self.name).expanduser() == self.folder

    @property
    def identity(self) -> str:
        """How a signature names it: never by a path."""
        return f"{'local' if self.is_local else self.name}@{self.revision}"


class _Receipt(msgspec.Struct):
    folder: str
    sizes: dict[str, int]
    format: int = 1

    def damaged(self) -> list[str]:
        paths = {name: Path(self.folder, name) for name in self.sizes}
        return [name for name, path in paths.items() if not path.is_file() or path.stat().st_size != self.sizes[name]]


def fetch_model(name_or_folder: StrPath) -> HubModel:
    """A model's settings, tokeniser and weights, downloaded on first use. Raises `MissingError` if they cannot be."""
    name = str(name_or_folder)
    if model := cached_model(name):
        return model
    if Path(name).expanduser().exists():
        raise MissingError(f"{name} holds no model: give a folder with model.safetensors or pytorch_model.bin")
    if not _HUB_NAME.fullmatch(name):
        raise MissingError(f"there is no folder {name}: give a model's folder, or its name on the Hugging Face hub")
    try:
        folder = _download(name, name, needed_files)
    except MissingError:
        # Offline, a copy that another tool downloaded will do.
        config = _in_hub_cache(name, "config.json")
        if config is None or _receipt(name) or not _has_weights(_files_in(config.parent)):
            raise
        folder = config.parent
        _write_receipt(name, folder, _files_in(folder))
    return HubModel(name, folder, folder.name[:_REVISION_DIGITS])


def cached_model(name: StrPath) -> HubModel | None:
    """The model if it is ready on this machine. This never uses the network."""
    name = str(name)
    if (folder := Path(name).expanduser()).is_dir():
        files = _files_in(folder)
        return HubModel(name, folder, _folder_digest(folder, files)) if _has_weights(files) else None
    downloaded = _downloaded(name) if _HUB_NAME.fullmatch(name) else None
    return HubModel(name, downloaded, downloaded.name[:_REVISION_DIGITS]) if downloaded else None


def fetch_file(repo: str, filename: str) -> tuple[Path, str]:
    """One file of a hub repository, downloaded on first use, and its revision."""
    if found := cached_file(repo, filename):
        return found
    folder = _download(repo, f"{repo}/{filename}", lambda _listed: [filename])
    return folder / filename, folder.name[:_REVISION_DIGITS]


def cached_file(repo: str, filename: str) -> tuple[Path, str] | None:
    """What `fetch_file` would give, if that needs no network."""
    folder = _downloaded(f"{repo}/{filename}")
    return (folder / filename, folder.name[:_REVISION_DIGITS]) if folder else None


def needed_files(listed: Sequence[str]) -> list[str]:
    """Those of a repository's files that PyTorch needs.

    >>> needed_files(["config.json", "model.safetensors", "pytorch_model.bin", "tf_model.h5", "onnx/config.json",
    ...               "2_Dense/pytorch_model.bin", "modeling.py"])
    ['2_Dense/pytorch_model.bin', 'config.json', 'model.safetensors']
    """
    paths = [PurePosixPath(name) for name in listed]
    safe_folders = {path.parent for path in paths if _SAFE_WEIGHTS.fullmatch(path.name)}

    def is_needed(path: PurePosixPath) -> bool:
        if _TORCH_WEIGHTS.fullmatch(path.name):
            return path.parent not in safe_folders
        return path.suffix in _SETTINGS_SUFFIXES or bool(_SAFE_WEIGHTS.fullmatch(path.name))

    in_model = (path for path in paths if all(map(_MODULE_FOLDER.fullmatch, path.parent.parts)))
    return sorted(str(path) for path in in_model if is_needed(path))


@contextmanager
def quiet_hub() -> Iterator[None]:
    """Silence the hub's client, which transformers also speaks through."""
    from huggingface_hub.utils.tqdm import are_progress_bars_disabled, disable_progress_bars, enable_progress_bars

    had_bars = not are_progress_bars_disabled()
    disable_progress_bars()
    try:
        with silenced("huggingface_hub"):
            yield
    finally:
        if had_bars:
            enable_progress_bars()


@contextmanager
def silenced(library: str) -> Iterator[None]:
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _download(repo: str, key: str, choose: Callable[[list[str]], list[str]]) -> Path:
    """Download the chosen files of a repository, write the receipt `key`, and return their folder."""
    from huggingface_hub import hf_hub_download, model_info

    earlier = _receipt(key)
    damaged = earlier.damaged() if earlier else []
    revision = Path(earlier.folder).name if earlier else None  # A repair keeps to the one behind earlier scores.
    try:
        with quiet_hub():
            info = model_info(repo, revision=revision, timeout=30)
            names = choose([file.rfilename for file in info.siblings or []])
            if key == repo and not _has_weights(names):
                raise FileNotFoundError("it has no PyTorch weights")
            with progress.task(f"Downloading {key} (first use only)"):
                paths = [
                    Path(hf_hub_download(repo, name, revision=revision, force_download=name in damaged))
                    for name in names
                ]
        folder = paths[0].parents[names[0].count("/")]
        _write_receipt(key, folder, names)
    except Exception as error:  # The client's errors share no base class: its HTTP library's pass through.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise MissingError(
            f"cannot download {key} from the Hugging Face hub ({cause}): check the name and the connection, "
            f"or run `hf download {repo} --local-dir FOLDER` elsewhere and give the path of that copy"
        ) from error
    return folder


def _write_receipt(key: str, folder: Path, names: Sequence[str]) -> None:
    sizes = {name: (folder / name).stat().st_size for name in names}
    with atomic_write(_receipt_path(key)) as stream:
        stream.write(msgspec.json.encode(_Receipt(str(folder), sizes)))


def _downloaded(key: str) -> Path | None:
    receipt = _receipt(key)
    return Path(receipt.folder) if receipt and not receipt.damaged() else None


def _receipt(key: str) -> _Receipt | None:
    try:
        return msgspec.json.decode(_receipt_path(key).read_bytes(), type=_Receipt)
    except (OSError, msgspec.DecodeError):
        return None


def _receipt_path(key: str) -> Path:
    return cache_folder("hub") / f"{quote(key, safe='')}.json"


def _in_hub_cache(repo: str, filename: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(repo, filename)
    except ValueError:  # Not a name that the hub allows.
        return None
    return Path(found) if isinstance(found, str) else None


def _files_in(folder: Path) -> list[str]:
    modules = (path for path in folder.iterdir() if _MODULE_FOLDER.fullmatch(path.name))
    paths = [*folder.iterdir(), *(path for module in modules for path in module.rglob("*"))]
    return needed_files([path.relative_to(folder).as_posix() for path in paths if path.is_file()])


def _has_weights(names: Sequence[str]) -> bool:
    return any(name.endswith((".safetensors", ".bin")) for name in names)


def _folder_digest(folder: Path, names: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        status = (folder / name).stat()
        digest.update(name.encode() + _file_digest((folder / name).resolve(), status.st_size, status.st_mtime_ns))
    return digest.hexdigest()[:_REVISION_DIGITS]


@cache
def _file_digest(path: Path, _size: int, _modified: int) -> bytes:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
