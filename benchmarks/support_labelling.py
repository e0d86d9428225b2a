"""Have a judge rate the texts that `support` learns from, and keep its ratings by id. It needs ../shared.

python benchmarks/support_labelling.py judge:model=NAME:batch=FOLDER
"""

import csv
import sys

from support_examples import LABELS, batch_of, unrated

from viqar_eval.data.records import FIELDS
from viqar_eval.errors import MissingError
from viqar_eval.metrics.base import Rows
from viqar_eval.metrics.registry import parse_metric


def main(spelling: str) -> None:
    judge, examples, ratings, pending = parse_metric(spelling), unrated(), {}, []
    for field in FIELDS:
        own = [each for each in examples if each.field == field]
        try:
            scores = judge.finalize(Rows.of(judge.measure(batch_of(own), None)).values)
            ratings |= {each.id: f"{1 + 4 * score:.1f}" for each, score in zip(own, scores, strict=True)}
        except MissingError as error:
            pending.append(str(error))
    if pending or "nan" in ratings.values():
        sys.exit("\n".join(pending) or "some replies hold no rating: run this again")
    with (LABELS / "judged.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("id", "model-labelled rating"), *sorted(ratings.items())])


if __name__ == "__main__":
    main(*sys.argv[1:])
