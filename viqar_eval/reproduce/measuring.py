"""Every system's scores and option matching, saved as runs so that a second call measures nothing."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from viqar_eval.data.records import FIELDS
from viqar_eval.data.references import References
from viqar_eval.errors import InputError, MissingError
from viqar_eval.evaluation.classification import vcr_classify
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run, load_run
from viqar_eval.evaluation.scoring import score_systems
from viqar_eval.metrics.registry import resolve_metrics
from viqar_eval.report.grid import Grid

_SENTENCE_ENCODERS = ("infersent", "use", "use-distilled", "sbert")


@dataclass(frozen=True)
class Systems:
    """What the tables are made from."""

    predictions: dict[str, Path]
    test: Path
    dataset: str
    files: list[Path]
    """All of the dataset, for Table 4."""
    caveats: list[str] = field(default_factory=list)
    """Printed under every table of scores."""
    grids: list[Grid] = field(default_factory=list)
    """Further tables, which need more than predictions."""


def score_all(
    predictions: Mapping[str, Path], references: References, metrics: Sequence[str], options: Options, folder: Path
) -> dict[str, Run]:
    plan = Plan.of(options)

    def measure(paths: list[Path]) -> list[Run]:
        systems = [plan.reader.system(path, references) for path in paths]
        for path, system in zip(paths, systems, strict=True):
            if set(system.predictions) != set(FIELDS):
                raise InputError(f"the tables need answers and rationales, in both {path} and {references.name}")
        return score_systems(systems, metrics, plan)

    return _kept(predictions, folder / "scores", _recipe(references, metrics, options), measure)


def match_all(
    predictions: Mapping[str, Path], references: References, metrics: Sequence[str], options: Options, folder: Path
) -> dict[str, Run]:
    """By the sentence encoders among `metrics`, as in the paper; if there are none, by them all."""
    similarities = [name for name in metrics if name.partition(":")[0] in _SENTENCE_ENCODERS] or metrics

    def measure(paths: list[Path]) -> list[Run]:
        return [vcr_classify(path, references.name, similarities, **options) for path in paths]

    return _kept(predictions, folder / "options", _recipe(references, similarities, options), measure)


def digest(*parts: Path | str) -> str:
    """Of texts, and of the contents of files."""
    contents = (part.read_bytes() if isinstance(part, Path) else part.encode() for part in parts)
    return hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in contents)).hexdigest()[:12]


def _recipe(references: References, metrics: Sequence[str], options: Options) -> str:
    """A metric's name is not enough: its model's files, or its revision, may have changed since."""
    signatures = []
    for metric in resolve_metrics(list(metrics), Plan.of(options).settings).values():
        with suppress(MissingError):
            signatures.append(metric.signature())
    return digest(Path(references.name), options["protocol"], *metrics, *signatures)


def _kept(
    predictions: Mapping[str, Path], folder: Path, recipe: str, measure: Callable[[list[Path]], list[Run]]
) -> dict[str, Run]:
    """A run that lacks a metric's weights is not kept: they may be there next time."""
    saved = {name: folder / f"{path.stem}-{digest(path, recipe)}.run" for name, path in predictions.items()}
    runs = {name: load_run(path) for name, path in saved.items() if path.exists()}
    if absent := [name for name in predictions if name not in runs]:
        for name, run in zip(absent, measure([predictions[name] for name in absent]), strict=True):
            runs[name] = run
            if not run.is_incomplete:
                run.save(saved[name])
    return runs
