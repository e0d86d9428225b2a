"""A study's key, which says who wrote what, and the files of ratings that its pages export."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, TypeVar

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
    """A digest of the rest, and of the images. Pages and ratings carry it, so that they meet no other key."""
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
    changed: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    """When the rater last gave a rating. Pages of the first release do not say."""

    @property
    def given(self) -> set[tuple[int, int, int]]:
        """Each rating, after its screen and its prompt."""
        return {
            (screen, prompt, value)
            for screen, values in enumerate(self.ratings)
            for prompt, value in enumerate(values)
            if value is not None
        }

    def supersedes(self, other: "Export") -> bool:
        """It only adds to the other file; or it is newer, and corrects some ratings but drops none."""
        if self.changed and other.changed and self.changed > other.changed:
            return {place[:2] for place in other.given} <= {place[:2] for place in self.given}
        return other.given <= self.given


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


def latest_exports(files: Sequence[Path], key: Key, notes: list[str]) -> list[tuple[Path, Export]]:
    """One file for each rater. A rater may have saved along the way."""
    by_rater = defaultdict(list)
    for path in files:
        export = _load(path, Export, "a file of ratings, as the rating page saves them")
        if export.study != key.study or export.rater not in key.sheets:
            raise InputError(f"{path}: these ratings belong to another study ({export.study}, not {key.study})")
        by_rater[export.rater].append((path, export))

    latest = []
    for rater, saved in sorted(by_rater.items()):
        final = [(path, export) for path, export in saved if all(export.supersedes(other) for _, other in saved)]
        if not final:
            names = " and ".join(str(path) for path, _ in saved)
            raise InputError(f"{names} hold different ratings by {rater}; keep only one of them")
        if len(saved) > 1:
            notes.append(f"{rater} has {len(saved)} files; the latest is used, {final[0][0].name}")
        latest.append(final[0])
    return latest


def _load(path: StrPath, kind: type[Stored], description: str) -> Stored:
    text = read_text(path)
    try:
        if (version := msgspec.json.decode(text, type=_Stored).format) != FORMAT:
            raise InputError(f"{path}: it has format {version}; upgrade viqar-eval, which here reads {FORMAT}")
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: this is not {description} ({error})") from error
