"""Fit the head of `support`, and write it into the package. It needs ../shared.

python benchmarks/support_training.py

Raise the metric's revision afterwards, and measure it with support_agreement.py and support_gaming.py.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
from safetensors.torch import save_file
from support_examples import Labelled, batch_of, by_people, judged, written
from support_tricks import tricks
from torch import Tensor

from viqar_eval.metrics.pretrained import model_files
from viqar_eval.metrics.support import ENCODER, HEAD
from viqar_eval.metrics.support.claims import Case, Claim, cases_of
from viqar_eval.metrics.support.network import POOLED, Head, load_reader

MEMBERS, UNITS, BATCH = 4, 64, 128
WIDTH = 768
IMPORTANCE = {"people": 8.0, "trick": 0.2}
"""In the loss, beside 1 for the rest. People's ratings of rationales are few, and the tricks are easily learnt."""
OVERLAP_GAIN = 5
"""The overlaps are few, and would otherwise be drowned by the mean vectors."""


def training_set() -> list[Labelled]:
    by_judge, people = judged(), by_people(held_out=False)
    real = by_judge + written() + [each for each in people if each.example.field == "answer"]
    # A chat model's rationale takes as long to encode as six others, so only every fourth is used.
    unused = {each for place, each in enumerate(each for each in real if each.example.source == "chat") if place % 4}
    # People are more lenient than the judge, by an amount that differs between datasets.
    judges = {example.id: score for example, score in by_judge}
    rationales, gaps = [each for each in people if each.example.field == "rationale"], defaultdict(list)
    for example, score in rationales:
        gaps[example.source].append(score - judges[example.id])
    shifted = [
        Labelled(example._replace(id=f"people/{example.id}"), score - fmean(gaps[example.source]))
        for example, score in rationales
    ]
    return [*(each for each in real if each not in unused), *shifted, *tricks(real)]


def predict(head: Head, features: Tensor, places: Tensor) -> Tensor:
    """The metric's formula, with gradients. `places` has a row of `features`, or -1, by text, reading and sentence."""
    is_claim = places >= 0
    outputs = torch.zeros(*places.shape, 2)
    outputs[is_claim] = head(features[places[is_claim]])
    return (outputs[..., 0] * outputs[..., 1].masked_fill(~is_claim, -1e4).softmax(-1)).sum(-1).amax(-1)


def fit(features: Tensor, places: Tensor, targets: Tensor, importance: Tensor, epochs: int = 8) -> Head:
    head = Head(features.shape[1], UNITS)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=3.0, fused=True)
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(targets)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        optimiser.zero_grad()
        (importance[batch] * (predict(head, features, places[batch]) - targets[batch]) ** 2).mean().backward()
        optimiser.step()
        schedule.step()
    return head.eval()


def merged(heads: Sequence[Head]) -> dict[str, Tensor]:
    """The weights of one wide head, whose logits are the mean of theirs."""
    return {
        "hidden.weight": torch.cat([head.hidden.weight for head in heads]),
        "hidden.bias": torch.cat([head.hidden.bias for head in heads]),
        "output.weight": torch.cat([head.output.weight for head in heads], dim=1) / len(heads),
        "output.bias": torch.stack([head.output.bias for head in heads]).mean(0),
    }


def places_of(cases: Sequence[Case]) -> tuple[list[Claim], Tensor]:
    rows: dict[Claim, int] = {}
    sizes = max(len(case.readings) for case in cases), max(len(case.readings[0]) for case in cases)
    places = np.full((len(cases), *sizes), -1)
    for own, case in zip(places, cases, strict=True):
        found = [[rows.setdefault(claim, len(rows)) for claim in reading] for reading in case.readings]
        own[: len(found), : len(found[0])] = found
    return list(rows), torch.from_numpy(places)


def train(encode: Callable[[list[Claim]], list[np.ndarray]]) -> None:
    paired = [(each, *cases_of(batch_of([each.example]))) for each in training_set()]
    labelled, cases = zip(
        *((each, case) for each, case in paired if case.readings and not case.is_reference), strict=True
    )
    claims, places = places_of(cases)
    features = torch.from_numpy(np.array(encode(claims), np.float32))
    centre, spread = features.mean(0), features.std(0) + 1e-3
    spread[len(POOLED) * WIDTH :] /= OVERLAP_GAIN
    features = (features - centre) / spread
    targets = torch.tensor([each.score for each in labelled])
    importance = torch.tensor([IMPORTANCE.get(each.example.source, 1.0) for each in labelled])
    torch.manual_seed(0)
    weights = merged([fit(features, places, targets, importance) for _ in range(MEMBERS)])
    narrow = {name: tensor.detach().half() for name, tensor in weights.items()}
    save_file({**narrow, "centre": centre, "spread": spread}, HEAD)
    print(f"Fitted on {len(labelled):,} texts, with {len(claims):,} claims.")


if __name__ == "__main__":
    train(lambda claims: load_reader(model_files(ENCODER), None).read(claims)[0])
