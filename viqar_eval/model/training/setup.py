"""`model train`: what a run learns from, and whether it begins, resumes or is refused."""

import hashlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import torch

from viqar_eval.data.records import Item
from viqar_eval.data.references import read_references
from viqar_eval.encoders.device import has_bf16, within_memory
from viqar_eval.errors import InputError, MissingError
from viqar_eval.evaluation.scorer import Scorer
from viqar_eval.files import WORKING_FILE, StrPath, check_outputs
from viqar_eval.model import checkpoint
from viqar_eval.model.config import Config, configure, differences
from viqar_eval.model.features.array_files import exclusively
from viqar_eval.model.features.folder import Features
from viqar_eval.model.generation import respond
from viqar_eval.model.network.base import ReferenceModel
from viqar_eval.model.network.batches import read_batch
from viqar_eval.model.questions import Question, read_questions
from viqar_eval.model.training.distributed import ProcessGroup, process_group
from viqar_eval.model.training.history import History
from viqar_eval.model.training.loop import OUTPUTS, Position, Start, Trainer

_SCALE_SAMPLE = 1024


def train(
    questions: StrPath,
    features: StrPath,
    output: StrPath,
    *,
    val: StrPath | None = None,
    variant: str = "q+i+c",
    device: str = "auto",
    precision: Literal["auto", "fp32", "bf16"] = "auto",
    save_every: int | None = None,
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
        save_every: Steps between saves, beside the one after each epoch. By default 20 minutes lie between them.
        settings: Changes to the fields of `Config`.
    """
    config, stored, folder = configure(variant, **settings), Features(features), Path(output)
    if (save_every is not None and save_every < 1) or precision not in ("auto", "fp32", "bf16"):
        raise InputError("save_every must be at least 1, and precision auto, fp32 or bf16")
    check_outputs([(folder / name, WORKING_FILE) for name in OUTPUTS], [questions, val])
    asked, items = _read_examples(questions, stored, config)

    with process_group(device) as group, ExitStack() as stack:
        validation = _Validation(val, stored, config, group) if val else None
        data = _digest(asked, items, stored, config)
        data += _digest(validation.questions, validation.items, stored, config) if validation else ""
        if group.is_leader:
            stack.enter_context(exclusively(folder))
        if min(config.batch_size, len(asked)) < 2 * group.size - 1:
            raise InputError(f"{group.size} processes need a batch of at least {2 * group.size - 1} questions")
        position = _saved_position(folder, config, data, stored)
        if position and len(position.epochs) == config.epochs:
            return History(position.epochs, config.val_metric)
        is_mixed = precision == "bf16" or (
            precision == "auto" and group.device.type == "cuda" and has_bf16(group.device)
        )
        with within_memory("out of memory: free some, or set a smaller batch_size or hidden"):
            start = _resume(folder, position) if position else _begin(config, asked, items, stored, data)
            trainer = Trainer(config, asked, items, stored, start, folder, group, is_mixed)
            trainer.run(validation, save_every)
        return trainer.history


def _read_examples(path: StrPath, features: Features, config: Config) -> tuple[list[Question], list[Item]]:
    questions, references = read_questions(path), read_references(path)
    for field in checkpoint.kind_of(config).fields:
        references.require(field, range(len(references.items)))
    features.require(questions, config)
    return questions, references.items


def _digest(questions: list[Question], items: list[Item], features: Features, config: Config) -> str:
    """Of what a model learns from or is judged on, and of nothing else in the file."""
    texts = [(question.text, item.answer, item.rationale) for question, item in zip(questions, items, strict=True)]
    return hashlib.sha256(msgspec.json.encode([texts, features.digest(questions, config)])).hexdigest()


def _saved_position(folder: Path, config: Config, data: str, features: Features) -> Position | None:
    """How far this run has got. A folder that holds another run is refused."""
    if not (folder / checkpoint.LATEST).exists():
        if (folder / checkpoint.BEST).exists():
            raise InputError(f"{folder} holds a model without {checkpoint.LATEST} to resume; use a new folder")
        return None
    position = checkpoint.read_header(folder / checkpoint.LATEST, Position)
    if not position.step:  # It stopped before learning anything, perhaps for want of other settings.
        return None
    if changed := differences(position.card.config, config, ignoring=("epochs",)):
        raise InputError(f"{folder} holds a run with {changed}; repeat its settings, or use a new folder")
    if position.data != data:
        raise InputError(
            f"{folder} holds a run on other training or validation questions, images or captions; use a new folder"
        )
    if (done := len(position.epochs)) > config.epochs:
        raise InputError(f"{folder} holds a run of {done} epochs; for fewer, use a new folder")
    if position.card.check_fit(features):
        raise InputError(f"{folder} holds a run on other features; use a new folder")
    return position


def _begin(config: Config, questions: list[Question], items: list[Item], features: Features, data: str) -> Start:
    torch.manual_seed(config.seed)
    model = checkpoint.kind_of(config).for_data(config, features, items)
    sample = [questions[row] for row in torch.randperm(len(questions))[:_SCALE_SAMPLE].tolist()]
    model.fit_scales(read_batch(features, sample, config).inputs)
    return Start(model, Position(1, model.card, data, step=0, losses=[0.0] * len(model.loss_names), epochs=[]), {})


def _resume(folder: Path, position: Position) -> Start:
    saved = checkpoint.read_tensors(path := folder / checkpoint.LATEST)
    return Start(checkpoint.rebuild(position.card, saved, path), position, saved)


class _Validation:
    def __init__(self, path: StrPath, features: Features, config: Config, group: ProcessGroup) -> None:
        self.questions, self.items = _read_examples(path, features, config)
        self._features, self._fields = features, checkpoint.kind_of(config).fields
        references = [{"id": item.id, **{name: item.references(name) for name in self._fields}} for item in self.items]
        self._scorer = Scorer(references, config.val_metric, resamples=0, device=str(group.device))
        # A metric that cannot be computed fails here, and not after the first epoch.
        self._score([{"id": item.id, **dict.fromkeys(self._fields, "trial")} for item in self.items[:2]])

    def __call__(self, model: ReferenceModel, group: ProcessGroup) -> float:
        responses = respond(model.eval(), self._features, group.share(self.questions))
        return self._score(group.gather([{"id": key, **each.to_record()} for key, each in responses.items()]))

    def _score(self, predictions: list[dict[str, Any]]) -> float:
        run = self._scorer.score(predictions)
        values = []
        for name, score in (pair for field in self._fields for pair in run[field].items()):
            if score.value is None:
                raise (MissingError if run.is_incomplete else InputError)(f"val_metric {name}: {score.reason}")
            values.append(score.value)
        return float(np.mean(values))
