"""The images that questions are about: whether their files can be used, and what another file calls them."""

import os
import posixpath
import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from viqar_eval import progress
from viqar_eval.data.images import check_image
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath
from viqar_eval.model.features.boxes import read_boxes

_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})")
"""COCO names a file after its id. The number that ends any other name need not be one."""


@dataclass(frozen=True)
class Picture:
    name: str
    """As the question file has it; features are stored under it."""
    path: Path
    boxes: Path
    """A JSON file in VCR's format."""
    id: str = ""

    @property
    def files(self) -> tuple[Path, Path]:
        return self.path, self.boxes


def check_pictures(pictures: list[Picture], with_boxes: bool) -> None:
    def problem(picture: Picture) -> str | None:
        try:
            check_image(picture.path)
            if with_boxes:
                read_boxes(picture.boxes)
        except InputError as error:
            return str(error)
        finally:
            advance(1)
        return None

    with progress.task("Checking images", len(pictures)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = list(filter(None, pool.map(problem, pictures)))
    if problems:
        hint = "; --images names their folder" * (len(problems) == len(pictures) > 1)
        raise InputError(f"{counted(len(problems), 'image')} cannot be used: {'; '.join(problems[:3])}{hint}")


def match_pictures(pictures: list[Picture], known: Collection[str], source: StrPath) -> dict[str, str]:
    """For each picture's name, what `source` calls it.

    That is its whole name, or else one short form for all the pictures, as long as no other form points elsewhere.
    """
    whole = {each.name: each.name for each in pictures if each.name in known}
    if len(whole) == len(pictures):
        return whole
    by_form = [whole]
    for form in _SHORT_FORMS:
        by_form.append({each.name: alias for each in pictures if (alias := form(each)) and alias in known})
    matches = max(by_form, key=len)
    if absent := [each.name for each in pictures if each.name not in matches]:
        mixed = "; it must call all of them in one way" * any(absent[0] in other for other in by_form)
        raise InputError(
            f"{source} lacks {len(absent):,} of the {len(pictures):,} images: {first_few(absent)}; "
            f"it has {first_few(list(known), 3)}{mixed}"
        )
    owners: dict[str, str] = {}
    for name, match in matches.items():
        if owners.setdefault(match, name) != name:
            raise InputError(f"{source}: {match} could be {owners[match]} or {name}; call each by its whole name")
        if rivals := [other[name] for other in by_form if other.get(name, match) != match]:
            raise InputError(f"{source}: {name} could be its {match} or its {rivals[0]}; call each by its whole name")
    return matches


def _file_name(picture: Picture) -> str:
    return posixpath.basename(picture.name)


def _without_suffix(picture: Picture) -> str:
    return posixpath.splitext(picture.name)[0]


def _stem(picture: Picture) -> str:
    return posixpath.basename(_without_suffix(picture))


def _coco_id(picture: Picture) -> str:
    """
    >>> _coco_id(Picture("val/COCO_val2014_000000000042.jpg", Path(), Path()))
    '42'
    """
    return str(int(found[1])) if (found := _COCO_NAME.fullmatch(_stem(picture))) else ""


_SHORT_FORMS: tuple[Callable[[Picture], str], ...] = (
    _without_suffix,
    _file_name,
    _stem,
    lambda picture: picture.id,
    _coco_id,
)
