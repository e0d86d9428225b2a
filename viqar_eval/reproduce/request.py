"""Each preset's data, and the systems that are trained on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval import progress
from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.errors import InputError
from viqar_eval.evaluation.options import Plan
from viqar_eval.files import StrPath, atomic_write
from viqar_eval.metrics.registry import resolve_metrics
from viqar_eval.model.checkpoint import best_path
from viqar_eval.model.config import configure
from viqar_eval.model.features.extraction import extract_features
from viqar_eval.model.generation import generate
from viqar_eval.model.questions import image_folder
from viqar_eval.model.vlm import DEFAULT_VLM
from viqar_eval.report.grid import Grid
from viqar_eval.reproduce.demo import Demo, make_demo
from viqar_eval.reproduce.measuring import Systems, digest
from viqar_eval.reproduce.models import Workshop
from viqar_eval.reproduce.presets import FULL_MODEL, PRESETS
from viqar_eval.reproduce.splits import split_by_image

_SET_BY_VARIANT = ("wiring", "refinements", "image", "caption")
_ENOUGH_TO_LEARN = 10_000
"""Real images; VCR has eight times as many."""


@dataclass(frozen=True)
class Request:
    """The arguments of `reproduce_tables` that concern training."""

    preset: str
    folder: Path
    vcr: StrPath | None
    items: StrPath | None
    bottom_up: StrPath | None
    captions: StrPath | None
    hub_model: str | None
    settings: Mapping[str, Any]
    jobs: int | None
    device: str

    def run(self) -> Systems:
        preset = PRESETS[self.preset]
        settings = {**preset.settings, **self.settings}
        self._check(settings)
        dataset, source, test, captions = self._data()
        splits = split_by_image(source, test, preset.held_out, self.folder / "splits")
        workshop, images = Workshop(self.folder, preset, splits, settings, self.device), image_folder(source)
        with progress.task("Making features"):
            features = extract_features(
                splits,
                workshop.features,
                images=images,
                bottom_up=self.bottom_up,
                captions=captions,
                device=self.device,
                **({} if self.bottom_up else preset.extraction),
            )
        predictions = workshop.predict_all(self.jobs)
        if self.hub_model:
            name = self.hub_model.removeprefix(HUB_PREFIX)
            path = predictions[Path(name).name] = workshop.predictions("hub")
            generate(
                splits.test, HUB_PREFIX + name, output=path, images=images, protocol=preset.protocol, device=self.device
            )

        caveats = self._caveats(len(features.regions.digests), features.extraction.backbone)
        grids = [self._evidence(Demo(source.parent), workshop)] if self.preset == "demo" else []
        return Systems(predictions, splits.test, dataset, list(filter(None, (source, test))), caveats, grids)

    def _check(self, settings: Mapping[str, Any]) -> None:
        needed, allowed = {
            "demo": ("", ()),
            "small": ("items", ("items", "bottom_up")),
            "paper": ("vcr", ("vcr", "bottom_up", "captions")),
        }[self.preset]
        for name in ("vcr", "items", "bottom_up", "captions"):
            if getattr(self, name) and name not in allowed:
                raise InputError(f"--{name.replace('_', '-')} does not go with --preset {self.preset}")
        if needed and not getattr(self, needed):
            raise InputError(f"--preset {self.preset} needs --{needed}")
        if self.jobs is not None and self.jobs < 1:
            raise InputError("jobs must be at least 1")
        if fixed := [name for name in _SET_BY_VARIANT if name in self.settings]:
            raise InputError(f"{' and '.join(fixed)} cannot be set here: the tables' columns differ in that")
        for variant in PRESETS[self.preset].variants:
            resolve_metrics(configure(variant, **settings).val_metric, Plan.of({}).settings)
        if self.hub_model:
            fetch_model(self.hub_model.removeprefix(HUB_PREFIX))

    def _data(self) -> tuple[str, Path, Path | None, StrPath | None]:
        """The dataset's name, its training file, its test file if it has one, and its captions."""
        if self.vcr:
            captions = self.captions or HUB_PREFIX + DEFAULT_VLM
            return "VCR", Path(self.vcr, "train.jsonl"), Path(self.vcr, "val.jsonl"), captions
        if self.items:
            return Path(self.items).name, Path(self.items), None, None
        demo = make_demo(self.folder / "data")
        return "Synthetic demo", demo.train, demo.val, demo.captions

    def _caveats(self, images: int, backbone: str) -> list[str]:
        if self.preset == "demo":
            return ["Drawn scenes and small models: these figures say nothing about VCR."]
        caveats = []
        if images < _ENOUGH_TO_LEARN:
            caveats.append(f"{images:,} images are too few to learn from: the figures only show that the steps run.")
        if self.preset == "paper" and not self.bottom_up:
            caveats.append(f"Regions are {backbone} over VCR's boxes; the paper used bottom-up features.")
        if self.hub_model:
            caveats.append(f"{self.hub_model} was not trained on this data, and sees each image as a single tile.")
        return caveats

    def _evidence(self, demo: Demo, workshop: Workshop) -> Grid:
        from viqar_eval.reproduce.evidence import evidence_grid

        model = best_path(workshop.model(FULL_MODEL))
        path = self.folder / "runs" / f"evidence-{digest(model)}.json"
        if not path.exists():
            responses = generate(demo.val, model, workshop.features, device=self.device).responses
            grid = evidence_grid(demo, responses, self.device)
            with atomic_write(path) as stream:
                stream.write(msgspec.json.encode(grid))
        return msgspec.json.decode(path.read_bytes(), type=Grid)
