"""The paper's Table 4: how long each dataset's questions, answers and rationales are."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean

from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.references import read_references
from viqar_eval.data.tables import read_table
from viqar_eval.files import StrPath
from viqar_eval.report.grid import Grid
from viqar_eval.report.scores import UNAVAILABLE
from viqar_eval.reproduce.printed import PRINTED_LENGTHS
from viqar_eval.reproduce.tables import PaperTable

_PRINTED_NOTE = "Columns marked (printed) are copied from the paper, and were not measured."
_WORD = re.compile(r"\w+(?:['’-]\w+)*")


def read_dataset(path: StrPath) -> list[Item]:
    """VQA-E's questions have no ids, and its explanations are a sentence and a score."""
    records = read_table(path, "dataset").records
    match records[0].get("explanation"):
        case [str(), float() | int()]:
            for number, record in enumerate(records):
                record.update(id=number, explanation=record.get("explanation", [])[:1])
            return read_references(records).items
    return read_references(path).items


def length_table(datasets: Mapping[str, Sequence[Item]]) -> PaperTable:
    """A dataset named VCR, VQA-X or VQA-E has the paper's figures beside its own."""
    parts = ("question", *FIELDS)
    has_printed = any(name.lower() in PRINTED_LENGTHS for name in datasets)
    rows, records = [], []
    for name, items in datasets.items():
        texts = {field: [text for item in items for text in item.references(field)] for field in FIELDS}
        means = [_mean_words(each) for each in ([item.question for item in items if item.question], *texts.values())]
        printed = [PRINTED_LENGTHS.get(name.lower(), {}).get(part) for part in parts]
        cells = [UNAVAILABLE if mean is None else f"{mean:.2f}" for mean in means]
        rows.append([name, f"{len(items):,}", *cells, *(str(value or "") for value in printed if has_printed)])
        records += [
            {"table": "4", "system": name, "field": part, "metric": "words", "value": mean, "printed": theirs}
            for part, mean, theirs in zip(parts, means, printed, strict=True)
        ]
    header = ["dataset", "questions", *parts, *(f"{part} (printed)" for part in parts if has_printed)]
    return PaperTable(Grid(header, rows, "Table 4. Mean length in words", [_PRINTED_NOTE] * has_printed), records)


def _mean_words(texts: Sequence[str]) -> float | None:
    return fmean(len(_WORD.findall(text)) for text in texts) if texts else None
