"""The word-vector metrics, InferSent and SkipThought, at full size on random weights."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import random_models
from harness import COMMAND, Result, process, seconds
from workloads import VCR_VALIDATION_SIZE, pair_files, rationale_pairs

import viqar_eval
from viqar_eval.encoders.memo import RECENT
from viqar_eval.text import nltk_words

WORD_VECTOR_METRICS = ("embedding-average", "vector-extrema", "greedy-matching")
GLOVE_WORDS, GLOVE_WIDTH = 400_000, 300
RECURRENT_PAIRS = 512


def run(data: Path | None, pairs: int = VCR_VALIDATION_SIZE, words: int = GLOVE_WORDS) -> Iterator[Result]:
    predictions, listed = rationale_pairs(data, pairs)
    references = [texts[0] for texts in listed]
    with tempfile.TemporaryDirectory() as name, mock.patch.dict("os.environ", VIQAR_EVAL_CACHE=f"{name}/cache"):
        yield from _word_vectors(Path(name), predictions, references, words)
        yield from _recurrent(Path(name), predictions[:RECURRENT_PAIRS], references[:RECURRENT_PAIRS])


def _word_vectors(folder: Path, predictions: list[str], references: list[str], words: int) -> Iterator[Result]:
    """Whole commands. Each side has converted the vectors to its own format beforehand."""
    files = pair_files(folder / "pairs", (predictions, references))
    _write_table(folder, _vocabulary([*predictions, *references]), words)
    names = [f"{name}:vectors={folder}/vectors.bin" for name in WORD_VECTOR_METRICS]
    options = ["-m", ",".join(names), "--protocol", "nlg-eval", "--format", "json"]
    command = partial(process, COMMAND, "score", *files, *options)
    command()
    ours = command(repeats=3)
    peer = process(sys.executable, Path(__file__).with_name("peer_vectors.py"), *files, folder / "vectors.kv")
    scores = [json.loads(ours.stdout)["scores"]["rationale"][name]["value"] for name in names]
    yield Result(
        f"three word-vector metrics, {len(predictions):,} pairs, {words:,} × {GLOVE_WIDTH}, whole command",
        ours.seconds,
        "our transcription of nlg-eval's method",
        peer.seconds,
        f"{ours.megabytes:,.0f} MB against {peer.megabytes:,.0f} MB; "
        f"scores within {np.abs(np.subtract(scores, json.loads(peer.stdout))).max():.0e}",
    )


def _write_table(folder: Path, used: list[str], size: int) -> None:
    """Frequent words first, as in GloVe, and further and further apart."""
    from gensim.models import KeyedVectors

    words = [f"unused-{index}" for index in range(size)]
    places = np.arange(len(used)) + (np.linspace(0, 1, len(used)) ** 4 * (size - len(used))).astype(int)
    for place, word in zip(places, used, strict=True):
        words[place] = word
    table = KeyedVectors(GLOVE_WIDTH)
    table.add_vectors(words, random_models.random_matrix(0, size, GLOVE_WIDTH))
    table.save(str(folder / "vectors.kv"))
    random_models.write_binary_vectors(folder / "vectors.bin", words, table.vectors)


def _recurrent(folder: Path, predictions: list[str], references: list[str]) -> Iterator[Result]:
    """With the models loaded."""
    import peer_vectors

    words = ["<s>", "</s>", *_vocabulary([*predictions, *references])]
    matrix = random_models.random_matrix(0, len(words), GLOVE_WIDTH)
    vectors = random_models.write_text_vectors(folder / "infersent.txt", words, matrix)
    weights = random_models.write_infersent(folder / "infersent1.pkl")
    random_models.write_skipthought(folder, words)
    table = dict(zip(words, matrix, strict=True))
    jobs: list[tuple[str, str, Callable[[bool], peer_vectors.Encoder]]] = [
        (
            f"infersent:model={weights}:vectors={vectors}",
            "LSTM",
            partial(peer_vectors.padded_infersent, weights, table),
        ),
        (f"skipthought:model={folder}", "GRU", partial(peer_vectors.padded_skipthought, folder)),
    ]
    for metric, layer, make_peer in jobs:
        _item_scores(metric, ["Warm up."], ["The model is loaded."])
        RECENT.clear()
        time, scores = _timed(partial(_item_scores, metric, predictions, references))
        for sort, order in ((False, "as they come"), (True, "sorted by length")):
            peer_time, expected = _timed(partial(peer_vectors.cosines, make_peer(sort), predictions, references))
            yield Result(
                f"{metric.partition(':')[0]}, {len(predictions):,} pairs",
                time,
                f"padded nn.{layer}, batches of 64 {order}",
                peer_time,
                f"{np.sum(np.abs(scores - expected) < 1e-5):,} items within 1e-5",
            )
        time = seconds(partial(_item_scores, metric, [" ".join(predictions[0].split()[:5] * 1000)], references[:1]))
        yield Result(f"{metric.partition(':')[0]}, one phrase repeated for 5,000 words", time)


def _item_scores(metric: str, predictions: list[str], references: list[str]) -> np.ndarray:
    run = viqar_eval.score(predictions, references, metric, field="rationale", replies="off", device="cpu")
    return np.array([item[f"rationale.{metric}"] for item in run.item_scores()])


def _timed(work: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    results = []
    return seconds(lambda: results.append(work())), results[0]


def _vocabulary(texts: list[str]) -> list[str]:
    return [word for word, _ in Counter(word for text in texts for word in nltk_words.tokenise(text)).most_common()]
