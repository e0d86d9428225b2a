"""Training, validation and test questions, with no image in two of them."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.references import References, read_references
from viqar_eval.errors import InputError
from viqar_eval.files import atomic_write
from viqar_eval.model.features.folder import image_name
from viqar_eval.model.training.setup import require_examples

_KEYS = {name: name for name in ("id", "image", "image_id", "question", *FIELDS, "choices")}
_KEYS |= {"right_choice": "correct_choice_idx", "boxes": "metadata_fn"}
"""By meaning, where the dataset has no key of its own."""


@dataclass(frozen=True)
class Splits:
    train: list[Item]
    validation: list[Item]
    """Picks each model's best epoch."""
    test: list[Item]


def read_examples(path: Path, dataset: str | None) -> References:
    """A missing text is found now, rather than after the features are made or the models trained."""
    references = read_references(path, dataset=dataset)
    require_examples(references, FIELDS)
    return references


def split_by_image(sources: Sequence[References], test: References | None, share: float) -> Splits:
    """Hold out `share` of the images for validation, and as many again for testing unless `test` is given."""
    items = [item for source in sources for item in source.items]
    if len({item.id for item in items}) < len(items):
        items = [
            msgspec.structs.replace(item, id=f"{number}:{item.id}")
            for number, source in enumerate(sources, 1)
            for item in source.items
        ]
    images = sorted(set(map(image_name, items)), key=lambda name: hashlib.sha256(name.encode()).digest())
    count = max(2, round(share * len(images)))
    if len(images) <= (held_out := count if test else 2 * count):
        raise InputError(f"{sources[0].name}: {len(images)} images are too few to hold some out from training")
    train, validation = (_bare(_about(set(part), items)) for part in (images[held_out:], images[:count]))
    return Splits(train, validation, _bare(test.items) if test else _about(set(images[count:held_out]), items))


def as_record(item: Item, dataset: Dataset) -> dict[str, Any]:
    """Under the dataset's own keys, so that `score` recognises it and reads the same item."""
    values = msgspec.structs.asdict(item)
    for field, each in item.choices.items():
        of = "rationale_" * (field == "rationale")
        values |= {f"{of}choices": each.options, f"right_{of}choice": each.right}
    keys = {**_KEYS, **dataset.keys}
    present = {key: values[name] for name, key in keys.items() if key and values.get(name) not in (None, (), {})}
    return item.extra | present


def write_records(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """An equal file is left alone."""
    content = msgspec.json.Encoder().encode_lines(records)
    if not path.exists() or path.read_bytes() != content:
        with atomic_write(path) as stream:
            stream.write(content)


def _bare(items: Iterable[Item]) -> list[Item]:
    """No model reads the options, and other processes need not be sent them."""
    return [msgspec.structs.replace(item, choices={}, extra={}) for item in items]


def _about(images: Collection[str], items: Iterable[Item]) -> list[Item]:
    return [item for item in items if image_name(item) in images]
