"""`model train`.

The order of the questions and the dropout are functions of the seed and the step, so a run that is killed and
started again ends with the same weights as one that was not.
"""

import hashlib
import math
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch
from torch import Tensor

from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.data.references import read_references
from viqar_eval.encoders.device import has_bf16, move
from viqar_eval.errors import InputError, MissingError
from viqar_eval.evaluation.scorer import Scorer
from viqar_eval.files import StrPath
from viqar_eval.model import checkpoint
from viqar_eval.model.base import Model
from viqar_eval.model.config import Config, configure, differences
from viqar_eval.model.generation import respond
from viqar_eval.model.history import Epoch, History
from viqar_eval.model.questions import Question, read_questions
from viqar_eval.model.shelf import exclusively
from viqar_eval.model.store import Features
from viqar_eval.model.team import Team, join_team

_SCALE_SAMPLE = 1024
_OPTIMISER = "adam"


class _Position(checkpoint.Header):
    data: str
    """A digest of the training and validation questions, and of their images and captions."""
    step: int
    losses: list[float]
    """Summed over the epoch so far."""
    epochs: list[Epoch]


def train(
    questions: StrPath,
    features: StrPath,
    output: StrPath,
    *,
    val: StrPath | None = None,
    variant: str = "q+i+c",
    device: str = "auto",
    precision: Literal["auto", "fp32", "bf16"] = "auto",
    save_every: int = 1000,
    **settings: Any,
) -> History:
    """Train a model in the folder `output`, or carry on from where an earlier call stopped.

    Args:
        questions: A VCR file, or records with an `image`, a `question`, an `answer` and a `rationale`.
        features: A folder of `extract_features`.
        output: Gets `model.safetensors` (the best epoch), `training.safetensors`, `history.json` and `curves.png`.
        val: Questions that pick the best epoch; without them it is the last.
        variant: A key of `VARIANTS`.
        device: Under `torchrun`, each process takes a GPU of its own.
        precision: `auto` is mixed bfloat16 on a CUDA GPU that has it, and otherwise float32.
        save_every: Steps between saves, beside the one after each epoch.
        settings: Changes to the fields of `Config`.
    """
    config, stored, folder = configure(variant, **settings), Features(features), Path(output)
    if save_every < 1 or precision not in ("auto", "fp32", "bf16"):
        raise InputError("save_every must be at least 1, and precision auto, fp32 or bf16")
    asked, items = _read_examples(questions, stored, config)
    validation = _Validation(val, stored, config) if val else None
    seen = stored.digest(asked + (validation.questions if validation else []), config)
    data = hashlib.sha256(msgspec.json.encode([items, validation and validation.items, seen])).hexdigest()

    with join_team(device) as team, exclusively(folder) if team.is_leader else nullcontext():
        if min(config.batch_size, len(asked)) < 2 * team.size - 1:
            raise InputError(f"{team.size} processes need a batch of at least {2 * team.size - 1} questions")
        is_mixed = precision == "bf16" or (precision == "auto" and team.device.type == "cuda" and has_bf16(team.device))
        trainer = _Trainer(config, asked, items, stored, data, folder, team, is_mixed)
        trainer.run(validation, save_every)
        return trainer.history


def _read_examples(path: StrPath, features: Features, config: Config) -> tuple[list[Question], list[Item]]:
    questions, references = read_questions(path), read_references(path)
    for field in checkpoint.kind_of(config).fields:
        references.require(field, range(len(references.items)))
    features.require(questions, config)
    return questions, references.items


class _Validation:
    def __init__(self, path: StrPath, features: Features, config: Config) -> None:
        self.questions, self.items = _read_examples(path, features, config)
        self._features, self._fields = features, checkpoint.kind_of(config).fields
        references = [{"id": item.id, **{name: item.references(name) for name in self._fields}} for item in self.items]
        self._scorer = Scorer(references, config.val_metric, resamples=0)
        # A metric that cannot be computed fails here, and not after the first epoch.
        self._score([{"id": item.id, **dict.fromkeys(self._fields, "trial")} for item in self.items[:2]])

    def __call__(self, model: Model, team: Team) -> float:
        responses = respond(model.eval(), self._features, team.share(self.questions))
        return self._score(team.gather([{"id": key, **each.to_record()} for key, each in responses.items()]))

    def _score(self, predictions: list[dict[str, Any]]) -> float:
        run = self._scorer.score(predictions)
        values = []
        for name, score in (pair for field in self._fields for pair in run[field].items()):
            if score.value is None:
                raise (MissingError if run.is_incomplete else InputError)(f"val_metric {name}: {score.reason}")
            values.append(score.value)
        return float(np.mean(values))


class _Trainer:
    def __init__(
        self,
        config: Config,
        questions: Sequence[Question],
        items: Sequence[Item],
        features: Features,
        data: str,
        folder: Path,
        team: Team,
        is_mixed: bool,
    ) -> None:
        self._config, self._questions, self._items, self._features = config, questions, items, features
        self._folder, self._team, self._is_mixed = folder, team, is_mixed
        self._steps_per_epoch = math.ceil(len(questions) / config.batch_size)
        model, self._position, saved = self._resume(data) if self._has_begun() else self._begin(data)
        self._model = move(model, team.device)
        self._synchronised = team.synchronised(self._model)
        self._optimiser = torch.optim.Adam(self._model.parameters(), fused=True)
        for name, parameter in self._model.named_parameters():
            if f"{_OPTIMISER}.step.{name}" in saved:
                parts = ("step", "exp_avg", "exp_avg_sq")
                self._optimiser.state[parameter] = {
                    part: saved[f"{_OPTIMISER}.{part}.{name}"].to(team.device) for part in parts
                }

    @property
    def history(self) -> History:
        return History(self._position.epochs, self._config.val_metric)

    def run(self, validation: _Validation | None, save_every: int) -> None:
        position, names = self._position, self._model.loss_names
        if not position.step:  # From now on the folder is this run's, and is known to take files of this size.
            self._save(with_curves=False)
        while (epoch := len(position.epochs)) < self._config.epochs:
            done = position.step - epoch * self._steps_per_epoch
            with progress.task(self._describe(), self._steps_per_epoch) as advance:
                advance(done)
                for rows in self._batches(epoch)[done:]:
                    self._note(self._step(rows, epoch))
                    if position.step % save_every == 0:
                        self._save(with_curves=True)
                    advance(1)
            losses = {name: total / len(self._items) for name, total in zip(names, position.losses, strict=True)}
            position.epochs.append(Epoch(losses, validation(self._model, self._team) if validation else None))
            position.losses = [0.0] * len(names)
            if self._team.is_leader and self.history.best == epoch + 1:
                checkpoint.save_model(self._model, self._folder / checkpoint.BEST)
            self._save(with_curves=epoch + 1 == self._config.epochs)

    def _has_begun(self) -> bool:
        if (self._folder / checkpoint.BEST).exists() and not (self._folder / checkpoint.LATEST).exists():
            raise InputError(f"{self._folder} holds a model without {checkpoint.LATEST} to resume; use a new folder")
        return (self._folder / checkpoint.LATEST).exists()

    def _begin(self, data: str) -> tuple[Model, _Position, dict[str, Tensor]]:
        config = self._config
        torch.manual_seed(config.seed)
        model = checkpoint.kind_of(config).for_data(config, self._features, self._items)
        sample = [self._questions[row] for row in torch.randperm(len(self._questions))[:_SCALE_SAMPLE].tolist()]
        model.fit_scales(self._features.batch(sample, config).inputs)
        return model, _Position(1, model.card, data, step=0, losses=[0.0] * len(model.loss_names), epochs=[]), {}

    def _resume(self, data: str) -> tuple[Model, _Position, dict[str, Tensor]]:
        path = self._folder / checkpoint.LATEST
        position = checkpoint.read_header(path, _Position)
        if changed := differences(position.card.config, self._config, ignoring=("epochs",)):
            raise InputError(f"{self._folder} holds a run with {changed}; repeat its settings, or use a new folder")
        if position.data != data:
            raise InputError(
                f"{self._folder} holds a run on other training or validation questions, images or captions; "
                "use a new folder"
            )
        if (done := len(position.epochs)) > self._config.epochs:
            raise InputError(f"{self._folder} holds a run of {done} epochs; for fewer, use a new folder")
        saved = checkpoint.read_tensors(path)
        model = checkpoint.rebuild(position.card, saved, path)
        if model.check_fit(self._features):
            raise InputError(f"{self._folder} holds a run on other features; use a new folder")
        return model, position, saved

    def _batches(self, epoch: int) -> list[list[int]]:
        """Of nearly one size, so that the last is never too small to share."""
        order = np.random.default_rng([self._config.seed, epoch]).permutation(len(self._questions))
        return [rows.tolist() for rows in np.array_split(order, self._steps_per_epoch)]

    def _step(self, rows: list[int], epoch: int) -> Tensor:
        config, team, ours = self._config, self._team, self._team.share(rows)
        torch.manual_seed(int(np.random.default_rng([config.seed, self._position.step, team.rank]).integers(2**63)))
        batch = self._features.batch([self._questions[row] for row in ours], config)
        with torch.autocast(team.device.type, torch.bfloat16, enabled=self._is_mixed):
            losses: Tensor = self._synchronised.train()(batch, [self._items[row] for row in ours], epoch)
        (losses.sum() * team.size / len(rows)).backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), config.clip, foreach=team.device.type != "mps")
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * config.decay**epoch
        self._optimiser.step()
        self._optimiser.zero_grad()
        return team.total(losses.detach())

    def _note(self, losses: Tensor) -> None:
        position = self._position
        position.step += 1
        position.losses = [total + loss for total, loss in zip(position.losses, losses.tolist(), strict=True)]
        if not math.isfinite(sum(position.losses)):
            raise InputError(f"the loss is not a number at step {position.step:,}; try a lower learning_rate")

    def _save(self, with_curves: bool) -> None:
        if not self._team.is_leader:
            return
        if self._position.epochs:
            self.history.save(self._folder / "history.json")
            if with_curves:
                self.history.draw(self._folder / "curves.png")
        moments = {
            f"{_OPTIMISER}.{part}.{name}": tensor
            for name, parameter in self._model.named_parameters()
            for part, tensor in self._optimiser.state[parameter].items()
        }
        checkpoint.write(self._folder / checkpoint.LATEST, self._position, self._model.state_dict() | moments)

    def _describe(self) -> str:
        records = self.history.to_records()
        last = records[-1] if records else {}
        shown = [f"{key} {last[key]:.3f}" for key in ("loss", self._config.val_metric) if last.get(key) is not None]
        return ", ".join([f"Epoch {len(records) + 1} of {self._config.epochs}", *shown])
