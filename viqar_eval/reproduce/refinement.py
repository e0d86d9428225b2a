"""What the refinement modules do to the first decoders' sentences: the counts that go with Table 2."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from viqar_eval.data.records import FIELDS, Field, Item
from viqar_eval.model.network.vocabulary import split
from viqar_eval.report.grid import Grid
from viqar_eval.reproduce.tables import PaperTable, label_of

Predictions = Sequence[Mapping[str, Any]]
"""With drafts, in the order of their items."""

_OUTCOMES = ("changed", "fixed", "broken")


def refinement_counts(
    predictions: Mapping[str, Mapping[str, Sequence[Predictions]]], items: Mapping[str, Sequence[Item]]
) -> list[PaperTable]:
    """`predictions` are by system, part of the data and seed. There is no table if no system refines."""
    rows, records = [], []
    for system, parts in predictions.items():
        for part, seeds in parts.items() if next(iter(parts.values()))[0][0]["drafts"] else ():
            for field in FIELDS:
                counts = [Counter(_outcomes(each, items[part], field)) for each in seeds]
                by_seed = {outcome: [each[outcome] for each in counts] for outcome in _OUTCOMES}
                cells = (", ".join(map(str, each)) for each in by_seed.values())
                rows.append([label_of(system), part, field, f"{len(items[part]):,}", *cells])
                records += [
                    {"table": "2", "system": system, "field": field, "metric": f"{outcome} ({part})"}
                    | {"value": sum(each), "runs": len(each)}
                    for outcome, each in by_seed.items()
                ]
    title = "Table 2, continued. What refinement does to the first draft (not in the paper)"
    footnote = "A number for each seed. A sentence is right if its words are those of a reference."
    grid = Grid(["", "", "", "questions", *_OUTCOMES], rows, title, [footnote], text_columns=3)
    return [PaperTable(grid, records)] if rows else []


def _outcomes(predictions: Predictions, items: Sequence[Item], field: Field) -> Iterable[str]:
    for record, item in zip(predictions, items, strict=True):
        draft, final = (split(each[field], bare=True) for each in (record["drafts"][0], record))
        if draft != final:
            right = [split(text, bare=True) for text in item.references(field)]
            yield "changed"
            if (draft in right) != (final in right):
                yield "fixed" if final in right else "broken"
