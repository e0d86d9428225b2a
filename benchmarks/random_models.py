"""Random weights in the layout of the official files, for tests and benchmarks. Their scores mean nothing."""

import pickle
import string
import struct
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np


def random_matrix(seed: int, *shape: int, scale: float = 1.0) -> np.ndarray:
    """From numpy's frozen generator, so that expected values hold in every release."""
    return np.random.RandomState(seed).uniform(-scale, scale, shape).astype(np.float32)


def write_text_vectors(path: Path, words: Sequence[str], vectors: np.ndarray, header: bool = False) -> Path:
    """As GloVe writes them, or with a header as word2vec and fastText do."""
    lines = [f"{word} {' '.join(map(str, vector))}\n" for word, vector in zip(words, vectors, strict=True)]
    path.write_bytes("".join([f"{len(words)} {vectors.shape[1]}\n" * header, *lines]).encode())
    return path


def write_binary_vectors(path: Path, words: Sequence[str], vectors: np.ndarray) -> Path:
    """As word2vec writes them."""
    with path.open("wb") as stream:
        stream.write(b"%d %d\n" % vectors.shape)
        stream.writelines(b"%b %b\n" % (word.encode(), row.tobytes()) for word, row in zip(words, vectors, strict=True))
    return path


def write_infersent(path: Path, word_width: int = 300, width: int = 2048) -> Path:
    import torch

    shapes = {"weight_ih": (word_width,), "weight_hh": (width,), "bias_ih": (), "bias_hh": ()}
    names = [(f"enc_lstm.{part}_l0{way}", shape) for way in ("", "_reverse") for part, shape in shapes.items()]
    weights = OrderedDict(
        (name, torch.from_numpy(random_matrix(seed, 4 * width, *shape, scale=2 / width**0.5)))
        for seed, (name, shape) in enumerate(names)
    )
    torch.save(weights, path, _use_new_zipfile_serialization=False)
    return path


def write_skipthought(folder: Path, words: Sequence[str], word_width: int = 620, width: int = 2400) -> Path:
    words = ["<eos>", "UNK", *words]
    (folder / "dictionary.txt").write_bytes("".join(f"{word}\n" for word in words).encode())
    seeds = iter(range(100))
    for model, prefixes, size in (("uni", ["encoder_"], width), ("bi", ["encoder_", "encoder_r_"], width // 2)):
        gates = {"W": (word_width, 2 * size), "U": (size, 2 * size), "b": (2 * size,)}
        candidate = {"Wx": (word_width, size), "Ux": (size, size), "bx": (size,)}
        weights = {
            prefix + name: random_matrix(next(seeds), *shape, scale=2 / size**0.5)
            for prefix in prefixes
            for name, shape in (gates | candidate).items()
        }
        np.savez(folder / f"{model}_skip.npz", **weights)
        write_pickled_rows(folder / f"{model[0]}table.npy", random_matrix(next(seeds), len(words), word_width))
    return folder


def write_pickled_rows(path: Path, matrix: np.ndarray) -> None:
    """An array of objects as Python 2 saved it, with rows of both the shapes that the official tables have."""
    rows = np.empty(len(matrix), object)
    for index, row in enumerate(matrix):
        rows[index] = row[None] if index % 2 else row
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(rows))
        _Python2Pickler(stream, protocol=2).dump(rows)


class _Python2Pickler(pickle._Pickler):
    """Python 2 had one type for text and bytes."""

    def save_string(self, value: str | bytes) -> None:
        content = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(content)) + content)
        self.memoize(value)

    dispatch: ClassVar = {**pickle._Pickler.dispatch, bytes: save_string, str: save_string}


def write_clip(folder: Path, texts: Sequence[str], **tower: int) -> Path:
    """CLIP ViT-B/32, unless `tower` gives other sizes. Its tokeniser is learnt from `texts`."""
    import torch
    import transformers

    tokeniser = transformers.CLIPTokenizer().train_new_from_iterator(
        [*texts, " ".join(string.printable)], 49_408, show_progress=False
    )
    ids = {f"{name}_token_id": getattr(tokeniser, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    config = transformers.CLIPConfig(text_config={**tower, **ids, "vocab_size": len(tokeniser)}, vision_config=tower)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = transformers.CLIPModel(config)
    # Random vectors are orthogonal, and half of all scores would be 0. Shared directions make the cosines positive.
    with torch.no_grad():
        for norm in (model.text_model.final_layer_norm, model.vision_model.post_layernorm):
            norm.bias += 1
        for projection in (model.text_projection, model.visual_projection):
            projection.weight += 0.5 / projection.in_features
    model.save_pretrained(folder)
    transformers.CLIPProcessor(transformers.CLIPImageProcessorPil(), tokeniser).save_pretrained(folder)
    return folder
