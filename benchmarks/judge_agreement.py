"""How well a judge agrees with people, and whether it uses the image. It needs ../shared.

    python benchmarks/judge_agreement.py ratings judge:model=NAME:url=URL
    python benchmarks/judge_agreement.py pairs judge:model=NAME:url=URL:image=true

`ratings` correlates it with people's ratings of 721 OFA-X rationales. `pairs` counts how often
a person's rationale beats a plausible false one; another person's rationale is the reference for both.
"""

import json
import sys
import tomllib
from pathlib import Path

import numpy as np

import viqar_eval
from viqar_eval.data.records import Item
from viqar_eval.errors import MissingError
from viqar_eval.metrics.base import Rows, Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import parse_metric

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def ratings(*metrics):
    result = viqar_eval.correlate(DATA / "rated" / "ofax.jsonl", metrics)
    for name, group in result.groups.items():
        for metric, found in group.metrics.items():
            print(name, metric, found["spearman"])
    print(*result.signatures.values(), *result.missing.values(), *result.notes, sep="\n")


def pairs(spelling):
    false = tomllib.loads((ROOT / "metrics" / "judge" / "false_rationales.toml").read_text(encoding="utf-8"))
    annotations = json.loads((DATA / "vqax" / "vqaX_test.json").read_text(encoding="utf-8"))
    records = {each["id"]: each for each in read_lines(DATA / "images" / "items.jsonl")}
    items, texts = [], []
    for key, invented in false.items():
        (true, reference, _), record = annotations[key]["explanation"], records[f"vqax/{key}"]
        items += 2 * [Item(key, (record["answer"],), (reference,), record["question"], image=record["image"])]
        texts += [true, invented]
    metric = parse_metric(spelling, Settings(images=str(DATA / "images")))
    order = np.random.default_rng(0).permutation(len(items))
    batch = Batch.of(texts, [item.rationale for item in items], items).select(order)
    scores = metric.finalize(Rows.of(metric.measure(batch, metric.prepare(batch))).values)[np.argsort(order)]
    true, invented = scores[0::2], scores[1::2]
    print(
        f"Of {len(true)} pairs, the true rationale wins {np.sum(true > invented)}, ties {np.sum(true == invented)} and "
        f"loses {np.sum(true < invented)}. Mean scores: true {true.mean():.3f}, false {invented.mean():.3f}."
    )
    print(metric.signature())


if __name__ == "__main__":
    try:
        {"ratings": ratings, "pairs": pairs}[sys.argv[1]](*sys.argv[2:])
    except MissingError as error:
        sys.exit(str(error))
