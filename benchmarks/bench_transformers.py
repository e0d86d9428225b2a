"""BERTScore beside bert-score, and the sentence metrics beside sentence-transformers, on a GPU if there is one.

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
from viqar_eval.encoders.device import batch_tokens, has_bf16, pick_device
from viqar_eval.encoders.linear import FastLinear
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.pretrained import load_config, load_tokeniser, quietly
from viqar_eval.encoders.transformer import load_subwords
from viqar_eval.metrics.bertscore import DEFAULT_MODEL
from viqar_eval.metrics.registry import parse_metric

RATED_ITEMS = 721
LAYER = 17
DEVICE = pick_device()
WARM_UP: Pairs = ["A man rides a horse."], [["Someone is riding."]]


def run(data: Path | None) -> Iterator[Result]:
    if DEVICE.type == "cuda":
        pairs = rationale_pairs(data)
    elif data is None:
        pairs = synthetic_pairs(RATED_ITEMS)
    else:
        rated = read_lines(data / "rated" / "ofax.jsonl")
        pairs = [each["prediction"] for each in rated], [[each["reference"]] for each in rated]
    yield memory(data, 4000, VCR_VALIDATION_SIZE)
    yield start_up(repeats=3)
    yield from bertscore(pairs)
    yield from sentences("sbert", pairs, repeats=3)
    yield from sentences("use-distilled", pairs, repeats=1)


def bertscore(pairs: Pairs, model: str = DEFAULT_MODEL) -> Iterator[Result]:
    source = fetch_model(model)
    with quietly():
        peer = BERTScorer(model_type=str(source.folder), num_layers=LAYER, device=str(DEVICE))
    peer._tokenizer = load_tokeniser(source, add_prefix_space=True)  # On transformers 5 it would lose the space.
    peer.score(*WARM_UP)
    found = []
    peer_time = seconds(lambda: found.append(peer.score(*pairs)[2].numpy()))
    work = operations(source, LAYER, pairs, opening=" ")
    yield from beside(f"bertscore:model={model}:layer={LAYER}", pairs, 1, work, "bert-score", peer_time, found[0])


def sentences(name: str, pairs: Pairs, repeats: int) -> Iterator[Result]:
    source = fetch_model(parse_metric(name).options["model"])
    with quietly():
        peer = SentenceTransformer(str(source.folder), device=str(DEVICE))
    peer.encode(WARM_UP[0])
    texts, found = distinct_texts(pairs), {}  # Handing it each text once is in the peer's favour.
    peer_time = seconds(
        lambda: found.update(zip(texts, peer.encode(texts, normalize_embeddings=True), strict=True)), repeats
    )
    expected = np.array([found[prediction] @ found[reference] for prediction, (reference,) in zip(*pairs, strict=True)])
    work = operations(source, load_config(source).num_hidden_layers, pairs)
    yield from beside(name, pairs, repeats, work, "sentence-transformers", peer_time, expected)


def beside(
    name: str, pairs: Pairs, repeats: int, work: float, peer: str, peer_time: float, expected: np.ndarray
) -> Iterator[Result]:
    """The metric in each precision that the device has, against the peer in float32."""
    for precision, dtype in [("fp32", torch.float32), *[("bf16", torch.bfloat16)] * has_bf16(DEVICE)]:
        time, scores = time_metric(name, pairs, precision, repeats)
        gaps = (
            f"items within {np.abs(scores - expected).max():.0e}, corpus within {abs(np.mean(scores - expected)):.0e}"
        )
        job = f"{name.partition(':')[0]}, {DEVICE}, {precision}, {len(scores):,} pairs"
        yield Result(job, time, peer, peer_time, f"{share_of_peak(work, time, peer_time, dtype)}; {gaps}")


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
        runs.append(viqar_eval.score(*texts, name, field="rationale", replies="off", precision=precision))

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
    inputs, weight = (torch.randn(rows, 1024, dtype=dtype, device=DEVICE) for rows in (batch_tokens(DEVICE), 4096))
    ours = FastLinear(weight)
    ways = [lambda: (inputs @ weight.T)[0, 0].item(), lambda: ours(inputs)[0, 0].item()]  # `item` waits for a GPU.
    return 2 * len(inputs) * weight.numel() / min(seconds(way) for way in ways for _ in range(10))
