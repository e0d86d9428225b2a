"""Plain implementations of the word-vector metrics, InferSent and SkipThought: peers in benchmarks, oracles in tests.

nlg-eval is not on PyPI, so `nlg_eval_method` is our own transcription of its method, not its code. As a script,
this scores two files of ours that way, with vectors saved by gensim, and prints the three corpus scores.
"""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

Encoder = Callable[[list[list[str]]], np.ndarray]

_SENTENCES, _WORDS = PunktSentenceTokenizer(), NLTKWordTokenizer()
_BATCH = 64


def word_tokenize(text: str) -> list[str]:
    """NLTK's, with a Punkt that knows no abbreviations, since its data is a download."""
    return [word for sentence in _SENTENCES.tokenize(text) for word in _WORDS.tokenize(sentence)]


def nlg_eval_method(
    predictions: Sequence[str], references: Sequence[str], vectors: Mapping[str, np.ndarray], unknown: np.ndarray
) -> np.ndarray:
    """Average, extrema and greedy of each pair. As there, the first two are the diagonal of all against all."""
    from sklearn.metrics.pairwise import cosine_similarity

    def embed(text: str) -> tuple[np.ndarray, np.ndarray, list[float]]:
        rows = np.array([vectors[word] if word in vectors else unknown for word in word_tokenize(text)])  # noqa: SIM401
        extrema = [high if abs(high) > abs(low) else low for high, low in zip(rows.max(0), rows.min(0), strict=True)]
        return rows, rows.sum(0) / np.linalg.norm(rows.sum(0)), extrema

    ours, theirs = (list(zip(*map(embed, side), strict=True)) for side in (predictions, references))
    pooled = [cosine_similarity(np.array(ours[kind]), np.array(theirs[kind])).diagonal().copy() for kind in (1, 2)]
    matrices = map(cosine_similarity, ours[0], theirs[0])
    return np.column_stack([*pooled, [(each.max(0).mean() + each.max(1).mean()) / 2 for each in matrices]])


def padded_infersent(path: Path, vectors: Mapping[str, np.ndarray], sort: bool = False) -> Encoder:
    """Version 1, on `nn.LSTM`."""
    import torch

    stored = torch.load(path, weights_only=True)
    layers = []
    for way in ("", "_reverse"):
        layers.append(torch.nn.LSTM(*(stored[f"enc_lstm.weight_{part}_l0"].shape[1] for part in ("ih", "hh"))))
        layers[-1].load_state_dict({name: stored[f"enc_lstm.{name}{way}"] for name in layers[-1].state_dict()})

    def encode(sentences: list[list[str]]) -> np.ndarray:
        rows = [np.array([vectors[word] for word in ["<s>", *each, "</s>"] if word in vectors]) for each in sentences]
        return _run_padded(layers, rows, lambda states: states.amax(0), sort)

    return encode


def padded_skipthought(folder: Path, sort: bool = False) -> Encoder:
    """On `nn.GRU`, which is SkipThought's GRU when its hidden biases are zero. It unpickles: trust the folder."""
    import torch

    words = (folder / "dictionary.txt").read_text("utf-8").split()
    models = []
    for model, prefixes in (("uni", ["encoder_"]), ("bi", ["encoder_", "encoder_r_"])):
        stored, layers = np.load(folder / f"{model}_skip.npz"), []
        for prefix in prefixes:
            layers.append(torch.nn.GRU(*stored[f"{prefix}Wx"].shape))
            joined = [np.concatenate([stored[prefix + name].T, stored[f"{prefix}{name}x"].T]) for name in "WUb"]
            weights = map(torch.tensor, [*joined, np.zeros_like(joined[-1])])
            layers[-1].load_state_dict(dict(zip(layers[-1].state_dict(), weights, strict=True)))
        rows = np.load(folder / f"{model[0]}table.npy", allow_pickle=True, encoding="latin1")
        models.append((layers, dict(zip(words, map(np.ravel, rows), strict=True))))

    def encode(sentences: list[list[str]]) -> np.ndarray:
        parts = []
        for layers, table in models:
            rows = [np.array([table.get(word, table["UNK"]) for word in sentence]) for sentence in sentences]
            parts.append(_unit(_run_padded(layers, rows, lambda states: states[-1], sort)))
        return np.hstack(parts)

    return encode


def cosines(encode: Encoder, predictions: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """Of each pair. Each distinct text is encoded once, from our tokens, so that only the networks differ."""
    from viqar_eval.text import nltk_words

    texts = list(dict.fromkeys([*predictions, *references]))
    vectors = dict(zip(texts, _unit(encode(list(map(nltk_words.tokenise, texts)))), strict=True))
    return np.array([vectors[ours] @ vectors[theirs] for ours, theirs in zip(predictions, references, strict=True)])


def _run_padded(layers: list, sentences: list[np.ndarray], pool: Callable, sort: bool) -> np.ndarray:
    """A second layer reads backwards. The padding comes last either way, so it costs time and changes nothing."""
    import torch

    order = np.argsort([len(rows) * sort for rows in sentences], kind="stable")
    directions = []
    for layer, step in zip(layers, (1, -1), strict=False):
        pooled = []
        for start in range(0, len(order), _BATCH):
            batch = [torch.from_numpy(sentences[index][::step].copy()) for index in order[start : start + _BATCH]]
            with torch.inference_mode():
                states, _ = layer(torch.nn.utils.rnn.pad_sequence(batch))
            pooled += [pool(states[: len(rows), column]).numpy().copy() for column, rows in enumerate(batch)]
        directions.append(np.array(pooled)[np.argsort(order)])
    return np.hstack(directions)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main(predictions_path: str, references_path: str, vectors_path: str) -> None:
    from gensim.models import KeyedVectors

    sides = (Path(path).read_text("utf-8").splitlines() for path in (predictions_path, references_path))
    predictions, references = ([json.loads(line)["rationale"] for line in lines] for lines in sides)
    vectors = KeyedVectors.load(vectors_path, mmap="r")
    scores = nlg_eval_method(predictions, references, vectors, vectors.vectors.mean(axis=0))
    print(json.dumps(scores.mean(axis=0, dtype=np.float64).tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
