"""Training, validation and test questions, with no image in two of them."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval.data.records import FIELDS, Item
from viqar_eval.data.references import References, open_dataset, read_references
from viqar_eval.data.tables import ROW
from viqar_eval.data.values import read_ids
from viqar_eval.errors import InputError
from viqar_eval.files import WORKING_FILE, atomic_write, check_outputs
from viqar_eval.model.features.folder import image_name
from viqar_eval.model.training.setup import require_examples


@dataclass(frozen=True)
class Splits:
    train: list[Item]
    validation: list[Item]
    """Picks each model's best epoch."""
    test: list[Item]
    test_file: Path


def read_examples(path: Path, dataset: str | None) -> References:
    """A missing text is found now, rather than after the features are made or the models trained."""
    references = read_references(path, dataset=dataset)
    require_examples(references, FIELDS)
    return references


def split_by_image(
    sources: Sequence[References], test: References | None, share: float, folder: Path, dataset: str | None
) -> Splits:
    """Hold out `share` of the images for validation, and as many again for testing unless `test` is given."""
    items = [item for source in sources for item in source.items]
    images = sorted(set(map(image_name, items)), key=lambda name: hashlib.sha256(name.encode()).digest())
    count = max(2, round(share * len(images)))
    if len(images) <= (held_out := count if test else 2 * count):
        raise InputError(f"{sources[0].name}: {len(images)} images are too few to hold some out from training")
    for_validation, for_training = set(images[:count]), set(images[held_out:])
    if test is None:
        test = _write_test(sources, set(images[count:held_out]), folder / "test.jsonl", dataset)
    # No model reads the options, and other processes need not be sent them.
    train, validation, tested = (
        [msgspec.structs.replace(item, choices={}, extra={}) for item in part]
        for part in (_about(for_training, items), _about(for_validation, items), test.items)
    )
    return Splits(train, validation, tested, Path(str(test.source)))


def write_records(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """An equal file is left alone."""
    content = msgspec.json.Encoder().encode_lines(records)
    if not path.exists() or path.read_bytes() != content:
        with atomic_write(path) as stream:
            stream.write(content)


def _about(images: Collection[str], items: Iterable[Item]) -> list[Item]:
    return [item for item in items if image_name(item) in images]


def _write_test(sources: Sequence[References], images: Collection[str], path: Path, dataset: str | None) -> References:
    """The records themselves, which `score` and other tools can read."""
    check_outputs([(path, WORKING_FILE)], [source.source for source in sources])
    records: list[Mapping[str, Any]] = []
    for source in sources:
        _, table = open_dataset(Path(str(source.source)), dataset)
        ids = {item.id for item in _about(images, source.items)}
        records += compress(table.records, (each in ids for each in read_ids(table, source.id_key or ROW)))
    write_records(path, records)
    return read_examples(path, dataset)
