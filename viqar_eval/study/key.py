"""A study's key, which says who wrote what, and the files of ratings that its pages export."""

from pathlib import Path
from typing import TypeVar

import msgspec

from viqar_eval.data.tables import read_text
from viqar_eval.errors import InputError
from viqar_eval.files import StrPath
from viqar_eval.study.evidence import EvidenceSample
from viqar_eval.study.turing import TuringSample

FORMAT = 1
KEY_FILE, PAGES_FOLDER, RATINGS_FOLDER = "key.json", "pages", "ratings"

Sample = TuringSample | EvidenceSample


class _Stored(msgspec.Struct, frozen=True):
    format: int


class Key(_Stored, frozen=True):
    study: str
    """A digest of the rest. Pages and ratings carry it, so that they meet no other key."""
    systems: list[str]
    """The last is the one that the others are held against."""
    samples: list[Sample]
    sheets: dict[str, list[int]]
    """Each rater's samples, in the order of their screens."""


class Export(_Stored, frozen=True):
    study: str
    rater: str
    ratings: list[list[int | None]]
    """For each screen and each of its prompts."""


Stored = TypeVar("Stored", bound=_Stored)


def load_key(study: StrPath) -> Key:
    """From the study's folder, or from the key's own path."""
    path = Path(study, KEY_FILE) if Path(study).is_dir() else study
    key = _load(path, Key, "a study's key, which `study make` writes")
    is_whole = all(0 <= number < len(key.samples) for sheet in key.sheets.values() for number in sheet)
    if not is_whole or not all(sample.authors <= set(key.systems) for sample in key.samples):
        raise InputError(
            f"{path}: the key is damaged or was edited; the same `study make`, into a new folder, writes it again"
        )
    return key


def load_export(path: StrPath) -> Export:
    return _load(path, Export, "a file of ratings, as the rating page saves them")


def _load(path: StrPath, kind: type[Stored], description: str) -> Stored:
    text = read_text(path)
    try:
        if (version := msgspec.json.decode(text, type=_Stored).format) != FORMAT:
            raise InputError(f"{path}: it has format {version}; upgrade viqar-eval, which here reads {FORMAT}")
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: this is not {description} ({error})") from error
