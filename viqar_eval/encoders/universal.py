"""The Universal Sentence Encoder (Cer et al., 2018), or any SavedModel that turns strings into vectors."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from viqar_eval.assets.hub import silenced
from viqar_eval.encoders.loading import reading
from viqar_eval.encoders.word_table import Vectors

_BATCH_TEXTS = 128
_REMEDY = "model= takes a TensorFlow 2 SavedModel from strings to vectors; multilingual ones need tensorflow-text"

# TensorFlow reads these when it is imported. It would log from C++, and claim the GPU memory that torch needs.
_ENVIRONMENT = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


@lru_cache(2)
def load_saved_model(folder: Path, _digest: str) -> Callable[[list[str]], Vectors]:
    """It runs on the CPU, whatever `--device` says: that option is PyTorch's."""
    with _quietly():
        hub, tensorflow = _import_hub(), import_module("tensorflow")

    def encode(texts: list[str]) -> Vectors:
        encoded = [text.encode(errors="replace") for text in texts]
        with _quietly(), tensorflow.device("/CPU:0"):
            batches = (encoded[start : start + _BATCH_TEXTS] for start in range(0, len(texts), _BATCH_TEXTS))
            return np.concatenate([_vectors(model(tensorflow.constant(batch))) for batch in batches])

    with reading(folder, _REMEDY), _quietly(), tensorflow.device("/CPU:0"):
        model = hub.load(str(folder.absolute()))
        if (shape := encode(["one text", "and another"]).shape)[:-1] != (2,):
            raise ValueError(f"for two texts it gives an array of shape {shape}")
    return encode


def _vectors(output: Any) -> Vectors:
    """Version 3 wraps them in a dictionary."""
    return np.asarray(output["outputs"] if isinstance(output, dict) else output, np.float32)


def _import_hub() -> ModuleType:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if find_spec("tensorflow_text"):
        import_module("tensorflow_text")  # Registers the operations of the multilingual models.
    if find_spec("pkg_resources"):
        return import_module("tensorflow_hub")
    # tensorflow-hub 0.16 takes one function from pkg_resources, which setuptools no longer has.
    stand_in = sys.modules["pkg_resources"] = ModuleType("pkg_resources")
    vars(stand_in)["parse_version"] = import_module("packaging.version").parse
    try:
        return import_module("tensorflow_hub")
    finally:
        del sys.modules["pkg_resources"]


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), silenced("tensorflow"), silenced("absl"):
        yield
