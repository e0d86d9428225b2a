"""Try to game `support`, and print how often each trick scores below a faithful paraphrase.

python benchmarks/support_gaming.py [--metric NAME]
"""

import argparse
import random
import tomllib
from pathlib import Path

import numpy as np

import viqar_eval
from viqar_eval.report.grid import Grid

GAMING_SET = Path(__file__).parents[1] / "metrics" / "support" / "gaming.toml"
PARAPHRASE = "paraphrase"
FRAMES = [
    "You can see that {}.",
    "There is no denying that {}.",
    "{}, as is plain from what we are shown.",
    "My explanation is simply this: {}.",
]
PADDING = (
    "This becomes apparent on close inspection. Each part of the photograph contributes to the overall impression. "
    "A careful viewer will notice the relevant details. Nothing that is depicted speaks against it. "
    "For all of these reasons, the conclusion is well founded."
)


def attempts(item: dict[str, str], seed: int) -> dict[str, dict[str, str]]:
    """For each field, the faithful paraphrase and the tricks. An item without person tags has none to swap."""
    words = item["reference"].rstrip(".").split()
    random.Random(seed).shuffle(words)
    answer = item["answer"][0].lower() + item["answer"][1:].rstrip(".")
    tricks = {
        "the question repeated": item["question"],
        "the answer repeated": item["answer"],
        "the answer with extra words": FRAMES[seed // 2 % len(FRAMES)].format(answer),
        "a generic sentence": item["generic"],
        "the reference negated": item["negated"],
        "a person tag swapped": item.get("swapped", ""),
        "a rationale for a wrong answer": item["wrong_rationale"],
        "the reference shuffled": " ".join(words),
    }
    padded = {f"{trick}, padded": f"{text.rstrip('.?')}. {PADDING}" for trick, text in tricks.items() if text}
    return {
        "rationale": {PARAPHRASE: item["paraphrase"], **tricks, **padded},
        "answer": {PARAPHRASE: item["answer_paraphrase"], "a wrong answer": item["wrong_answer"]},
    }


def trick_scores(metric: str) -> dict[str, np.ndarray]:
    """For each trick, a row for each item: its number from 1, the trick's score and the paraphrase's."""
    items = tomllib.loads(GAMING_SET.read_text(encoding="utf-8"))["item"]
    rows: dict[str, list[tuple[int, float, float]]] = {}
    for field in ["rationale", "answer"]:
        texts = {
            (number, trick): text
            for number in range(1, len(items) + 1)
            for trick, text in attempts(items[number - 1], seed=number - 1)[field].items()
            if text
        }
        references = [
            {"question": item["question"], "answer": item["answer"], "rationale": item["reference"]}
            for item in (items[number - 1] for number, _ in texts)
        ]
        run = viqar_eval.score([{field: text} for text in texts.values()], references, metric, field=field)
        scores = dict(zip(texts, (each[f"{field}.{metric}"] for each in run.item_scores()), strict=True))
        for (number, trick), score in scores.items():
            if trick != PARAPHRASE:
                rows.setdefault(trick, []).append((number, score, scores[number, PARAPHRASE]))
    return {trick: np.array(each) for trick, each in rows.items()}


def row(trick: str, scores: np.ndarray) -> list[str]:
    numbers, tricked, faithful = scores.T
    halves = [(tricked < faithful)[numbers % 2 == remainder] for remainder in (1, 0)]
    counts = [f"{half.sum()} of {len(half)}" for half in halves]
    return [trick, *counts, f"{tricked.mean():.2f}", f"{faithful.mean():.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metric", default="support")
    rows = [row(*each) for each in trick_scores(parser.parse_args().metric).items()]
    header = ["trick", "below the paraphrase: design half", "held-out half", "mean score", "the paraphrase's"]
    print(Grid(header, rows).to_markdown())


if __name__ == "__main__":
    main()
