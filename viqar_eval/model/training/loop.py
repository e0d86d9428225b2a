"""The training loop.

The order of the questions and the dropout are functions of the seed and the step, so a run that is killed and
started again ends with the same weights as one that was not.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.encoders.device import move
from viqar_eval.errors import InputError
from viqar_eval.model import checkpoint
from viqar_eval.model.config import Config
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.base import ReferenceModel
from viqar_eval.model.network.batches import FeatureBatch, read_batch
from viqar_eval.model.training.distributed import ProcessGroup
from viqar_eval.model.training.history import Epoch, History

_SECONDS_BETWEEN_SAVES = 20 * 60
_OPTIMISER = "adam"
_HISTORY, _CURVES = "history.json", "curves.png"
OUTPUTS = checkpoint.BEST, checkpoint.LATEST, _HISTORY, _CURVES


class Position(checkpoint.Header):
    data: str
    """A digest of the training and validation questions, and of their images and captions."""
    step: int
    losses: list[float]
    """Summed over the epoch so far."""
    epochs: list[Epoch]


class Start(NamedTuple):
    model: ReferenceModel
    position: Position
    saved: dict[str, Tensor]
    """Holds the optimiser's state, if it has one yet."""


class Trainer:
    def __init__(
        self,
        config: Config,
        items: Sequence[Item],
        features: Features,
        start: Start,
        folder: Path,
        group: ProcessGroup,
        is_mixed: bool,
    ) -> None:
        self._config, self._items, self._features = config, items, features
        self._folder, self._group, self._is_mixed = folder, group, is_mixed
        self._saved_at = time.monotonic()
        self._steps_per_epoch = math.ceil(len(items) / config.batch_size)
        model, self._position, saved = start
        self._model = move(model, group.device)
        self._synchronised = group.synchronised(self._model)
        self._optimiser = torch.optim.Adam(self._model.parameters(), fused=True)
        for name, parameter in self._model.named_parameters():
            if f"{_OPTIMISER}.step.{name}" in saved:
                parts = ("step", "exp_avg", "exp_avg_sq")
                self._optimiser.state[parameter] = {
                    part: saved.pop(f"{_OPTIMISER}.{part}.{name}").to(group.device) for part in parts
                }

    @property
    def history(self) -> History:
        return History(self._position.epochs, self._config.val_metric)

    def run(self, validate: Callable[[ReferenceModel, ProcessGroup], float] | None, save_every: int | None) -> None:
        position, names = self._position, self._model.loss_names
        if not position.step:  # A disk that cannot take the weights is found now.
            self._save(with_curves=False)
        while (epoch := len(position.epochs)) < self._config.epochs:
            done = position.step - epoch * self._steps_per_epoch
            with progress.task(self._describe(), self._steps_per_epoch) as advance:
                advance(done)
                batches = self._batches(epoch)[done:]
                prefetched = _one_ahead(self._read, batches)
                for rows in batches:
                    with self._saving_if_interrupted():
                        step_losses = self._backpropagate(rows, next(prefetched), epoch)
                    self._update(step_losses, epoch)
                    is_late = time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES
                    if position.step % save_every == 0 if save_every else is_late:
                        self._save(with_curves=True)
                    advance(1)
            losses = {name: total / len(self._items) for name, total in zip(names, position.losses, strict=True)}
            with self._saving_if_interrupted():
                score = validate(self._model, self._group) if validate else None
            position.epochs.append(Epoch(losses, score))
            position.losses = [0.0] * len(names)
            if self._group.is_leader and self.history.best == epoch + 1:
                checkpoint.save_model(self._model, self._folder / checkpoint.BEST)
            self._save(with_curves=epoch + 1 == self._config.epochs)

    def _batches(self, epoch: int) -> list[list[int]]:
        """Of nearly one size, so that the last is never too small to share."""
        order = np.random.default_rng([self._config.seed, epoch]).permutation(len(self._items))
        return [rows.tolist() for rows in np.array_split(order, self._steps_per_epoch)]

    def _read(self, rows: list[int]) -> FeatureBatch:
        return read_batch(self._features, [self._items[row] for row in self._group.share(rows)], self._config)

    def _backpropagate(self, rows: list[int], batch: FeatureBatch, epoch: int) -> list[float]:
        config, group, ours = self._config, self._group, self._group.share(rows)
        torch.manual_seed(int(np.random.default_rng([config.seed, self._position.step, group.rank]).integers(2**63)))
        with torch.autocast(group.device.type, torch.bfloat16, enabled=self._is_mixed):
            losses: Tensor = self._synchronised.train()(batch, [self._items[row] for row in ours], epoch)
        ((losses * self._model.loss_weights).sum() * group.size / len(rows)).backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), config.clip, foreach=group.device.type != "mps")
        return group.total(losses.detach()).tolist()

    def _update(self, losses: list[float], epoch: int) -> None:
        config, position = self._config, self._position
        if not math.isfinite(sum(losses)):
            raise InputError(f"the loss is not a number at step {position.step + 1:,}; try a lower learning_rate")
        self._optimiser.param_groups[0]["lr"] = config.learning_rate * config.decay**epoch
        self._optimiser.step()
        self._optimiser.zero_grad()
        position.step += 1
        position.losses = [total + loss for total, loss in zip(position.losses, losses, strict=True)]

    @contextmanager
    def _saving_if_interrupted(self) -> Iterator[None]:
        """For work that changes neither the weights nor the position, which may therefore be saved at any moment."""
        try:
            yield
        except KeyboardInterrupt:
            with progress.task(f"Saving step {self._position.step:,}"):
                self._save(with_curves=False)
            raise

    def _save(self, with_curves: bool) -> None:
        if not self._group.is_leader:
            return
        if self._position.epochs:
            self.history.save(self._folder / _HISTORY)
            if with_curves:
                self.history.draw(self._folder / _CURVES)
        moments = {
            f"{_OPTIMISER}.{part}.{name}": tensor
            for name, parameter in self._model.named_parameters()
            for part, tensor in self._optimiser.state[parameter].items()
        }
        checkpoint.write(self._folder / checkpoint.LATEST, self._position, self._model.state_dict() | moments)
        self._saved_at = time.monotonic()

    def _describe(self) -> str:
        records = self.history.to_records()
        last = records[-1] if records else {}
        shown = [f"{key} {last[key]:.3f}" for key in ("loss", self._config.val_metric) if last.get(key) is not None]
        return ", ".join([f"Epoch {len(records) + 1} of {self._config.epochs}", *shown])


def _one_ahead(read: Callable[[list[int]], FeatureBatch], batches: list[list[int]]) -> Iterator[FeatureBatch]:
    """A thread reads the next batch from the disk while the device works on this one."""
    with ThreadPoolExecutor(1) as pool:
        pending = [pool.submit(read, rows) for rows in batches[:1]]
        for following in range(1, len(batches) + 1):
            pending += [pool.submit(read, rows) for rows in batches[following : following + 1]]
            yield pending.pop(0).result()
