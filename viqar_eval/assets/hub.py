"""Models from the Hugging Face hub, or from a folder laid out like one.

The hub's library downloads them into its own cache, where other tools share them. Those tools fetch only the files that
they need, so a receipt in our cache says that a copy is whole. It then needs no request and no import of the client.
"""

import hashlib
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import quote

import msgspec

from viqar_eval import progress
from viqar_eval.assets.cache import State, cache_folder
from viqar_eval.assets.causes import cause_of
from viqar_eval.assets.digests import FileRecord, remembered_sha256, short
from viqar_eval.assets.paths import local_path
from viqar_eval.errors import MissingError
from viqar_eval.files import StrPath, write_text

PINNED = {
    "FacebookAI/roberta-large": "722cf37b1afa9454edce342e7895e588b6ff1d59",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "distilbert/distilgpt2": "2290a62682d06624634c1f46a6ad5be0f47f38aa",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
    "openai-community/gpt2": "607a30d783dfa663caf39e06633721c8d4cfcd7e",
    "openai/clip-vit-base-patch32": "3d74acf9a28c67741b2f4f2ea7635f0aaf6f0268",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/distiluse-base-multilingual-cased-v1": "826fee3d516ebb14987355af373f5b69101c7006",
}
"""The commit of every model that is a default anywhere. Changing one makes `check` refuse users' baselines."""

_PART = r"\w[\w.-]{0,95}"
_NAME = re.compile(rf"(?P<repo>(?:{_PART}/)?{_PART})(?:@(?P<revision>{_PART}(?:/{_PART}){{0,3}}))?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_MODULE_FOLDER = re.compile(r"(\w+_)?\d+_\w+")  # Such as sentence-transformers' 1_Pooling, and unlike onnx.
_SETTINGS_SUFFIXES = {".json", ".txt", ".model", ".codes", ".spm", ".jinja"}
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
"""In transformers' order of preference."""
_used_as_found: set[Path] = set()
"""Snapshots that the hub could not complete. It is not asked again for each shard of the work."""


@dataclass(frozen=True)
class HubModel:
    name: str
    folder: Path
    revision: str
    """The start of the hub's commit, or of a digest of a local folder's files."""
    may_be_partial: bool = False
    """Whether it is another tool's copy, found while the hub could not be reached."""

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
    """The settings, tokeniser and weights of a folder, a MODEL or a MODEL@REVISION, downloaded on first use.

    Raises `MissingError` if they cannot be had.
    """
    name = str(name_or_folder)
    if (folder := local_path(name)).exists():
        if not any(map(_is_weights, files := _files_in(folder))):
            raise MissingError(f"{name} holds no model: give a folder with model.safetensors or pytorch_model.bin")
        return HubModel(name, folder, _folder_digest(folder, files))
    if (repository := HubRepository.named(name)) is None:
        raise MissingError(f"there is no folder {name}: give a model's folder, or its name on the Hugging Face hub")
    folder, may_be_partial = repository.require()
    return HubModel(repository.repo, folder, short(folder.name), may_be_partial)


def weight_files(folder: Path) -> list[Path]:
    """Those of the model in this folder, without those of any modules below it."""
    return [folder / name for name in _files_in(folder) if "/" not in name and _is_weights(name)]


@dataclass(frozen=True)
class HubRepository:
    """One file of a repository, or else its model's settings, tokeniser and weights."""

    repo: str
    filename: str | None = None
    revision: str | None = None
    """A commit, a tag or a branch. By default the pinned commit, or else `main` as it was when first downloaded."""

    @classmethod
    def named(cls, name: str) -> Self | None:
        """
        >>> HubRepository.named("lab/model@v1.0"), HubRepository.named("./folder")
        (HubRepository(repo='lab/model', filename=None, revision='v1.0'), None)
        """
        return cls(**found.groupdict()) if (found := _NAME.fullmatch(name)) else None

    @property
    def source(self) -> str:
        return f"https://huggingface.co/{self.repo}"

    def require(self) -> tuple[Path, bool]:
        """The folder, downloaded if need be, and whether it may lack files because the hub cannot be reached."""
        folder, state = self._find()
        if state == "ready" or folder in _used_as_found:
            return folder, state != "ready"
        try:
            return self._download(), False
        except MissingError:
            if state != "unchecked":
                raise
            _used_as_found.add(folder)
            return folder, True

    def state(self, thorough: bool = False) -> State:
        _, state = self._find(thorough)
        return "ready" if state == "unchecked" and not thorough else state

    def fetch(self) -> None:
        """Download the files that are absent or damaged."""
        if self.state(thorough=True) != "ready":
            self._download()

    @property
    def _cache(self) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_HUB_CACHE).expanduser().resolve() / f"models--{self.repo.replace('/', '--')}"

    def _commit(self) -> str | None:
        """If it is known without asking the hub."""
        revision = self.revision or PINNED.get(self.repo, "main")
        with suppress(OSError):
            if _COMMIT.fullmatch(commit := (self._cache / "refs" / revision).read_text(errors="replace")):
                return commit
        known = {PINNED.get(self.repo, ""), *(path.name for path in self._cache.glob("snapshots/*"))}
        matches = [commit for commit in known if _COMMIT.fullmatch(revision) and commit.startswith(revision)]
        return matches[0] if len(matches) == 1 else None

    def _find(self, thorough: bool = False) -> tuple[Path, State]:
        folder = self._cache / "snapshots" / (commit := self._commit() or "unknown")
        if not (receipt := self._receipt(commit)):
            files = [self.filename] if self.filename else filter(_is_weights, _files_in(folder))
            return folder, "unchecked" if any((folder / file).is_file() for file in files) else "absent"
        wanting = [folder / name for name, record in receipt.items() if not record.matches(folder / name, thorough)]
        return folder, "damaged" if any(map(Path.exists, wanting)) else "absent" if wanting else "ready"

    def _receipt_path(self, commit: str) -> Path:
        return cache_folder() / "hub-2" / commit / f"{self.filename or 'model'}.json"

    def _receipt(self, commit: str) -> dict[str, FileRecord]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._receipt_path(commit).read_bytes(), type=dict[str, FileRecord])
        return {}

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        def get(name: str) -> FileRecord:
            path = Path(hf_hub_download(self.repo, name, revision=revision))
            if not (earlier.get(name) or FileRecord.of(path)).matches(path, thorough=True):
                path.unlink()
                hf_hub_download(self.repo, name, revision=revision, force_download=True)
            return FileRecord.of(folder / name)

        revision = self._commit() or self.revision or "main"
        title = " ".join(filter(None, [self.repo, self.filename]))
        try:
            with quiet_hub(), progress.task(f"Downloading {title} (first use only)"):
                commit, listed = self._look_up(revision)
                folder, earlier = self._cache / "snapshots" / commit, self._receipt(commit)
                receipt: dict[str, FileRecord] = {}
                # An index names its shards. And with the weights last, a cut download cannot pass for a model.
                for is_weights in (False, True):
                    needed = [self.filename] if self.filename else needed_files(listed, folder)
                    receipt |= {name: get(name) for name in needed if _is_weights(name) == is_weights}
            write_text(self._receipt_path(commit), msgspec.json.encode(receipt).decode())
        except Exception as error:  # The client's errors share no base class: its HTTP library's pass through.
            cause = cause_of((error.__cause__ or error) if isinstance(error, FileNotFoundError) else error)
            is_refused = getattr(getattr(error, "response", None), "status_code", None) in (401, 403)
            access = f"if it is gated or private, ask for access at {self.source} and set HF_TOKEN; " * is_refused
            raise MissingError(
                f"cannot download {title} from the Hugging Face hub ({cause}): {access}check the name and the "
                f"connection, or run `hf download {title} --local-dir FOLDER` elsewhere and give the path of that copy"
            ) from error
        return folder

    def _look_up(self, revision: str) -> tuple[str, list[str]]:
        """The commit and its files. It waits out a rate limit, which `model_info` does not, but not a dead network."""
        from huggingface_hub import constants
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff  # type: ignore[attr-defined]

        url = f"{constants.ENDPOINT}/api/models/{self.repo}/revision/{quote(revision, safe='')}"
        response = http_backoff(
            "GET", url, headers=build_hf_headers(), timeout=10, retry_on_exceptions=(), retry_on_status_codes=(429, 503)
        )
        hf_raise_for_status(response)
        commit, listed = response.json()["sha"], [file["rfilename"] for file in response.json()["siblings"]]
        if not ({self.filename} & {*listed} if self.filename else {*_WEIGHTS} & {Path(name).name for name in listed}):
            raise FileNotFoundError(f"it has no {self.filename or 'PyTorch weights'}")
        return commit, listed


def needed_files(listed: Collection[str], folder: Path) -> list[str]:
    """Those of a repository's files that PyTorch needs. Shards are found through their index in `folder`.

    >>> needed_files(["config.json", "model.safetensors", "pytorch_model.bin", "tf_model.h5", "onnx/config.json",
    ...               "2_Dense/pytorch_model.bin", "modeling.py"], Path())
    ['2_Dense/pytorch_model.bin', 'config.json', 'model.safetensors']
    """
    paths = {path for path in map(PurePosixPath, listed) if all(map(_MODULE_FOLDER.fullmatch, path.parent.parts))}
    needed = {path for path in paths if path.suffix in _SETTINGS_SUFFIXES and path.name != _WEIGHTS[-1]}
    for module in {path.parent for path in paths}:
        if weights := next((module / name for name in _WEIGHTS if module / name in paths), None):
            needed |= {weights, *(module / shard for shard in _shards(folder / weights))}
    return sorted(map(str, needed & paths))


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def _shards(index: Path) -> Collection[str]:
    with suppress(OSError, msgspec.DecodeError):
        if index.suffix == ".json":
            return set(msgspec.json.decode(index.read_bytes(), type=_ShardIndex).weight_map.values())
    return ()


def _files_in(folder: Path) -> list[str]:
    modules = (path for path in folder.glob("*") if _MODULE_FOLDER.fullmatch(path.name))
    paths = [*folder.glob("*"), *(path for module in modules for path in module.rglob("*"))]
    return needed_files([path.relative_to(folder).as_posix() for path in paths if path.is_file()], folder)


def _is_weights(name: str) -> bool:
    return name.endswith((".safetensors", ".bin"))


def _folder_digest(folder: Path, names: list[str]) -> str:
    parts = (name.encode() + bytes.fromhex(remembered_sha256(folder / name)) for name in names)
    return short(hashlib.sha256(b"".join(parts)).hexdigest())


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
