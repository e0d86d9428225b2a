"""Training, development and test questions, with no image in two of them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from viqar_eval.data.records import FIELDS
from viqar_eval.data.references import read_references
from viqar_eval.data.tables import read_table
from viqar_eval.errors import InputError
from viqar_eval.files import WORKING_FILE, atomic_write, check_outputs
from viqar_eval.model.questions import read_questions


class Splits(NamedTuple):
    train: Path
    dev: Path
    """Picks each model's best epoch."""
    test: Path


def split_by_image(source: Path, test: Path | None, share: float, folder: Path) -> Splits:
    """Hold out `share` of the images for development, and as many again for testing unless `test` is given."""
    splits = Splits(folder / "train.jsonl", folder / "dev.jsonl", test or folder / "test.jsonl")
    check_outputs([(path, WORKING_FILE) for path in splits[: 2 if test else 3]], [source, test])
    for path in filter(None, (source, test)):
        _require_texts(path)
    names = [question.picture.name for question in read_questions(source)]
    images = sorted(set(names), key=lambda name: hashlib.sha256(name.encode()).digest())
    held_out, count = [splits.dev] + ([] if test else [splits.test]), max(2, round(share * len(images)))
    if len(images) <= count * len(held_out):
        raise InputError(f"{source}: {len(images)} images are too few to split into training and held-out parts")
    homes = {name: path for part, path in enumerate(held_out) for name in images[part * count : (part + 1) * count]}
    records = list(zip(names, read_table(source, "questions").records, strict=True))
    for path in (splits.train, *held_out):
        write_records(path, (record for name, record in records if homes.get(name, splits.train) == path))
    return splits


def _require_texts(path: Path) -> None:
    """Now, rather than after the features are made or the models trained."""
    references = read_references(path)
    for field in FIELDS:
        references.require(field, range(len(references.items)))


def write_most_frequent(splits: Splits, output: Path) -> None:
    """A baseline that gives the commonest training answer and the commonest rationale to every question."""
    items = read_references(splits.train).items
    counts = {field: Counter(text for item in items for text in item.references(field)) for field in FIELDS}
    texts: dict[str, str] = {field: each.most_common(1)[0][0] for field, each in counts.items()}
    write_records(output, ({"id": question.id, **texts} for question in read_questions(splits.test)))


def write_records(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """An equal file is left alone."""
    content = msgspec.json.Encoder().encode_lines(records)
    if not path.exists() or path.read_bytes() != content:
        with atomic_write(path) as stream:
            stream.write(content)
