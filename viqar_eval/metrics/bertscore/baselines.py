"""The scores of unrelated texts, by which BERTScore is rescaled."""

from viqar_eval.assets import bertscore_files
from viqar_eval.assets.hub import HubModel
from viqar_eval.assets.paths import local_path
from viqar_eval.data.tables import read_table
from viqar_eval.errors import InputError, first_few

Baseline = tuple[float, float, float]
"""The mean precision, recall and F1."""


def read_baseline(language_or_file: str, source: HubModel, layer: int) -> Baseline:
    is_language = language_or_file in bertscore_files.languages()
    path = bertscore_files.baseline_file(source, language_or_file) if is_language else local_path(language_or_file)
    records = read_table(path, "the baseline", ["layer", "p", "r", "f"]).records
    rows = ({key.lower(): value for key, value in record.items()} for record in records)
    try:
        row = next(row for row in rows if float(row["layer"]) == layer)
        baseline = float(row["p"]), float(row["r"]), float(row["f"])
    except (KeyError, TypeError, ValueError, StopIteration) as error:
        raise InputError(f"{path} needs the header LAYER,P,R,F and a row of numbers for layer {layer}") from error
    if not all(-1 <= value < 1 for value in baseline):
        raise InputError(f"{path}: a baseline is a score below 1, not {first_few(baseline)}")
    return baseline
