"""The tuned layers and the rescaling baselines that come with the bert-score package. Its code is never run."""

import ast
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from viqar_eval.assets.hub import HubModel
from viqar_eval.assets.paths import local_path
from viqar_eval.data.tables import read_table
from viqar_eval.encoders.loading import kept_plan
from viqar_eval.errors import InputError, first_few, require_extra

Baseline = tuple[float, float, float]
"""The mean precision, recall and F1."""


_BASELINES = "rescale_baseline"
_MOVED_TO = ("FacebookAI", "google-bert", "distilbert", "albert", "xlnet", "google-t5")
"""The owners of the models that bert-score knows by a bare name."""
_STANDARD_MODELS = {
    ("bert", 12): "bert-base-uncased",
    ("bert", 24): "bert-large-uncased",
    ("distilbert", 6): "distilbert-base-uncased",
    ("roberta", 6): "distilroberta-base",
    ("roberta", 12): "roberta-base",
    ("roberta", 24): "roberta-large",
    ("xlm-roberta", 12): "xlm-roberta-base",
    ("xlm-roberta", 24): "xlm-roberta-large",
}
"""By type and depth, whose layer a model gets if bert-score has tuned none for it."""


class _Architecture(msgspec.Struct):
    model_type: str
    depth: int


def known_name(model: HubModel) -> str | None:
    """What bert-score calls the model, if it knows it. A folder is known by its own name, such as `roberta-large`."""
    if model.is_local:
        folder = model.folder.absolute().name
        return next((name for name in tuned_layers() if name.rpartition("/")[2] == folder), None)
    owner, _, rest = model.name.partition("/")
    name = rest if owner in _MOVED_TO else model.name
    return name if name in tuned_layers() else None


def default_layer(model: HubModel) -> int:
    """The tuned layer of this model, or else of the standard model that it is built like, or else its last."""
    if name := known_name(model):
        return tuned_layers()[name]

    def read() -> _Architecture:
        from viqar_eval.encoders.token_vectors import load_text_model

        return _Architecture(*load_text_model(model)[:2])

    found = kept_plan(model, _Architecture, read)
    assert found
    standard = _STANDARD_MODELS.get((found.model_type, found.depth))
    return tuned_layers()[standard] if standard else found.depth


@cache
def tuned_layers() -> dict[str, int]:
    """By bert-score's name for a model, the layer that agreed best with people on WMT16."""
    # Importing the package would also import pandas and matplotlib.
    for statement in ast.parse((_package() / "utils.py").read_bytes()).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="model2layers")], value=table):
                return dict(ast.literal_eval(table))
    raise AssertionError("bert-score no longer has its table of layers")


def languages() -> list[str]:
    return sorted(folder.name for folder in (_package() / _BASELINES).iterdir())


def baseline_file(model: HubModel, language: str) -> Path:
    paths = {each: _package() / _BASELINES / each / f"{known_name(model)}.tsv" for each in languages()}
    if not paths[language].is_file():
        choices = " or ".join([*(each for each, path in paths.items() if path.is_file()), "a file of your own"])
        raise InputError(f"bert-score has no {language} baseline to rescale {model.name} by: give baseline= {choices}")
    return paths[language]


def _package() -> Path:
    require_extra("neural", "bert_score")
    found = find_spec("bert_score")
    assert found and found.origin
    return Path(found.origin).parent


def read_baseline(language_or_file: str, source: HubModel, layer: int) -> Baseline:
    is_language = language_or_file in languages()
    path = baseline_file(source, language_or_file) if is_language else local_path(language_or_file)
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
