"""`model features`: everything that the networks read, computed once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from viqar_eval import progress
from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.data.images import check_image, load_image
from viqar_eval.encoders.device import in_batches, pick_device
from viqar_eval.errors import InputError, counted
from viqar_eval.files import StrPath
from viqar_eval.model.backbone import Backbone, grid_boxes, read_boxes
from viqar_eval.model.bottom_up import index_bottom_up
from viqar_eval.model.config import IMAGE_SETTINGS, Extraction, differences, parse
from viqar_eval.model.questions import Picture, Question, match_pictures, read_captions, read_questions
from viqar_eval.model.shelf import Entry, Shelf, exclusively, stamp_of
from viqar_eval.model.store import BOX, MANIFEST, Features
from viqar_eval.model.text_vectors import TextEncoder
from viqar_eval.model.vlm import VisionLanguageModel

Value = TypeVar("Value")

_IMAGES_AT_ONCE, _TEXTS_AT_ONCE = 16, 64
_IMAGES_PER_FILE, _CAPTIONS_PER_FILE, _TEXTS_PER_FILE = 256, 64, 4096


def extract_features(
    questions: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    images: StrPath | None = None,
    bottom_up: StrPath | None = None,
    captions: StrPath | None = None,
    where: Mapping[str, str] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Features:
    """Add to the folder `output` whatever it lacks for these questions.

    Args:
        questions: Files of VCR, of Visual7W, or of records with a `question` and an `image`.
        output: A folder of features. Run again, this finishes what a killed run left.
        images: The folder that the image names start from.
        bottom_up: A TSV file, or a folder of TSV or `.npz` files, to read regions from instead of the images.
        captions: A file of captions by image, or `hf:NAME` for a vision-language model to write them.
        where: Keep only the questions with these values.
        device: Where the hub models run.
        settings: The fields of `Extraction`: `regions`, `backbone`, `stage`, `image_size` and `text_encoder`.
    """
    chosen_device = pick_device(device)
    captioner = str(captions).removeprefix(HUB_PREFIX) if str(captions).startswith(HUB_PREFIX) else None
    extraction = _extraction(settings, bool(bottom_up), captioner)
    paths = [questions] if isinstance(questions, str | PathLike) else questions
    asked = [question for path in paths for question in read_questions(path, images, where)]
    if not (pictures := _distinct_pictures(asked)):
        raise InputError("give at least one file of questions")
    given = _given_captions(captions, pictures) if captions and not captioner else {}

    with exclusively(Path(output)):
        features = _open(Path(output), extraction)
        uncaptioned = _stale(pictures, features.captions) if captioner else []
        if bottom_up:
            unseen, regions = _read_regions(Path(bottom_up), pictures, features.regions)
            check_files(uncaptioned, with_boxes=False)
        else:
            unseen = _stale(pictures, features.regions)
            regions = _extract_regions(unseen, extraction, chosen_device)
            check_files(list(dict.fromkeys(unseen + uncaptioned)), with_boxes=extraction.regions == "boxes")
        for name in filter(None, (extraction.text_encoder, captioner)):
            fetch_model(name)

        features.regions.add(_shown("Image features", regions, len(unseen)), _IMAGES_PER_FILE)
        features.captions.add(_changed_captions(given, features.captions), _TEXTS_PER_FILE)
        if captioner and uncaptioned:
            written = _write_captions(uncaptioned, VisionLanguageModel(captioner, device))
            features.captions.add(_shown("Captions", written, len(uncaptioned)), _CAPTIONS_PER_FILE)
        texts = {question.text for question in asked}
        texts |= {features.caption(each.name) for each in pictures if each.name in features.captions}
        _encode_texts(sorted(sorted(text for text in texts if text not in features.texts), key=len), features, device)
    return features


def _distinct_pictures(questions: list[Question]) -> list[Picture]:
    pictures: dict[str, Picture] = {}
    for picture in dict.fromkeys(question.picture for question in questions):
        first = pictures.setdefault(picture.name, picture)
        if first is not picture and first.path.resolve() != picture.path.resolve():
            raise InputError(f"{first.path} and {picture.path} have one name; give each dataset a folder of features")
    return list(pictures.values())


def _extraction(settings: dict[str, Any], is_bottom_up: bool, captioner: str | None) -> Extraction:
    if is_bottom_up and (clash := sorted(settings.keys() - {"text_encoder"})):
        raise InputError(f"bottom-up features are read as they are, so {' and '.join(clash)} cannot be set")
    if not is_bottom_up and settings.get("regions") == "bottom-up":
        raise InputError("give the file of bottom-up features with --bottom-up")
    return parse(Extraction, {**settings, "captioner": captioner} | ({"regions": "bottom-up"} if is_bottom_up else {}))


def _open(folder: Path, extraction: Extraction) -> Features:
    if not (folder / MANIFEST).exists():
        return Features.create(folder, extraction)
    features = Features(folder)
    for shelf, settings in (
        (features.regions, set(IMAGE_SETTINGS)),
        (features.texts, {"text_encoder"}),
        (features.captions, {"captioner"}),
    ):
        others = tuple(set(Extraction.__struct_fields__) - settings)
        if shelf.stamps and (changed := differences(features.extraction, extraction, ignoring=others)):
            raise InputError(f"{folder} holds features made with {changed}; repeat those options, or use a new folder")
    return features if features.extraction == extraction else Features.create(folder, extraction)


def _stamp(picture: Picture) -> str:
    return stamp_of(*(path.read_bytes() for path in (picture.path, picture.boxes) if path.is_file()))


def _stale(pictures: list[Picture], shelf: Shelf) -> list[Picture]:
    """Stored features outlive their image, but not a change to it."""
    return [
        each
        for each in _shown("Looking for changes", pictures, len(pictures))
        if each.name not in shelf or (each.path.is_file() and _stamp(each) != shelf.stamps[each.name])
    ]


def check_files(pictures: list[Picture], with_boxes: bool) -> None:
    def problem(picture: Picture) -> str | None:
        try:
            check_image(picture.path)
            if with_boxes:
                read_boxes(picture.boxes)
        except InputError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        problems = list(filter(None, _shown("Checking images", pool.map(problem, pictures), len(pictures))))
    if problems:
        hint = "; --images names their folder" * (len(problems) == len(pictures) > 1)
        raise InputError(f"{counted(len(problems), 'image')} cannot be used: {'; '.join(problems[:3])}{hint}")


def _extract_regions(pictures: list[Picture], extraction: Extraction, device: torch.device) -> Iterator[Entry]:
    if not pictures:
        return
    backbone = Backbone(extraction, device)

    def extract(batch: Sequence[Picture]) -> list[Entry]:
        pixels = list(pool.map(lambda each: backbone.pixels(load_image(each.path)), batch))
        boxes = [read_boxes(each.boxes) if extraction.regions == "boxes" else grid_boxes() for each in batch]
        rows = backbone.regions(pixels, boxes)
        return [Entry(each.name, its, _stamp(each)) for each, its in zip(batch, rows, strict=True)]

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        yield from chain.from_iterable(in_batches(extract, pictures, _IMAGES_AT_ONCE))


def _read_regions(source: Path, pictures: list[Picture], shelf: Shelf) -> tuple[list[Picture], Iterator[Entry]]:
    """The pictures that are new or changed in `source`, and their regions.

    An image that is absent is found at once; one of another width, when it is reached.
    """
    with progress.task(f"Indexing {source}"):
        index = index_bottom_up(source)
        readers = {name: index[theirs] for name, theirs in match_pictures(pictures, index, source).items()}
        stamps = {name: reader.stamp() for name, reader in readers.items()}
    unseen = [each for each in pictures if shelf.stamps.get(each.name) != stamps[each.name]]
    width = shelf.width or readers[pictures[0].name].read().shape[1]

    def entry(name: str) -> Entry:
        if (rows := readers[name].read()).shape[1] != width:
            raise InputError(f"{source}: {name} has {rows.shape[1] - BOX} features a region, the others {width - BOX}")
        return Entry(name, rows, stamps[name])

    return unseen, (entry(each.name) for each in unseen)


def _given_captions(path: StrPath, pictures: list[Picture]) -> dict[str, str]:
    captions = read_captions(path)
    return {name: captions[theirs] for name, theirs in match_pictures(pictures, captions, path).items()}


def _changed_captions(captions: dict[str, str], shelf: Shelf) -> Iterator[Entry]:
    entries = (_caption_entry(name, text, stamp_of(text.encode())) for name, text in captions.items())
    return (entry for entry in entries if shelf.stamps.get(entry.name) != entry.stamp)


def _write_captions(pictures: list[Picture], model: VisionLanguageModel) -> Iterator[Entry]:
    return (_caption_entry(each.name, model.caption(load_image(each.path)), _stamp(each)) for each in pictures)


def _caption_entry(name: str, text: str, stamp: str) -> Entry:
    return Entry(name, np.frombuffer(text.encode(), np.uint8), stamp)


def _encode_texts(texts: list[str], features: Features, device: str) -> None:
    if texts:
        encoder = TextEncoder(features.extraction.text_encoder, pick_device(device))
        vectors = chain.from_iterable(in_batches(encoder.vectors, texts, _TEXTS_AT_ONCE))
        features.texts.add(_shown("Text vectors", map(Entry, texts, vectors), len(texts)), _TEXTS_PER_FILE)


def _shown(description: str, values: Iterable[Value], total: int) -> Iterator[Value]:
    with progress.task(description, total) as advance:
        for value in values:
            yield value
            advance(1)
