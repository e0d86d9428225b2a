"""From a preset's data to every system's predictions. What is finished is not done again."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import joblib
from msgspec import json, structs

from viqar_eval import progress
from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.chat.images import find_images
from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.image_folder import image_stem
from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.references import References
from viqar_eval.data.vcr import Rendering
from viqar_eval.encoders.device import pick_device
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.options import Plan
from viqar_eval.files import WORKING_FILE, StrPath, check_outputs
from viqar_eval.generation import generate
from viqar_eval.metrics.registry import resolve_metrics
from viqar_eval.model.checkpoint import LATEST, kind_of, load_model, model_digest
from viqar_eval.model.config import Config, configure
from viqar_eval.model.features.array_files import require_space
from viqar_eval.model.features.extraction import add_features
from viqar_eval.model.features.folder import Features, image_name
from viqar_eval.model.features.images import read_captions
from viqar_eval.model.generation import other_images, respond
from viqar_eval.model.responses import Response
from viqar_eval.model.training.setup import check_saved_run, check_saved_settings, data_digest, estimate, fit
from viqar_eval.model.vlm import DEFAULT_VLM
from viqar_eval.report.grid import Grid
from viqar_eval.reproduce.demo import Demo, make_demo
from viqar_eval.reproduce.evidence import LANGUAGE_MODEL, evidence_grid
from viqar_eval.reproduce.presets import MOST_FREQUENT, PRESETS, SHUFFLED, Preset
from viqar_eval.reproduce.refinement import refinement_counts
from viqar_eval.reproduce.reproduction import MODELS
from viqar_eval.reproduce.splits import Splits, as_record, read_examples, split_by_image, write_records
from viqar_eval.reproduce.tables import PaperTable, Systems, has_matching_column, label_of, tested_against
from viqar_eval.store import Store

MAX_SEEDS = 100

_SET_BY_VARIANT = ("wiring", "refinements", "explains", "image", "caption")
_ENOUGH_TO_LEARN = 10_000
"""Real images; VCR has eight times as many."""
_REVISION = 1
"""Raise it when the same checkpoint would give other predictions or evidence."""
_PREDICTIONS, _EVIDENCE = Store("predictions", list[dict[str, Any]]), Store("evidence", Grid)


class _Trained(NamedTuple):
    score: float
    """Of its best epoch, on the validation questions."""
    predictions: dict[str, list[dict[str, Any]]]
    """For the validation and the test questions."""


@dataclass(frozen=True)
class Experiment:
    """The arguments of `reproduce_tables` that concern training."""

    name: str
    folder: Path
    vcr: StrPath | None
    items: Sequence[Path]
    dataset: str | None
    images: StrPath | None
    bottom_up: StrPath | None
    captions: StrPath | None
    hub_model: str | None
    variants: Sequence[str]
    seeds: int
    settings: Mapping[str, Any]
    jobs: int | None
    device: str

    @property
    def preset(self) -> Preset:
        return PRESETS[self.name]

    @cached_property
    def configs(self) -> dict[str, list[Config]]:
        """By system, one for each seed."""
        configs = {}
        for system in self.variants or self.preset.variants:
            variant, *changes = system.split(":")
            own = dict(each.partition("=")[::2] for each in changes)
            names_its_inputs = variant.lower().startswith("q")
            off = {} if names_its_inputs else dict.fromkeys(self.preset.lacks, False)
            first = configure(variant, {**self.preset.settings, **off, **self.settings}, **own)
            seeds = range(first.seed, first.seed + self.seeds)
            configs[":".join([variant.lower(), *changes])] = [structs.replace(first, seed=seed) for seed in seeds]
        return configs

    def check(self) -> None:
        for name in ("vcr", "items", "dataset", "images", "bottom_up", "captions"):
            if getattr(self, name) and name not in (*self.preset.needs, *self.preset.allows):
                raise InputError(f"--{name.replace('_', '-')} does not go with --preset {self.name}")
        if lacking := [name for name in self.preset.needs if not getattr(self, name)]:
            raise InputError(f"--preset {self.name} needs --{lacking[0]}")
        if (self.jobs is not None and self.jobs < 1) or not 1 <= self.seeds <= MAX_SEEDS:
            raise InputError(f"jobs must be at least 1, and seeds from 1 to {MAX_SEEDS}")
        if fixed := [name for name in _SET_BY_VARIANT if name in self.settings]:
            raise InputError(f"{' and '.join(fixed)} cannot be set here: the tables' systems differ in that")
        for name in self.settings:
            if all(reasons := [config.idle_settings.get(name) for config, *_ in self.configs.values()]):
                raise InputError(f"{name} would have no effect on any of the variants: {reasons[0]}")
        for system, (config, *_) in self.configs.items():
            resolve_metrics(config.val_metric, Plan.of({}).settings)
            if kind_of(config).fields != FIELDS:
                raise InputError(f"{system} writes no rationale, which the tables need")
            if lacking := [name for name in self.preset.lacks if getattr(config, name)]:
                raise InputError(f"--preset {self.name} has no {lacking[0]}s, which {system} reads")
        for system, repeat in self._models:
            check_saved_settings(self._model(system, repeat), self.configs[system][repeat])
        check_outputs([(self._test_file, WORKING_FILE)] if self.items else [], self.items)

    def run(self) -> Systems:
        for name in filter(None, (self.hub_model, LANGUAGE_MODEL if self.name == "demo" else None)):
            fetch_model(name.removeprefix(HUB_PREFIX))
        title, sources, test, captions, caveats = self._read_data()
        splits = split_by_image(sources, test, self.preset.held_out)
        everything = [*sources, *filter(None, [test])]
        images = self.images or everything[-1].image_folder
        if self.hub_model:
            try:
                find_images(splits.test, images)
            except InputError as error:
                raise InputError(f"--hub-model needs the images, whose folder --images names: {error}") from error
        settings = {} if self.bottom_up else self.preset.extraction
        if not any(each.caption for each, *_ in self.configs.values()) and not (self._features / "captions").exists():
            captions = None  # Writing them may take days.
        with progress.task("Making features"):
            features = add_features(
                everything, self._features, self.images, self.bottom_up, captions, self.device, settings
            )

        meta = {system: self._check_runs(system, splits, features) for system in self.configs}
        trained = self._train_all(splits, features)
        predictions = {system: [each.predictions["test"] for each in runs] for system, runs in trained.items()}
        if SHUFFLED in self.preset.controls and (system := self._examined):
            predictions[SHUFFLED] = [self._predict(system, n, splits.test, shuffle=True) for n in range(self.seeds)]
            meta[SHUFFLED] = meta[system]
        if MOST_FREQUENT in self.preset.controls and tested_against(self.configs):
            predictions[MOST_FREQUENT] = [_most_frequent(splits)]

        # Only now, so that a run that is refused or stopped leaves the earlier predictions with their questions.
        test_file = Path(str(test.source)) if test else self._test_file
        if not test:
            write_records(test_file, (as_record(item, _dataset_of(sources)) for item in splits.test))
        files = {
            system: [self._write(records, self._file_name(system, repeat)) for repeat, records in enumerate(repeats)]
            for system, repeats in predictions.items()
        }
        if self.hub_model:
            name, path = self.hub_model.removeprefix(HUB_PREFIX), self.folder / "predictions" / "hub.jsonl"
            options: dict[str, Any] = {"protocol": self.preset.protocol, "device": self.device, "dataset": self.dataset}
            generate(test_file, HUB_PREFIX + name, output=path, images=images, **options)
            files[Path(name).name] = [path]

        parts = {"validation": splits.validation, "test": splits.test}
        by_part = {
            system: {part: [each.predictions[part] for each in runs] for part in parts}
            for system, runs in trained.items()
        }
        more = [
            *refinement_counts(by_part, parts),
            *self._validation_table(trained),
            *self._evidence(splits, test_file),
        ]
        items = [item for each in everything for item in each.items]
        is_bare = any(config.bare_words for config, *_ in self.configs.values())
        return Systems(files, test_file, title, items, caveats + self._caveats(features, splits), more, meta, is_bare)

    @property
    def _features(self) -> Path:
        return self.folder / "features"

    @property
    def _test_file(self) -> Path:
        return self.folder / "splits" / "test.jsonl"

    @property
    def _models(self) -> list[tuple[str, int]]:
        return [(system, repeat) for system in self.configs for repeat in range(self.seeds)]

    @property
    def _examined(self) -> str | None:
        """The model whose use of the image is examined: the one that Tables 1 and S1 both test against."""
        system = tested_against(self.configs)
        return system if system and has_matching_column(system) and self.configs[system][0].image else None

    def _file_name(self, system: str, repeat: int) -> str:
        """The seed follows a character that the name cannot hold."""
        return re.sub(r"[^\w+=.,-]", "_", system) + f"@{repeat + 1}" * bool(repeat)

    def _model(self, system: str, repeat: int) -> Path:
        return self.folder / MODELS / self._file_name(system, repeat)

    def _write(self, records: list[dict[str, Any]], name: str) -> Path:
        final = ({key: record[key] for key in ("id", *FIELDS)} for record in records)
        write_records(path := self.folder / "predictions" / f"{name}.jsonl", final)
        return path

    def _read_data(self) -> tuple[str, list[References], References | None, StrPath | None, list[str]]:
        """The dataset's name, its questions to learn from, those to test on if it has some, its captions, caveats."""
        if self.items:
            sources = [read_examples(path, self.dataset) for path in self.items]
            title = kind.title if (kind := _dataset_of(sources)).marks else self.items[0].name
            if not self.captions:
                return title, sources, None, None, []
            known = {image_stem(name) for name in read_captions(self.captions)}
            kept = [
                replace(each, items=[item for item in each.items if image_stem(image_name(item)) in known])
                for each in sources
            ]
            if not (count := sum(len(each.items) for each in kept)):
                raise InputError(f"{self.captions} has a caption for none of the images")
            left_out = counted(sum(len(each.items) for each in sources) - count, "question is", "questions are")
            caveat = f"A caption stands in for each image; {left_out} left out for want of one. The split is our own."
            return title, kept, None, self.captions, [caveat]
        if self.vcr:
            title, folder, captions = "VCR", Path(self.vcr), self.captions or HUB_PREFIX + DEFAULT_VLM
        else:
            demo = make_demo(self.folder / "data")
            title, folder, captions = "Synthetic demo", demo.folder, demo.captions
        train, test = (read_examples(folder / name, self.dataset) for name in ("train.jsonl", "val.jsonl"))
        return title, [train], test, captions, []

    def _check_runs(self, system: str, splits: Splits, features: Features) -> list[dict[str, str]]:
        """Refuse a folder of other data. Give each seed's `meta`, by which `table` averages only true repeats."""
        configs = self.configs[system]
        data = data_digest([splits.train, splits.validation], features, configs[0])
        for repeat, config in enumerate(configs):
            check_saved_run(self._model(system, repeat), config, data, features)
        seen = (
            data,
            data_digest([splits.test], features, configs[0]),
            structs.replace(features.extraction, captioner=None),
        )
        inputs = {"inputs": hashlib.sha256(json.encode(seen)).hexdigest()[:8]}
        return [{name: str(value) for name, value in structs.asdict(each).items()} | inputs for each in configs]

    def _train_all(self, splits: Splits, features: Features) -> dict[str, list[_Trained]]:
        models = self._models
        is_parallel = self.preset.side_by_side and pick_device(self.device).type == "cpu"
        jobs = min(self.jobs or (joblib.cpu_count() if is_parallel else 1), len(models))
        new = [system for system, repeat in models if not (self._model(system, repeat) / LATEST).exists()]
        forecast = self._forecast(new, splits.train, features, jobs) if new else ""
        trained: dict[str, list[_Trained]] = {system: [] for system in self.configs}
        with (
            progress.task(f"Training {counted(len(models), 'model')}{forecast}"),
            progress.task("Models done", len(models)) as advance,
            joblib.parallel_config("loky", inner_max_num_threads=1 if is_parallel else None),
        ):
            work = joblib.Parallel(jobs, return_as="generator", batch_size=1)
            results = work(joblib.delayed(self._train)(*model, splits) for model in models)
            for (system, _), result in zip(models, results, strict=True):
                trained[system].append(result)
                advance(1)
        return trained

    def _forecast(self, new: Sequence[str], items: Sequence[Item], features: Features, jobs: int) -> str:
        """Of the models that are not begun. A disk that is too small is found now."""
        costs = {
            system: estimate(self.configs[system][0], items, features, self.device) for system in dict.fromkeys(new)
        }
        times, kept, while_saving = zip(*(costs[system] for system in new), strict=True)
        seconds = sum(times) / jobs
        size = require_space(self.folder, sum(kept) + sum(sorted(while_saving)[-jobs:]), "the models")
        duration = f"{seconds / 3600:.0f} hours" if seconds > 7200 else counted(math.ceil(seconds / 60), "minute")
        return f", which will take roughly {duration} and {size}"

    def _train(self, system: str, repeat: int, splits: Splits) -> _Trained:
        config, model = self.configs[system][repeat], self._model(system, repeat)
        history = fit(config, splits.train, splits.validation, Features(self._features), model, self.device)
        parts = {"validation": splits.validation, "test": splits.test}
        predictions = {part: self._predict(system, repeat, items) for part, items in parts.items()}
        return _Trained(history.epochs[history.best - 1].score or 0, predictions)

    def _key(self, system: str, repeat: int, items: Sequence[Item]) -> object:
        """All that a model's responses to these items depend on."""
        features = Features(self._features)
        seen = features.extraction, features.digest(items, self.configs[system][repeat])
        return _REVISION, model_digest(self._model(system, repeat)), seen, [item.question for item in items]

    def _respond(self, system: str, repeat: int, items: Sequence[Item], shuffle: bool = False) -> list[Response]:
        model = load_model(self._model(system, repeat), pick_device(self.device))
        rendering, shown = Rendering(natural=self.preset.protocol == "coco"), other_images(items) if shuffle else None
        return respond(model, Features(self._features), items, rendering=rendering, shown=shown)

    def _predict(self, system: str, repeat: int, items: Sequence[Item], shuffle: bool = False) -> list[dict[str, Any]]:
        key = self._key(system, repeat, items), self.preset.protocol, shuffle
        if (records := _PREDICTIONS.get(key)) is None:
            records = [each.to_record(drafts=True) for each in self._respond(system, repeat, items, shuffle)]
            _PREDICTIONS.put(key, records)
        return [{"id": item.id, **record} for item, record in zip(items, records, strict=True)]

    def _validation_table(self, trained: Mapping[str, Sequence[_Trained]]) -> list[PaperTable]:
        """Only if settings are being compared."""
        if not any(":" in system for system in trained):
            return []
        rows, records = [], []
        for system, runs in trained.items():
            metric, scores = self.configs[system][0].val_metric, [each.score for each in runs]
            rows.append([label_of(system), metric, f"{fmean(scores):.3f}", ", ".join(f"{each:.3f}" for each in scores)])
            about = {"table": "validation", "system": system, "field": "mean", "metric": metric}
            records.append(about | {"value": fmean(scores), "runs": len(scores)})
        title = "On the validation questions. Choose among settings by this table, and not by the test scores"
        return [PaperTable(Grid(["", "metric", "mean", "each seed"], rows, title, text_columns=2), records)]

    def _evidence(self, splits: Splits, test_file: Path) -> list[PaperTable]:
        if self.name != "demo" or not (system := self._examined):
            return []
        key = self._key(system, 0, splits.test), fetch_model(LANGUAGE_MODEL).identity
        if (grid := _EVIDENCE.get(key)) is None:
            responses = self._respond(system, 0, splits.test)
            grid = evidence_grid(Demo(test_file.parent), splits.test, responses, self.device)
            _EVIDENCE.put(key, grid)
        return [PaperTable(grid, [])]

    def _caveats(self, features: Features, splits: Splits) -> list[str]:
        if self.name == "demo":
            return ["Drawn scenes and small models: these figures say nothing about VCR."]
        caveats, learnt = [], set(map(image_name, [*splits.train, *splits.validation]))
        if leaked := sum(image_name(item) in learnt for item in splits.test):
            questions = counted(leaked, "test question is", "test questions are")
            caveats.append(f"These scores are too high: {questions} about images of the training file.")
        if 0 < (images := len(features.regions.digests)) < _ENOUGH_TO_LEARN:
            caveats.append(f"{images:,} images are too few to learn from: the figures only show that the steps run.")
        if self.name == "paper" and not self.bottom_up:
            backbone = features.extraction.backbone
            caveats.append(f"Regions are {backbone} over VCR's boxes; the paper used bottom-up features.")
        if self.hub_model:
            caveats.append(f"{self.hub_model} was not trained on this data, and sees each image as a single tile.")
        return caveats


def _dataset_of(sources: Sequence[References]) -> Dataset:
    """A mix of datasets is none of them."""
    return sources[0].dataset if len({each.dataset.name for each in sources}) == 1 else Dataset()


def _most_frequent(splits: Splits) -> list[dict[str, Any]]:
    counts = {name: Counter(text for item in splits.train for text in item.references(name)) for name in FIELDS}
    texts: dict[str, str] = {name: each.most_common(1)[0][0] for name, each in counts.items()}
    return [{"id": item.id, **texts} for item in splits.test]
