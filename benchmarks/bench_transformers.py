"""BERTScore beside bert-score, and the sentence metrics beside sentence-transformers, on the CPU.

Each row also gives the share of the measured matrix-multiply peak that it reaches, counting only the linear layers
of real tokens. A row near 100% can gain no more in that precision.
"""

import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import torch
from bert_score import BERTScorer
from harness import COMMAND, Result, process, seconds
from sentence_transformers import SentenceTransformer
from workloads import VCR_VALIDATION_SIZE, Pairs, pair_files, rationale_pairs, read_lines, synthetic_pairs

import viqar_eval
from viqar_eval.assets.hub import HubModel, fetch_model
from viqar_eval.encoders.device import has_bf16
from viqar_eval.encoders.linear import FastLinear
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.pretrained import load_config, load_tokeniser, quietly
from viqar_eval.encoders.transformer import load_subwords
from viqar_eval.metrics.bertscore import DEFAULT_MODEL
from viqar_eval.metrics.registry import parse_metric

RATED_ITEMS = 721
LAYER = 17
WARM_UP: Pairs = ["A man rides a horse."], [["Someone is riding."]]


def run(data: Path | None) -> Iterator[Result]:
    if data is None:
        pairs = synthetic_pairs(RATED_ITEMS)
    else:
        rated = read_lines(data / "rated" / "ofax.jsonl")
        pairs = [each["prediction"] for each in rated], [[each["reference"]] for each in rated]
    yield memory(data, 4000, VCR_VALIDATION_SIZE)
    yield start_up(repeats=3)
    yield from bertscore(pairs)
    yield sentences("sbert", pairs, repeats=3)
    yield sentences("use-distilled", pairs, repeats=1)


def bertscore(pairs: Pairs) -> Iterator[Result]:
    source = fetch_model(DEFAULT_MODEL)
    with quietly():
        peer = BERTScorer(model_type=str(source.folder), num_layers=LAYER, device="cpu")
    peer._tokenizer = load_tokeniser(source, add_prefix_space=True)  # On transformers 5 it would lose the space.
    peer.score(*WARM_UP)
    found = []
    peer_time = seconds(lambda: found.append(peer.score(*pairs)[2].numpy()))
    work = operations(source, LAYER, pairs, opening=" ")
    for precision, dtype in [("fp32", torch.float32), *[("bf16", torch.bfloat16)] * has_bf16(torch.device("cpu"))]:
        time, scores = time_metric("bertscore", pairs, precision, repeats=1)
        remarks = [
            share_of_peak(work, time, peer_time, dtype),
            f"items within {np.abs(scores - found[0]).max():.0e}, corpus within {abs(np.mean(scores - found[0])):.0e}",
        ]
        job = f"BERTScore, roberta-large, {precision}, {len(scores):,} pairs"
        yield Result(job, time, "bert-score", peer_time, "; ".join(remarks))


def sentences(name: str, pairs: Pairs, repeats: int) -> Result:
    source = fetch_model(parse_metric(name).options["model"])
    with quietly():
        peer = SentenceTransformer(str(source.folder), device="cpu")
    peer.encode(WARM_UP[0])
    texts, found = distinct_texts(pairs), {}  # Handing it each text once is in the peer's favour.
    peer_time = seconds(
        lambda: found.update(zip(texts, peer.encode(texts, normalize_embeddings=True), strict=True)), repeats
    )
    expected = [found[prediction] @ found[reference] for prediction, (reference,) in zip(*pairs, strict=True)]
    time, scores = time_metric(name, pairs, "fp32", repeats)
    work = operations(source, load_config(source).num_hidden_layers, pairs)
    remark = (
        f"{share_of_peak(work, time, peer_time, torch.float32)}; items within {np.abs(scores - expected).max():.0e}"
    )
    return Result(f"{name}, {len(scores):,} pairs", time, "sentence-transformers", peer_time, remark)


def start_up(repeats: int) -> Result:
    folder = fetch_model(DEFAULT_MODEL).folder
    ours = f"import viqar_eval; viqar_eval.score(*{WARM_UP}, 'bertscore', field='rationale', device='cpu')"
    theirs = f"import bert_score; bert_score.score(*{WARM_UP}, {str(folder)!r}, {LAYER}, device='cpu')"
    own, peer = (process(sys.executable, "-c", script, repeats=repeats) for script in [ours, theirs])
    remark = f"{own.megabytes:,.0f} MB against {peer.megabytes:,.0f} MB"
    return Result("BERTScore of one pair, whole process", own.seconds, "bert-score", peer.seconds, remark)


def memory(data: Path | None, few: int, many: int) -> Result:
    """Layer 0 gives vectors as large as any other layer's, without the hour of multiplying."""
    runs = []
    for count in [few, many]:
        with tempfile.TemporaryDirectory() as folder:
            files = pair_files(Path(folder, "pairs"), rationale_pairs(data, count))
            options = ["-m", "bertscore:layer=0", "--device", "cpu"]
            runs.append(process(COMMAND, "score", *files, *options))
    remark = f"peak memory {runs[1].megabytes:,.0f} MB, against {runs[0].megabytes:,.0f} MB for {few:,} pairs"
    return Result(f"BERTScore at layer 0, {many:,} pairs, whole process", runs[1].seconds, remark=remark)


def time_metric(name: str, pairs: Pairs, precision: str, repeats: int) -> tuple[float, np.ndarray]:
    """The time with the model loaded and no text remembered, and the item scores."""
    runs = []

    def score(texts: Pairs) -> None:
        RECENT.clear()
        runs.append(viqar_eval.score(*texts, name, field="rationale", device="cpu", precision=precision))

    score(WARM_UP)
    time = seconds(lambda: score(pairs), repeats)
    return time, np.array([item[f"rationale.{name}"] for item in runs[-1].item_scores()])


def distinct_texts(pairs: Pairs) -> list[str]:
    return list(dict.fromkeys([*pairs[0], *(text for texts in pairs[1] for text in texts)]))


def operations(source: HubModel, layers: int, pairs: Pairs, opening: str = "") -> float:
    """A layer has 12 weights for each square of its width, and a token multiplies and adds once for each."""
    texts = set(load_subwords(source)([opening + text.strip() for text in distinct_texts(pairs)]))
    return 24 * load_config(source).hidden_size ** 2 * layers * sum(len(tokens.ids) for tokens in texts)


def share_of_peak(work: float, time: float, peer_time: float, dtype: torch.dtype) -> str:
    peak = matmul_peak(dtype)
    return (
        f"{work / time / peak:.0%} of the {peak / 1e9:.0f} GFLOPS peak, which would give {peer_time * peak / work:.1f}×"
    )


@cache
def matmul_peak(dtype: torch.dtype) -> float:
    """Operations a second in the best of several large products, through PyTorch's own layer and through ours."""
    inputs, weight = torch.randn(1536, 1024, dtype=dtype), torch.randn(4096, 1024, dtype=dtype)
    ours = FastLinear(weight)
    ways = [lambda: inputs @ weight.T, lambda: ours(inputs)]
    return 2 * len(inputs) * weight.numel() / min(seconds(way) for way in ways for _ in range(10))
