"""From questions to every system's predictions file. What is finished is not done again."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from viqar_eval import progress
from viqar_eval.encoders.device import pick_device
from viqar_eval.errors import counted
from viqar_eval.files import write_text
from viqar_eval.model.checkpoint import best_path
from viqar_eval.model.config import configure
from viqar_eval.model.features.folder import Features
from viqar_eval.model.generation import generate
from viqar_eval.model.questions import read_questions
from viqar_eval.model.training.setup import train
from viqar_eval.reproduce.measuring import digest
from viqar_eval.reproduce.presets import FULL_MODEL, MOST_FREQUENT, SHUFFLED, Preset
from viqar_eval.reproduce.splits import Splits, write_most_frequent


@dataclass(frozen=True)
class Workshop:
    """A folder, and how its models are made."""

    folder: Path
    preset: Preset
    splits: Splits
    settings: Mapping[str, Any]
    device: str

    @property
    def features(self) -> Path:
        return self.folder / "features"

    def model(self, variant: str) -> Path:
        return self.folder / "models" / variant

    def predictions(self, system: str) -> Path:
        return self.folder / "predictions" / f"{system}.jsonl"

    def predict_all(self, jobs: int | None) -> dict[str, Path]:
        preset = self.preset
        is_parallel = preset.side_by_side and pick_device(self.device).type == "cpu"
        jobs = min(jobs or (joblib.cpu_count() if is_parallel else 1), len(preset.variants))
        description = f"Training {counted(len(preset.variants), 'model')}"
        with (
            progress.task(description),
            progress.task("Models done", len(preset.variants)) as advance,
            joblib.parallel_config("loky", inner_max_num_threads=1 if is_parallel else None),
        ):
            work = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            for _ in work(map(joblib.delayed(self._train_and_predict), preset.variants)):
                advance(1)
        if SHUFFLED in preset.controls:
            self._predict(FULL_MODEL, SHUFFLED)
        if MOST_FREQUENT in preset.controls:
            write_most_frequent(self.splits, self.predictions(MOST_FREQUENT))
        return {system: self.predictions(system) for system in (*preset.variants, *preset.controls)}

    def _train_and_predict(self, variant: str) -> None:
        options = {"val": self.splits.dev, "variant": variant, "device": self.device, **self.settings}
        train(self.splits.train, self.features, self.model(variant), **options)
        self._predict(variant, variant)

    def _predict(self, variant: str, system: str) -> None:
        """A receipt beside the predictions says what they were made from."""
        model, output, test = best_path(self.model(variant)), self.predictions(system), self.splits.test
        seen = Features(self.features).digest(read_questions(test), configure(variant, **self.settings))
        sources, receipt = digest(model, test, seen, self.preset.protocol), output.with_name(f".{system}.receipt")
        if not (output.exists() and receipt.exists() and receipt.read_text() == digest(sources, output)):
            options: dict[str, Any] = {"protocol": self.preset.protocol, "device": self.device}
            generate(test, model, self.features, output, shuffle_images=system == SHUFFLED, **options)
            write_text(receipt, digest(sources, output))
