"""`model train`: what a run learns from, and whether it begins, resumes or is refused."""

import hashlib
import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal, NamedTuple, Unpack

import msgspec
import numpy as np
import torch

from viqar_eval.data.records import Field, Item
from viqar_eval.data.references import References, read_references
from viqar_eval.encoders.device import has_bf16, move, pick_device, within_memory
from viqar_eval.errors import InputError, MissingError
from viqar_eval.evaluation.scorer import Scorer
from viqar_eval.files import WORKING_FILE, StrPath, check_outputs
from viqar_eval.model import checkpoint
from viqar_eval.model.config import Config, ConfigChanges, configure, differences
from viqar_eval.model.features.array_files import exclusively
from viqar_eval.model.features.folder import Features
from viqar_eval.model.generation import respond
from viqar_eval.model.network.base import ReferenceModel
from viqar_eval.model.network.batches import read_batch
from viqar_eval.model.training.distributed import ProcessGroup, process_group
from viqar_eval.model.training.history import History
from viqar_eval.model.training.loop import OUTPUTS, Position, Start, Trainer

_INITIAL_SAMPLE = 1024
_TIMED_STEPS = 3
_STATE_COPIES = 3
"""Of the weights, in the training state: the latest, and Adam's two moments."""
_OUT_OF_MEMORY = "out of memory: free some, or set a smaller batch_size or hidden"


class Cost(NamedTuple):
    seconds: float
    kept: int
    """The bytes of the best weights and of the training state."""
    while_saving: int
    """So many more, since a new state is written before the old one goes."""


def train(
    questions: StrPath,
    features: StrPath,
    output: StrPath,
    *,
    val: StrPath | None = None,
    dataset: str | None = None,
    variant: str = "q+i+c",
    device: str = "auto",
    precision: Literal["auto", "fp32", "bf16"] = "auto",
    save_every: int | None = None,
    **settings: Unpack[ConfigChanges],
) -> History:
    """Train a model in the folder `output`, or carry on from where an earlier call stopped.

    Args:
        questions: A file of a known dataset, or records with an `image`, a `question`, an `answer` and a `rationale`.
        features: A folder of `extract_features`.
        output: Gets `model.safetensors` (the best epoch), `training.safetensors`, `history.json` and `curves.png`.
        val: Questions that pick the best epoch; without them it is the last.
        dataset: The name of their dataset, if it is not to be recognised.
        variant: A key of `VARIANTS`.
        device: Under `torchrun`, each process takes a GPU of its own.
        precision: `auto` is mixed bfloat16 on a CUDA GPU that has it, and otherwise float32.
        save_every: Steps between saves, beside the one after each epoch. By default 20 minutes lie between them.
        settings: Changes to the fields of `Config`.
    """
    config, stored, folder = configure(variant, **settings), Features(features), Path(output)
    if (save_every is not None and save_every < 1) or precision not in ("auto", "fp32", "bf16"):
        raise InputError("save_every must be at least 1, and precision auto, fp32 or bf16")
    check_outputs([(folder / name, WORKING_FILE) for name in OUTPUTS], [questions, val])
    items = _read_examples(questions, dataset, config)
    held_out = _read_examples(val, dataset, config) if val else []
    return fit(config, items, held_out, stored, folder, device, precision, save_every)


def fit(
    config: Config,
    items: Sequence[Item],
    held_out: Sequence[Item],
    stored: Features,
    folder: Path,
    device: str,
    precision: Literal["auto", "fp32", "bf16"] = "auto",
    save_every: int | None = None,
) -> History:
    """`train`, for items that have been read."""
    stored.require([*items, *held_out], config)
    with process_group(device) as group, ExitStack() as stack:
        validation = _Validation(held_out, stored, config, group) if held_out else None
        data = data_digest([items, held_out], stored, config)
        if group.is_leader:
            stack.enter_context(exclusively(folder))
        if min(config.batch_size, len(items)) < 2 * group.size - 1:
            raise InputError(f"{group.size} processes need a batch of at least {2 * group.size - 1} questions")
        position = check_saved_run(folder, config, data, stored)
        if position and position.epochs and group.is_leader and not (folder / checkpoint.BEST).exists():
            checkpoint.save_model(_resume(folder, position).model, folder / checkpoint.BEST)
        if position and len(position.epochs) == config.epochs:
            return History(position.epochs, config.val_metric)
        with within_memory(_OUT_OF_MEMORY):
            start = _resume(folder, position) if position else _begin(config, items, stored, data)
            trainer = Trainer(config, items, stored, start, folder, group, _is_mixed(precision, group.device))
            trainer.run(validation, save_every)
        return trainer.history


def estimate(config: Config, items: Sequence[Item], stored: Features, device: str) -> Cost:
    """Roughly what `fit` will take, by timing a few steps."""
    stored.require(items, config)
    chosen, rows = pick_device(device), items[: config.batch_size]
    with within_memory(_OUT_OF_MEMORY):
        model = move(checkpoint.kind_of(config).for_data(config, stored, items), chosen)
        optimiser, times = torch.optim.Adam(model.parameters(), fused=True), []
        for _ in range(_TIMED_STEPS):
            start = time.perf_counter()
            with torch.autocast(chosen.type, torch.bfloat16, enabled=_is_mixed("auto", chosen)):
                loss = model(read_batch(stored, rows, config), rows, config.epochs).sum()
            loss.backward()
            optimiser.step()
            loss.item()  # A GPU finishes its work here.
            times.append(time.perf_counter() - start)
    steps = config.epochs * math.ceil(len(items) / config.batch_size)
    weights = sum(each.nbytes for each in model.parameters())
    return Cost(steps * min(times), (1 + _STATE_COPIES) * weights, _STATE_COPIES * weights)


def require_examples(references: References, fields: Sequence[Field]) -> None:
    for index, item in enumerate(references.items):
        if lacking := [name for name in ("question", *fields) if not getattr(item, name)]:
            references.places.fail(index, f"id {item.id} has no {lacking[0]} that is not empty")


def _read_examples(path: StrPath, dataset: str | None, config: Config) -> list[Item]:
    references = read_references(path, dataset=dataset)
    require_examples(references, checkpoint.kind_of(config).fields)
    return references.items


def _is_mixed(precision: str, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and device.type == "cuda" and has_bf16(device))


def data_digest(parts: Sequence[Sequence[Item]], features: Features, config: Config) -> str:
    """Of what a model learns from or is judged on, and of nothing else in the files."""

    def digest(items: Sequence[Item]) -> str:
        texts = [(item.question, item.answer, item.rationale) for item in items]
        return hashlib.sha256(msgspec.json.encode([texts, features.digest(items, config)])).hexdigest()

    return "".join(digest(items) for items in parts if items)


def check_saved_run(folder: Path, config: Config, data: str, features: Features) -> Position | None:
    """How far this run has got. A folder that holds another run is refused."""
    if position := check_saved_settings(folder, config):
        if position.data != data:
            raise InputError(
                f"{folder} holds a run on other training or validation questions, images or captions; use a new folder"
            )
        if position.card.check_fit(features):
            raise InputError(f"{folder} holds a run on other features; use a new folder")
    return position


def check_saved_settings(folder: Path, config: Config) -> Position | None:
    """The part of `check_saved_run` that needs no features."""
    if not (folder / checkpoint.LATEST).exists():
        if (folder / checkpoint.BEST).exists():
            raise InputError(f"{folder} holds a model without {checkpoint.LATEST} to resume; use a new folder")
        return None
    position = checkpoint.read_header(folder / checkpoint.LATEST, Position)
    if not position.step:  # It stopped before learning anything, perhaps for want of other settings.
        return None
    if changed := differences(position.card.config, config, ignoring=("epochs",)):
        raise InputError(f"{folder} holds a run with {changed}; repeat its settings, or use a new folder")
    if (done := len(position.epochs)) > config.epochs:
        raise InputError(f"{folder} holds a run of {done} epochs; for fewer, use a new folder")
    if done and not (folder / checkpoint.BEST).exists():
        best = History(position.epochs, config.val_metric).best
        if best < done or any(position.losses):  # Otherwise the state still has those weights.
            raise InputError(f"{folder} has lost {checkpoint.BEST}, of epoch {best}; put it back, or use a new folder")
    return position


def _begin(config: Config, items: Sequence[Item], features: Features, data: str) -> Start:
    torch.manual_seed(config.seed)
    model = checkpoint.kind_of(config).for_data(config, features, items)
    sample = [items[row] for row in torch.randperm(len(items))[:_INITIAL_SAMPLE].tolist()]
    model.initialise(read_batch(features, sample, config).inputs, sample)
    return Start(model, Position(1, model.card, data, step=0, losses=[0.0] * len(model.loss_names), epochs=[]), {})


def _resume(folder: Path, position: Position) -> Start:
    saved = checkpoint.read_tensors(path := folder / checkpoint.LATEST)
    return Start(checkpoint.rebuild(position.card, saved, path), position, saved)


class _Validation:
    def __init__(self, items: Sequence[Item], features: Features, config: Config, group: ProcessGroup) -> None:
        # The items of several files may share ids.
        self.items = [msgspec.structs.replace(item, id=str(row)) for row, item in enumerate(items)]
        self._features, self._fields = features, checkpoint.kind_of(config).fields
        references = [{"id": item.id, **{name: item.references(name) for name in self._fields}} for item in self.items]
        self._scorer = Scorer(references, config.val_metric, resamples=0, device=str(group.device))
        # A metric that cannot be computed fails here, and not after the first epoch.
        self._score([{"id": item.id, **dict.fromkeys(self._fields, "trial")} for item in self.items[:2]])

    def __call__(self, model: ReferenceModel, group: ProcessGroup) -> float:
        ours = group.share(self.items)
        responses = zip(ours, respond(model.eval(), self._features, ours), strict=True)
        return self._score(group.gather([{"id": item.id, **each.to_record()} for item, each in responses]))

    def _score(self, predictions: list[dict[str, Any]]) -> float:
        run = self._scorer.score(predictions)
        values = []
        for name, score in (pair for field in self._fields for pair in run[field].items()):
            if score.value is None:
                raise (MissingError if run.is_incomplete else InputError)(f"val_metric {name}: {score.reason}")
            values.append(score.value)
        return float(np.mean(values))
