"""`reproduce`: features, training, generation, scoring, option matching and the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from viqar_eval import progress
from viqar_eval.data.records import FIELDS, Item
from viqar_eval.errors import InputError, counted, require_extra
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run
from viqar_eval.files import TABLES_FILE, StrPath, check_outputs
from viqar_eval.metrics.registry import resolve_metrics
from viqar_eval.reproduce import tables
from viqar_eval.reproduce.lengths import length_table, read_dataset
from viqar_eval.reproduce.measuring import Systems, match_all, score_all
from viqar_eval.reproduce.presets import PRESETS
from viqar_eval.reproduce.reproduction import OUTPUTS, Reproduction


def reproduce_tables(
    preset: str = "demo",
    output: StrPath | None = None,
    *,
    vcr: StrPath | None = None,
    items: StrPath | None = None,
    bottom_up: StrPath | None = None,
    captions: StrPath | None = None,
    hub_model: str | None = None,
    predictions: Mapping[str, StrPath] | None = None,
    refs: StrPath | None = None,
    datasets: Mapping[str, StrPath] | None = None,
    metrics: str | list[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    device: str = "auto",
) -> Reproduction:
    """Make the ViQAR paper's Tables 1, 2, 4 and S1. Called again, it skips the steps that are finished.

    Args:
        preset: `demo` draws its own synthetic data, `small` trains on `items`, and `paper` on `vcr`.
        output: The folder for everything; by default `reproduce-PRESET`.
        vcr: VCR's folder, with `train.jsonl`, `val.jsonl` and `vcr1images`.
        items: Records with an `image`, a `question`, an `answer` and a `rationale`, to be split by image.
        bottom_up: Bottom-up features; without them a ResNet makes the regions.
        captions: A file of captions, or `hf:NAME`; for `paper`, by default SmolVLM writes them.
        hub_model: A vision-language model, for a column of its own.
        predictions: Files by column, such as `q+i+c` or `baseline`. With these, nothing is trained.
        refs: The references of `predictions`; by default `val.jsonl` in `vcr`.
        datasets: More files for Table 4, by name.
        metrics: Instead of the preset's.
        settings: Changes to the models' config.
        jobs: How many models train at once.
        device: For the models and the metrics.
    """
    if preset not in PRESETS:
        raise InputError(f"preset must be {' or '.join(PRESETS)}, not {preset!r}")
    recipe, folder = PRESETS[preset], Path(output or f"reproduce-{preset}")
    options: Options = {"protocol": recipe.protocol, "device": device}
    names = list(resolve_metrics(metrics or recipe.metrics, Plan.of(options).settings))
    files = [items, refs, captions, *(predictions or {}).values(), *(datasets or {}).values()]
    check_outputs([(folder / name, TABLES_FILE) for name in OUTPUTS], files)
    others = {name: read_dataset(path) for name, path in (datasets or {}).items()}

    if predictions:
        if any((items, bottom_up, captions, hub_model, settings, jobs)):
            raise InputError("with --predictions nothing is trained, so the options for training do not apply")
        systems = _existing(predictions, refs or (vcr and Path(vcr, "val.jsonl")), "VCR" if preset == "paper" else "")
    elif refs:
        raise InputError("--refs goes with --predictions")
    else:
        require_extra("neural", "joblib")
        from viqar_eval.reproduce.request import Request

        systems = Request(
            preset, folder, vcr, items, bottom_up, captions, hub_model, settings or {}, jobs, device
        ).run()

    with progress.task("Scoring"):
        reproduction = _tabulate(systems, others, names, options, folder, with_printed=preset == "paper")
    reproduction.save()
    return reproduction


def _existing(predictions: Mapping[str, StrPath], refs: StrPath | None, dataset: str) -> Systems:
    if not refs:
        raise InputError("--predictions needs their references: give --refs FILE or --vcr FOLDER")
    if unusable := [path for path in (refs, *predictions.values()) if not Path(path).is_file()]:
        raise InputError(f"there is no file {unusable[0]}")
    files = {
        name.lower() if name.lower() in PRESETS["paper"].variants else name: path for name, path in predictions.items()
    }
    return Systems(
        {name: Path(path) for name, path in files.items()}, Path(refs), dataset or Path(refs).stem, [Path(refs)]
    )


def _alone(runs: Mapping[str, Run]) -> tables.SeedRuns:
    return {name: [run] for name, run in runs.items()}


def _tabulate(
    systems: Systems,
    others: Mapping[str, Sequence[Item]],
    metrics: list[str],
    options: Options,
    folder: Path,
    with_printed: bool,
) -> Reproduction:
    references = Plan.of(options).reader.references(systems.test)
    scored = score_all(systems.predictions, references, metrics, options, folder / "runs")
    matched = {}
    if all(field in references.items[0].choices for field in FIELDS):
        chosen = {name: path for name, path in systems.predictions.items() if tables.has_matching_column(name)}
        matched = match_all(chosen, references, metrics, options, folder / "runs")

    own = [item for path in systems.files for item in read_dataset(path)]
    about = f"{systems.dataset}: {counted(len(references.items), 'test question')}, protocol {options['protocol']}."
    made = []
    if any(map(tables.has_main_column, scored)):
        made.append(tables.main_table(_alone(scored), with_printed))
    if {"refine-0", "refine-2"} & set(scored):
        made.append(tables.refinement_table(_alone(scored), with_printed))
    made.append(lengths := length_table({systems.dataset: own, **others}))
    if matched:
        made.append(tables.matching_table(_alone(matched), with_printed))
    grids = [
        table.grid
        if table is lengths
        else replace(table.grid, footnotes=[about, *systems.caveats, *table.grid.footnotes])
        for table in made
    ]
    runs = [*scored.items(), *matched.items()]
    notes = [about, *systems.caveats, *(f"{name}: {note}" for name, run in runs for note in run.notes)]
    records = [record for table in made for record in table.records]
    return Reproduction(folder, grids + systems.grids, records, [run for _, run in runs], notes)
