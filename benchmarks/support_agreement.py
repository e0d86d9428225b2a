"""How well `support` agrees with ratings that its head never saw, beside other metrics. It needs ../shared.

python benchmarks/support_agreement.py [--against METRICS] [--answers N]
"""

import argparse
from itertools import groupby, islice

from support_examples import example_of, rated

import viqar_eval


def records(answers: int) -> list[dict]:
    """Every held-out rationale, and the first held-out answers of each of KPQA's files."""
    texts = sorted(rated(held_out=True), key=lambda text: text.item.extra["dataset"])
    return [
        {"dataset": dataset, "field": field, "image_id": text.cluster, "ratings": list(text.ratings)}
        | {key: getattr(example_of(text), key) for key in ("question", "answer", "references", "prediction")}
        for (dataset, field), own in groupby(texts, lambda text: (text.item.extra["dataset"], text.field))
        for text in islice(own, answers if field == "answer" else None)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default="meteor,rouge-l,cider", metavar="METRICS")
    parser.add_argument("--answers", type=int, default=100, metavar="N", help="how many from each file")
    arguments = parser.parse_args()
    for field in "rationale", "answer":
        own = [each for each in records(arguments.answers) if each["field"] == field]
        for name, group in viqar_eval.correlate(own, f"support,{arguments.against}").groups.items():
            for metric, found in group.metrics.items():
                print(f"{name} ({group.items}), {metric}: {found['spearman']}")


if __name__ == "__main__":
    main()
