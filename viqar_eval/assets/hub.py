"""Models from the Hugging Face hub, or from a folder laid out like one.

The files live in the hub's own cache, where other tools share them. A receipt in our cache vouches for a finished
download, so that the network is used once and a model's revision never changes unasked.
"""

import hashlib
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from viqar_eval import progress
from viqar_eval.assets.causes import cause_of
from viqar_eval.assets.digests import remembered_sha256, short
from viqar_eval.assets.hub_receipts import Receipt, read_receipt, write_receipt
from viqar_eval.assets.paths import local_path
from viqar_eval.errors import MissingError
from viqar_eval.files import StrPath

HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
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
    is_borrowed: bool = False
    """Whether it is another tool's copy, found while the hub could not be reached. That may lack some files."""

    @property
    def is_local(self) -> bool:
        return local_path(self.name) == self.folder

    @property
    def identity(self) -> str:
        """How a signature names it: never by a path."""
        return f"{'local' if self.is_local else self.name}@{self.revision}"

    def settings_digest(self) -> str:
        """Of its files other than the weights."""
        return _folder_digest(self.folder, [name for name in _files_in(self.folder) if not _is_weights(name)])


def fetch_model(name_or_folder: StrPath) -> HubModel:
    """A model's settings, tokeniser and weights, downloaded on first use. Raises `MissingError` if they cannot be."""
    name = str(name_or_folder)
    if model := cached_model(name):
        return model
    if local_path(name).exists():
        raise MissingError(f"{name} holds no model: give a folder with model.safetensors or pytorch_model.bin")
    if not HUB_NAME.fullmatch(name):
        raise MissingError(f"there is no folder {name}: give a model's folder, or its name on the Hugging Face hub")
    try:
        return _model(name, download(name))
    except MissingError:
        if read_receipt(name) or not (borrowed := _borrow(name)):
            raise
        return _model(name, borrowed)


def cached_model(name: StrPath) -> HubModel | None:
    """The model if it is ready on this machine. This never uses the network."""
    name = str(name)
    if (folder := local_path(name)).is_dir():
        files = _files_in(folder)
        return HubModel(name, folder, _folder_digest(folder, files)) if any(map(_is_weights, files)) else None
    receipt = _intact(name) if HUB_NAME.fullmatch(name) else None
    return _model(name, receipt) if receipt else None


def fetch_file(repo: str, filename: str) -> Path:
    """One file of a hub repository, downloaded on first use."""
    receipt = _intact(receipt_key(repo, filename)) or download(repo, filename)
    return Path(receipt.folder, filename)


def weight_files(folder: Path) -> list[Path]:
    """Those of the model in this folder, without those of any modules below it."""
    return [folder / name for name in _files_in(folder) if _is_main_weights(name)]


def receipt_key(repo: str, filename: str | None = None) -> str:
    return f"{repo}/{filename}" if filename else repo


def download(repo: str, filename: str | None = None, corrupt: Collection[str] = ()) -> Receipt:
    """Get what is absent, of the wrong size or `corrupt`, of one file or else of all that a model needs."""
    from huggingface_hub import hf_hub_download, model_info

    earlier = read_receipt(key := receipt_key(repo, filename))
    again = {*corrupt, *earlier.damaged()} if earlier else set()
    revision = Path(earlier.folder).name if earlier else None  # A repair keeps to the one behind earlier scores.
    try:
        with quiet_hub():
            listed = [file.rfilename for file in model_info(repo, revision=revision, timeout=30).siblings or []]
            # With the weights last, a download that was cut short cannot pass for a model.
            names = [filename] if filename else sorted(needed_files(listed), key=_is_main_weights)
            if not filename and not any(map(_is_weights, names)):
                raise FileNotFoundError("it has no PyTorch weights")
            with progress.task(f"Downloading {key} (first use only)"):
                paths = [hf_hub_download(repo, name, revision=revision, force_download=name in again) for name in names]
        return write_receipt(key, Path(paths[0]).parents[names[0].count("/")], names)
    except Exception as error:  # The client's errors share no base class: its HTTP library's pass through.
        wanted = f"{repo} {filename}" if filename else repo
        raise MissingError(
            f"cannot download {key} from the Hugging Face hub ({cause_of(error)}): check the name and the connection, "
            f"or run `hf download {wanted} --local-dir FOLDER` elsewhere and give the path of that copy"
        ) from error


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


def _model(name: str, receipt: Receipt) -> HubModel:
    folder = Path(receipt.folder)
    return HubModel(name, folder, short(folder.name), receipt.is_borrowed)


def _intact(key: str) -> Receipt | None:
    receipt = read_receipt(key)
    return receipt if receipt and not receipt.damaged() else None


def _borrow(repo: str) -> Receipt | None:
    """The copy that another tool has left in the hub's cache, if there is one."""
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(repo, "config.json")
    except ValueError:  # Not a name that the hub allows.
        return None
    if not isinstance(config, str):
        return None
    names = _files_in(folder := Path(config).parent)
    return write_receipt(repo, folder, names, is_borrowed=True) if any(map(_is_main_weights, names)) else None


def _files_in(folder: Path) -> list[str]:
    modules = (path for path in folder.iterdir() if _MODULE_FOLDER.fullmatch(path.name))
    paths = [*folder.iterdir(), *(path for module in modules for path in module.rglob("*"))]
    return needed_files([path.relative_to(folder).as_posix() for path in paths if path.is_file()])


def _is_weights(name: str) -> bool:
    return name.endswith((".safetensors", ".bin"))


def _is_main_weights(name: str) -> bool:
    return "/" not in name and _is_weights(name)


def _folder_digest(folder: Path, names: Sequence[str]) -> str:
    parts = (name.encode() + bytes.fromhex(remembered_sha256(folder / name)) for name in names)
    return short(hashlib.sha256(b"".join(parts)).hexdigest())
