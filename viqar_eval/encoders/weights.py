"""A hub model's tensors, read without building the model."""

import warnings
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors.torch import load_file
from torch import Tensor

from viqar_eval.assets.hub import weight_files

Weights = dict[str, Tensor]


def read_weights(folder: Path) -> Weights:
    """Safetensors are memory-mapped, so those that are never used are never read."""
    files = (load_file(path) if path.suffix == ".safetensors" else read_state(path) for path in weight_files(folder))
    return {name: tensor for tensors in files for name, tensor in tensors.items()}


def read_state(path: Path) -> Weights:
    """What `torch.save` wrote, provided that it cannot run code."""
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except UnpicklingError as error:  # PyTorch's own message advises turning the protection off.
        raise ValueError("it holds something other than tensors") from error
    return {name: tensor.detach() for name, tensor in stored.items()}
