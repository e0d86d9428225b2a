"""`make_study`: from prediction files to a key and a blinded page for each rater."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any, Literal, Unpack, cast

import msgspec

from viqar_eval import progress
from viqar_eval.chat.images import tagged_boxes
from viqar_eval.data.image_folder import ImageFolder, describe_lacking, image_names
from viqar_eval.data.records import Item
from viqar_eval.data.tables import Source
from viqar_eval.errors import InputError, counted
from viqar_eval.evaluation.options import Options, Plan
from viqar_eval.evaluation.pairing import name_systems
from viqar_eval.evaluation.results import Tabular
from viqar_eval.files import StrPath, require_writable_folder, write_text
from viqar_eval.report.grid import printable
from viqar_eval.report.html.document import write_page
from viqar_eval.report.html.pictures import Picture, embed
from viqar_eval.store import file_digest
from viqar_eval.study.evidence import EvidenceStudy
from viqar_eval.study.key import FORMAT, KEY_FILE, PAGES_FOLDER, RATINGS_FOLDER, Key, Sample, load_key
from viqar_eval.study.screens import PLAIN_STYLE_NOTICE, plain_style
from viqar_eval.study.turing import GROUND_TRUTH, TuringTest

Design = Literal["viqar", "xqa"]

MAX_SIZE = 1000
"""Of raters, and of items for each."""
MAX_SCREENS = 50_000
"""Of all raters together. Their pictures are held in memory."""

# Raters, items and overlap, after the papers. XQA's 220 questions are each rated twice here, to measure agreement.
_SIZES = {"viqar": (30, 50, 3), "xqa": (4, 110, 2)}
_PICTURE_SIDE = 720
_SCRIPTS = ("picture.js", "progress.js", "rating.js")


@dataclass(frozen=True, repr=False)
class Study(Tabular):
    key: Path
    """Says who wrote what: keep it from the raters."""
    pages: dict[str, Path]
    """By rater."""
    items: int
    """On each page."""
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        return [{"rater": rater, "page": str(page), "items": self.items} for rater, page in self.pages.items()]


def make_study(
    *predictions: Source,
    output: StrPath,
    refs: Source | None = None,
    design: Design = "viqar",
    raters: int | None = None,
    items: int | None = None,
    overlap: int | None = None,
    truth: float = 16 / 50,
    verbatim: bool = False,
    names: Sequence[str] | None = None,
    **options: Unpack[Options],
) -> Study:
    """Draw a blinded, shuffled study. The same inputs and seed give the same files.

    Args:
        predictions: One source for each system. For `xqa`, the batch output of `explain`, with the baseline last.
        output: A new folder, for the key and the pages.
        refs: For `viqar`, the questions, the images' names and the ground truth.
        design: Which paper's study to run.
        raters: How many pages to make.
        items: How many items each rater sees.
        overlap: How many raters see each sample, at least.
        truth: For `viqar`, the share of each page that shows the ground truth.
        verbatim: Keep capitals, final stops and spacing, which may give away who wrote a text.
        names: What the analysis calls the systems; by default, after their files.
        options: The folder of `images`, the `seed`, and how files are read. See `Options`.
    """
    if design not in _SIZES or not predictions:
        raise InputError(f"a study needs at least one system, and a design of {' or '.join(_SIZES)}")
    raters, items, overlap = (
        usual if given is None else given for given, usual in zip((raters, items, overlap), _SIZES[design], strict=True)
    )
    if not (1 <= raters <= MAX_SIZE and 1 <= items <= MAX_SIZE and overlap >= 1 and 0 <= truth < 1):
        raise InputError(
            f"raters and items must be from 1 to {MAX_SIZE:,}, overlap at least 1, and truth a share below 1"
        )
    if raters * items > MAX_SCREENS:
        raise InputError(f"{raters:,} raters with {items:,} items make too many screens; the limit is {MAX_SCREENS:,}")
    labels = list(map(printable, names or name_systems(predictions)))
    if not len(predictions) == len(labels) == len(set(labels) - {GROUND_TRUTH, ""}):
        raise InputError(
            f"give {counted(len(predictions), 'different name')}, one for each system, and not {GROUND_TRUTH!r}"
        )
    earlier = _study_in(Path(output))
    given = cast(Options, {name: value for name, value in options.items() if value is not None})
    sources, plan = dict(zip(labels, predictions, strict=True)), Plan.of(given)
    material = TuringTest(sources, refs, plan.reader, truth) if design == "viqar" else EvidenceStudy(sources)
    notes = list(material.notes)
    if design == "xqa" and refs is not None:
        notes.append("the xqa design shows no references, so --refs is unused; `correlate` takes them later")
    folder = ImageFolder(images) if (images := plan.settings.images) else None
    paths = _find_images(material.items, folder, notes)
    if len(paths) < items:
        notes.append(f"each rater gets all {counted(len(paths), 'item')}, as there are fewer than {items:,}")

    random = Random(plan.resampling.seed)
    eligible = sorted(paths, key=lambda index: material.items[index].id)  # So that the files' order does not matter.
    random.shuffle(eligible)
    turns, size = cycle(eligible), min(items, len(eligible))
    sheets = [list(islice(turns, size)) for _ in range(max(1, raters // overlap))]
    shown = {material.items[index].id: path for sheet in sheets for index in sheet if (path := paths[index])}
    pictures = _load_pictures(shown)
    samples, orders = _number_samples(material.deal(sheets, random), raters, random)
    screens = [sample.screen(str if verbatim else plain_style) for sample in samples]
    tags = [
        tagged_boxes(folder, sample.item, [screen.question, *screen.texts.values()], plan.reader.rendering)
        if folder
        else {}
        for sample, screen in zip(samples, screens, strict=True)
    ]
    content = [material.systems, samples, orders, screens, tags, list(map(file_digest, shown.values()))]
    key = Key(FORMAT, hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:12], material.systems, samples, orders)
    if earlier not in (None, key.study):  # A key that is lost takes the meaning of all its ratings with it.
        raise InputError(f"will not write to {output}: it holds another study; name a new folder")

    views = [
        {"picture": pictures.get(sample.item.id), "tags": boxes, **msgspec.structs.asdict(screen)}
        for sample, screen, boxes in zip(samples, screens, tags, strict=True)
    ]
    instructions = [*material.instructions, *[PLAIN_STYLE_NOTICE] * (not verbatim)]
    write_text(Path(output, KEY_FILE), msgspec.json.encode(key).decode())
    Path(output, RATINGS_FOLDER).mkdir(exist_ok=True)
    pages = {rater: Path(output, PAGES_FOLDER, f"{rater}.html") for rater in key.sheets}
    with progress.task("Writing pages", len(pages)) as advance:
        for rater, path in pages.items():
            data = {
                "export": {"format": FORMAT, "study": key.study, "rater": rater},
                "screens": [views[number] for number in key.sheets[rater]],
            }
            context = {"rater": rater, "instructions": instructions, "size": counted(size, "screen")}
            write_page(path, "rating", _SCRIPTS, data, __package__, **context)
            advance(1)
    return Study(Path(output, KEY_FILE), pages, size, notes)


def _number_samples(
    sheets: Sequence[Sequence[Sample]], raters: int, random: Random
) -> tuple[list[Sample], dict[str, list[int]]]:
    """Raters take the sheets in turn, each in an order of their own. A sample on two sheets has one number."""
    distinct = {msgspec.json.encode(sample): sample for sheet in sheets for sample in sheet}
    numbers = {encoded: number for number, encoded in enumerate(distinct)}
    orders = {
        f"rater-{rater:0{len(str(raters))}}": [
            numbers[msgspec.json.encode(sample)] for sample in random.sample(sheet, len(sheet))
        ]
        for rater, sheet in zip(range(1, raters + 1), cycle(sheets), strict=False)
    }
    return list(distinct.values()), orders


def _find_images(items: Sequence[Item], folder: ImageFolder | None, notes: list[str]) -> dict[int, Path | None]:
    """The items that may be drawn, and their images."""
    paths = list(map(folder.find if folder else _named_in_full, items))
    if not any(paths):
        if folder:
            raise InputError(f"--images: {describe_lacking(items, paths)}")
        notes.append("the pages show no images; --images FOLDER adds them")
        return dict.fromkeys(range(len(items)))
    if not all(paths):
        notes.append(f"left out, since {describe_lacking(items, paths)}")
    return {index: path for index, path in enumerate(paths) if path}


def _named_in_full(item: Item) -> Path | None:
    """`explain` writes absolute paths. No other file is looked for: the pages go to strangers."""
    return next((path for path in map(Path, image_names(item)) if path.is_absolute() and os.path.isfile(path)), None)


def _load_pictures(paths: Mapping[str, Path]) -> dict[str, Picture]:
    distinct = list(dict.fromkeys(paths.values()))
    pictures = dict(zip(distinct, embed(distinct, _PICTURE_SIDE), strict=True))
    if unreadable := [path for path, picture in pictures.items() if picture is None]:
        raise InputError(f"{counted(len(unreadable), 'image')} cannot be read, such as {unreadable[0]}")
    return {item_id: picture for item_id, path in paths.items() if (picture := pictures[path])}


def _study_in(folder: Path) -> str | None:
    """The id of the study that the folder holds. Any other folder must be new or empty."""
    require_writable_folder(folder)
    if (folder / KEY_FILE).is_file():
        return load_key(folder).study
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"will not write to {folder}: it holds other files; name a new folder")
    return None
