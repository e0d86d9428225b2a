"""`reproduce`: features, training, generation, scoring, option matching and the tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from viqar_eval import progress
from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.references import References, read_references
from viqar_eval.errors import InputError, MissingError, counted, require_extra
from viqar_eval.evaluation.arrangement import DATASET, SEED, SYSTEM
from viqar_eval.evaluation.classification import END_OF_TIE_NOTE, vcr_classify
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.run import Run
from viqar_eval.evaluation.scoring import score, score_systems
from viqar_eval.files import TABLES_FILE, StrPath, check_outputs
from viqar_eval.metrics.registry import resolve_metrics
from viqar_eval.report.table import SCALE
from viqar_eval.reproduce import tables
from viqar_eval.reproduce.lengths import length_table, read_dataset
from viqar_eval.reproduce.presets import PRESETS
from viqar_eval.reproduce.reproduction import MODELS, OUTPUTS, Reproduction
from viqar_eval.reproduce.tables import Systems

_SENTENCE_ENCODERS = ("infersent", "use", "use-distilled", "sbert")


def reproduce_tables(
    preset: str = "demo",
    output: StrPath | None = None,
    *,
    vcr: StrPath | None = None,
    items: StrPath | Sequence[StrPath] = (),
    dataset: str | None = None,
    images: StrPath | None = None,
    bottom_up: StrPath | None = None,
    captions: StrPath | None = None,
    hub_model: str | None = None,
    predictions: Mapping[str, StrPath | Sequence[StrPath]] | None = None,
    refs: StrPath | None = None,
    datasets: Mapping[str, StrPath] | None = None,
    metrics: str | list[str] | None = None,
    variants: str | Sequence[str] = (),
    seeds: int = 1,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    device: str = "auto",
) -> Reproduction:
    """Make the ViQAR paper's Tables 1, 2, 4 and S1. Called again, it skips the steps that are finished.

    Args:
        preset: `demo` draws its own synthetic data, `small` and `e-snli-ve` train on `items`, and `paper` on `vcr`.
        output: The folder for everything; by default `reproduce-PRESET`.
        vcr: VCR's folder, with `train.jsonl`, `val.jsonl` and `vcr1images`.
        items: Files with an `image`, a `question`, an `answer` and a `rationale`, to be split by image.
        dataset: The name of the questions' dataset, if it is not to be recognised.
        images: The folder that the image names start from.
        bottom_up: Bottom-up features; without them a ResNet makes the regions.
        captions: A file of captions, or `hf:NAME`; for `paper`, by default SmolVLM writes them.
        hub_model: A vision-language model, for a row of its own.
        predictions: By system, such as `q+i+c`, a file or a list with one for each seed. Nothing is then trained.
        refs: The references of `predictions`; by default `val.jsonl` in `vcr`.
        datasets: More files for Table 4, by name.
        metrics: Instead of the preset's.
        variants: Instead of the preset's. Each may have settings of its own, as in `q+i+c:own_drafts=1`.
        seeds: How often each variant is trained.
        settings: Changes to the models' config.
        jobs: How many models train at once.
        device: For the models and the metrics.
    """
    if preset not in PRESETS:
        raise InputError(f"preset must be {' or '.join(PRESETS)}, not {preset!r}")
    recipe, folder = PRESETS[preset], Path(output or f"reproduce-{preset}")
    options: Options = {"protocol": recipe.protocol, "device": device}
    options |= {"images": images} if images else {}
    wanted = metrics or recipe.metrics
    names = list(resolve_metrics(wanted, Plan.of(options).settings)) if wanted else None
    sources, existing = _paths(items), {name: _paths(each) for name, each in (predictions or {}).items()}
    files = [*sources, refs, captions, *chain(*existing.values()), *(datasets or {}).values()]
    check_outputs([(folder / name, TABLES_FILE) for name in OUTPUTS], files)
    others = {name: read_dataset(path) for name, path in (datasets or {}).items()}

    if predictions:
        if any((items, bottom_up, captions, hub_model, variants, seeds != 1, settings, jobs)):
            raise InputError("with --predictions nothing is trained, so the options for training do not apply")
        if (folder / MODELS).is_dir() and any((folder / name).exists() for name in OUTPUTS):
            raise InputError(f"{folder} holds the tables of its trained models; give another folder with -o")
        title = "VCR" if preset == "paper" else ""
        systems = _existing(existing, refs or (vcr and Path(vcr, "val.jsonl")), title, dataset)
    elif refs:
        raise InputError("--refs goes with --predictions")
    else:
        require_extra("neural", "joblib")
        from viqar_eval.reproduce.experiment import Experiment

        data = vcr, sources, dataset, images, bottom_up, captions
        chosen = [variants] if isinstance(variants, str) else list(variants)
        experiment = Experiment(preset, folder, *data, hub_model, chosen, seeds, settings or {}, jobs, device)
        experiment.check()
        for needed in (names, *{config.val_metric for config, *_ in experiment.configs.values()}):
            _require_weights(needed, options)
        systems = experiment.run()

    options |= {"dataset": dataset} if dataset else {}
    with progress.task("Scoring"):
        reproduction = _tabulate(systems, others, names, options, folder, preset)
    reproduction.save()
    return reproduction


def _paths(given: StrPath | Sequence[StrPath] | None) -> list[Path]:
    """One file that is counted twice would pass for more questions, or for more seeds."""
    paths = [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given or ()))
    real = list(map(os.path.realpath, paths))
    if repeated := [path for path, each in zip(paths, real, strict=True) if real.count(each) > 1]:
        raise InputError(f"{repeated[0]} is given twice")
    return paths


def _require_weights(metrics: str | list[str] | None, options: Options) -> None:
    """Before days of training, and not after."""
    run = score(["a red bus", "two dogs"], ["a bus", "two cats"], metrics, **options | {"field": "rationale"})
    if run.is_incomplete:
        reasons = "; ".join(f"{name}: {each.reason}" for name, each in run["rationale"].items() if each.reason)
        raise MissingError(f"nothing was trained, because the tables would have gaps. Mend these, or use -m: {reasons}")


def _existing(predictions: Mapping[str, list[Path]], refs: StrPath | None, title: str, dataset: str | None) -> Systems:
    if not refs:
        raise InputError("--predictions needs their references: give --refs FILE or --vcr FOLDER")
    files: dict[str, list[Path]] = {}
    for name, paths in predictions.items():
        if not paths:
            raise InputError(f"the predictions of {name} need a file")
        system = name.lower() if name.lower() in PRESETS["paper"].variants else name
        files[system] = _paths([*files.get(system, ()), *paths])
    if unusable := [path for path in chain([Path(refs)], *files.values()) if not path.is_file()]:
        raise InputError(f"there is no file {unusable[0]}")
    return Systems(files, Path(refs), title or Path(refs).stem, read_references(refs, dataset=dataset).items)


def _tabulate(
    systems: Systems,
    others: Mapping[str, Sequence[Item]],
    metrics: list[str] | None,
    options: Options,
    folder: Path,
    preset: str,
) -> Reproduction:
    plan, with_printed = Plan.of(options), preset == "paper"
    references = plan.reader.references(systems.test)
    scored = _label(systems, _score(systems.predictions, references, metrics, plan), folder / "runs" / "scores")
    matched: tables.SeedRuns = {}
    if all(field in references.items[0].choices for field in FIELDS):
        # By the sentence encoders, as in the paper; if there are none, by all the metrics.
        similarities = [name for name in metrics or () if name.partition(":")[0] in _SENTENCE_ENCODERS] or metrics
        runs = {
            name: [vcr_classify(path, systems.test, similarities, **options) for path in paths]
            for name, paths in systems.predictions.items()
            if tables.has_matching_column(name)
        }
        matched = _label(systems, runs, folder / "runs" / "options")

    about = f"{systems.dataset}: {counted(len(references.items), 'test question')}, protocol {options['protocol']}."
    caveats = [about, *systems.caveats]
    if systems.are_words_bare:
        caveats.append(_ceiling(references, metrics, plan))

    def with_caveats(table: tables.PaperTable) -> tables.PaperTable:
        return replace(table, grid=replace(table.grid, footnotes=[*caveats, *table.grid.footnotes]))

    made = []
    if tables.tested_against(scored):
        made.append(with_caveats(tables.main_table(scored, with_printed)))
    if scored.keys() & tables.REFINEMENTS:
        made.append(with_caveats(tables.refinement_table(scored, with_printed, PRESETS[preset].variants[0])))
    own = systems.dataset + " (used here)" * (systems.dataset in others)
    made.append(length_table({own: systems.items, **others}))
    if matched:
        made.append(with_caveats(tables.matching_table(matched, with_printed)))
    made += systems.tables
    every = [(name, run) for name, each in (*scored.items(), *matched.items()) for run in each]
    # Ties would fill the screen, with a note for each system, seed, field and metric. The saved runs keep them.
    notes = [f"{name}: {note}" for name, run in every for note in run.notes if not note.endswith(END_OF_TIE_NOTE)]
    records = [record for table in made for record in table.records]
    grids = [table.grid for table in made]
    return Reproduction(folder, grids, records, [run for _, run in every], list(dict.fromkeys([*caveats, *notes])))


def _score(
    predictions: Mapping[str, Sequence[Path]], references: References, metrics: list[str] | None, plan: Plan
) -> tables.SeedRuns:
    joined = [plan.reader.system(path, references) for paths in predictions.values() for path in paths]
    for system in joined:
        if set(system.predictions) != set(FIELDS):
            raise InputError(f"the tables need answers and rationales, in both {system.name} and {references.name}")
    runs = iter(score_systems(joined, metrics, plan))
    return {name: [next(runs) for _ in paths] for name, paths in predictions.items()}


def _label(systems: Systems, runs: tables.SeedRuns, folder: Path) -> tables.SeedRuns:
    """Each run gets its `meta`. After training they are saved, for `table`, `compare` and `report`."""
    labelled: dict[str, list[Run]] = {}
    for name, repeats in runs.items():
        for repeat, (run, path) in enumerate(zip(repeats, systems.predictions[name], strict=True)):
            own = systems.meta[name][repeat] if name in systems.meta else {SEED: str(repeat)} if repeats[1:] else {}
            meta = {SYSTEM: tables.label_of(name), DATASET: systems.dataset, **own}
            labelled.setdefault(name, []).append(replace(run, meta=meta))
            if systems.meta:
                labelled[name][-1].save(folder / f"{path.stem}.run")
    return labelled


def _ceiling(references: References, metrics: list[str] | None, plan: Plan) -> str:
    """Bare words cannot match the references: `nlg-eval` keeps case and punctuation, and `coco` keeps `n't`."""
    from viqar_eval.model.network.vocabulary import split

    perfect = [
        {"id": item.id} | {field: " ".join(split(item.references(field)[0], bare=True)) for field in FIELDS}
        for item in references.items
    ]
    (run,) = score_systems([plan.reader.system(perfect, references)], metrics, plan)
    part, whose = ("mean", "output") if tables.has_mean(run) else ("rationale", "rationales")
    scores = ", ".join(f"{name} {SCALE * each.value:.1f}" for name, each in run[part].items() if each.value is not None)
    return f"The models write in lower case without punctuation, and so perfect {whose} would score: {scores}."
