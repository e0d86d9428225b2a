"""The images that questions are about: whether their files can be used, and what another file calls them."""

import os
import posixpath
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from viqar_eval import progress
from viqar_eval.data import keys
from viqar_eval.data.image_folder import ImageFolder, image_stem
from viqar_eval.data.images import check_image
from viqar_eval.data.references import References
from viqar_eval.data.tables import BARE_TEXT, read_table
from viqar_eval.data.values import as_references, as_text, convert
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath
from viqar_eval.model.features.boxes import region_boxes
from viqar_eval.model.features.folder import image_name


@dataclass(frozen=True)
class ImageFile:
    name: str
    """As the questions have it; features are stored under it."""
    id: str = ""
    path: Path = Path()
    boxes: Path = Path()
    """A JSON file in VCR's format. Neither file need exist."""

    @property
    def files(self) -> tuple[Path, Path]:
        return self.path, self.boxes


def image_files(questions: References, images: StrPath | None, are_read: bool = True) -> list[ImageFile]:
    """Each distinct image. Unless the files `are_read`, none is searched for."""
    root = Path(images) if images else questions.image_folder
    folder = ImageFolder(root) if are_read else None
    is_folder_of_images = bool(images) or root.name in questions.dataset.image_folders
    found: dict[str, ImageFile] = {}
    for index, item in enumerate(questions.items):
        name = image_name(item)
        # An image that is held in the record itself has neither a name nor a key for its id.
        if not name or "\0" in name or not (item.image or "image_id" in questions.keys):
            questions.places.fail(index, "it names no image; give the file's name under 'image'")
        if name not in found:
            path = root / name  # It may lead out of the folder. If it is absent, a message will name this place.
            # The file's own folder may hold other images of the same name, so only an id is searched for there.
            if folder and not os.path.isfile(path) and (is_folder_of_images or not path.suffix):
                path = folder.find(item) or path
            boxes = root / item.boxes if item.boxes else path.parent / f"{path.stem}.json"
            found[name] = ImageFile(name, item.image_id if item.image_id and item.image_id != name else "", path, boxes)
    return list(found.values())


def read_captions(path: StrPath) -> dict[str, str]:
    """Each image's first caption, from records with an image and a `caption`, or from `{image: caption}`."""
    table = read_table(path, "captions", ["caption", "image"])
    caption_key = next((key for key in table.keys if keys.fold(key) in ("caption", "captions", BARE_TEXT)), None)
    image_keys = (keys.find(table.keys, meaning, table.name) for meaning in ("image", "image_id", "id"))
    if not caption_key or not (image_key := next(filter(None, image_keys), None)):
        raise InputError(f"{table.name} needs an 'image' and a 'caption'; its keys are {first_few(table.keys, 12)}")
    names = convert(table, None, image_key, as_text, table.column(image_key))
    captions = convert(table, names, caption_key, as_references, table.column(caption_key))
    return {name: texts[0] for name, texts in reversed(list(zip(names, captions, strict=True))) if texts}


def check_images(images: list[ImageFile], with_boxes: bool) -> None:
    def problem(image: ImageFile) -> str | None:
        try:
            check_image(image.path)
            if with_boxes:
                region_boxes(image.boxes)
        except InputError as error:
            return str(error)
        finally:
            advance(1)
        return None

    with progress.task("Checking images", len(images)) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = list(filter(None, pool.map(problem, images)))
    if problems:
        hint = "; --images names their folder, and --regions none does without them" * (
            len(problems) == len(images) > 1
        )
        raise InputError(f"{counted(len(problems), 'image')} cannot be used: {'; '.join(problems[:3])}{hint}")


def match_images(images: list[ImageFile], known: Collection[str], source: StrPath) -> dict[str, str]:
    """For each image's name, what `source` calls it.

    That is its whole name, or else one short form for all the images, as long as no other form points elsewhere.
    """
    whole = {each.name: each.name for each in images if each.name in known}
    if len(whole) == len(images):
        return whole
    by_form = [whole]
    for form in _SHORT_FORMS:
        by_form.append({each.name: alias for each in images if (alias := form(each)) and alias in known})
    matches = max(by_form, key=len)
    if absent := [each.name for each in images if each.name not in matches]:
        mixed = "; it must call all of them in one way" * any(absent[0] in other for other in by_form)
        raise InputError(
            f"{source} lacks {len(absent):,} of the {len(images):,} images: {first_few(absent)}; "
            f"it has {first_few(list(known), 3)}{mixed}"
        )
    owners: dict[str, str] = {}
    for name, match in matches.items():
        if owners.setdefault(match, name) != name:
            raise InputError(f"{source}: {match} could be {owners[match]} or {name}; call each by its whole name")
        if rivals := [other[name] for other in by_form if other.get(name, match) != match]:
            raise InputError(f"{source}: {name} could be its {match} or its {rivals[0]}; call each by its whole name")
    return matches


_SHORT_FORMS: tuple[Callable[[ImageFile], str], ...] = (
    lambda image: posixpath.splitext(image.name)[0],
    lambda image: posixpath.basename(image.name),
    lambda image: posixpath.splitext(posixpath.basename(image.name))[0],
    lambda image: image.id,
    lambda image: image_stem(posixpath.basename(image.name)),
)
