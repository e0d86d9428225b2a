"""Checkpoints: safetensors files whose metadata says how to rebuild the model. Nothing is pickled."""

import os
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.overrides import TorchFunctionMode

from viqar_eval.encoders.device import move
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath
from viqar_eval.model.config import Config
from viqar_eval.model.network.base import Card, ReferenceModel
from viqar_eval.model.network.classifier import AnswerClassifier, ExplainingClassifier
from viqar_eval.model.network.generator import Generator
from viqar_eval.store import file_digest

BEST, LATEST = "model.safetensors", "training.safetensors"

_KEY = "viqar-eval"


class Header(msgspec.Struct):
    format: Literal[1]
    card: Card


AnyHeader = TypeVar("AnyHeader", bound=Header)


class _WithoutRandomWeights(TorchFunctionMode):
    """They would take seconds to draw, only to be replaced; even on the meta device, where that imports a compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_initialiser = getattr(func, "__module__", None) == torch.nn.init.__name__
        return None if is_initialiser else func(*args, **kwargs or {})


def kind_of(config: Config) -> type[ReferenceModel]:
    if config.wiring != "classifier":
        return Generator
    return ExplainingClassifier if config.explains else AnswerClassifier


def best_path(model: StrPath) -> Path:
    """`model` is a training folder, or the file in it."""
    return Path(model) / BEST if Path(model).is_dir() else Path(model)


def model_digest(model: StrPath) -> str:
    read_header(path := best_path(model), Header)
    return file_digest(path)


def save_model(model: ReferenceModel, path: Path) -> None:
    write(path, Header(1, model.card), model.state_dict())


def load_model(source: StrPath, device: torch.device) -> ReferenceModel:
    path = best_path(source)
    return move(rebuild(read_header(path, Header).card, read_tensors(path), path), device).eval()


def rebuild(card: Card, tensors: dict[str, Tensor], path: Path) -> ReferenceModel:
    with torch.device("meta"), _WithoutRandomWeights():
        model = kind_of(card.config)(card)
    for name, expected in model.state_dict().items():
        if name not in tensors or tensors[name].shape != expected.shape:
            raise InputError(f"{path}: its weights do not fit its config, at {name}")
    model.load_state_dict({name: tensors[name] for name in model.state_dict()}, assign=True)
    return model


def write(path: Path, header: Header, tensors: dict[str, Tensor]) -> None:
    """Under another name until it is safely on the disk: it may replace the only record of days of training."""
    partial = path.with_name(f".{path.name}.new.partial")
    try:
        partial.touch()
        mode = (path if path.exists() else partial).stat().st_mode  # The library makes its files private.
        dense = {name: tensor.contiguous() for name, tensor in tensors.items()}
        save_file(dense, partial, {_KEY: msgspec.json.encode(header).decode()})
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        partial.chmod(mode)
        partial.replace(path)
    except (SafetensorError, OSError) as error:
        raise InputError(f"cannot write {path}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


def read_header(path: Path, kind: type[AnyHeader]) -> AnyHeader:
    if not path.is_file():
        raise InputError(f"there is no checkpoint {path}; give a folder of `viqar-eval model train`, or hf:NAME")
    try:
        with safe_open(path, "pt") as file:
            return msgspec.json.decode((file.metadata() or {})[_KEY], type=kind)
    except (SafetensorError, KeyError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a checkpoint of this version of viqar-eval ({error})"
        ) from error


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Copies, which outlive the file and are aligned as freshly made tensors are."""
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
