"""`model features`: everything that the networks read, computed once.

PyTorch and transformers take seconds to import, so they wait until there is something to compute.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, compress, islice
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, TypeVar

import numpy as np

from viqar_eval import progress
from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.data.images import load_image
from viqar_eval.data.references import References, read_questions
from viqar_eval.errors import InputError
from viqar_eval.files import WORKING_FILE, StrPath, check_outputs
from viqar_eval.model.config import IMAGE_SETTINGS, Extraction, differences, parse
from viqar_eval.model.features.array_files import ArrayFiles, NamedArray, exclusively, require_space, source_digest
from viqar_eval.model.features.bottom_up import BottomUp
from viqar_eval.model.features.boxes import BOX, grid_boxes, region_boxes
from viqar_eval.model.features.folder import MANIFEST, Features
from viqar_eval.model.features.images import ImageFile, check_images, image_files, match_images, read_captions

Value = TypeVar("Value")

_TEXTS_AT_ONCE = 64
_CPU_CAPTIONS, _GPU_CAPTIONS = 4, 32
"""How many are written at once."""
_IMAGES_PER_FILE, _CAPTIONS_PER_FILE, _TEXTS_PER_FILE = 256, 64, 4096
_SAMPLE = 64


def extract_features(
    questions: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    images: StrPath | None = None,
    bottom_up: StrPath | None = None,
    captions: StrPath | None = None,
    where: Mapping[str, str] | None = None,
    dataset: str | None = None,
    device: str = "auto",
    regions: Literal["grid", "boxes", "none"] | None = None,
    backbone: str | None = None,
    stage: int | None = None,
    image_size: int | None = None,
    text_encoder: str | None = None,
) -> Features:
    """Add to the folder `output` whatever it lacks for these questions.

    Args:
        questions: Files of a known dataset, or of records with a `question` and an `image`.
        output: A folder of features. Run again, this finishes what a killed run left.
        images: The folder that the image names start from.
        bottom_up: A TSV file, or a folder of TSV or `.npz` files, to read regions from instead of the images.
        captions: A file of captions by image, or `hf:NAME` for a vision-language model to write them.
        where: Keep only the questions with these values.
        dataset: The name of their dataset, if it is not to be recognised.
        device: Where the hub models run.
        regions: A grid of cells, VCR's boxes, or no images. `Extraction` has the default of this and of the next four.
        backbone: A ResNet or RegNet on the hub.
        stage: The backbone's last stage to run.
        image_size: The side of its input, in pixels.
        text_encoder: A hub model, for the questions and the captions.
    """
    given = {"regions": regions, "backbone": backbone, "stage": stage, "image_size": image_size}
    settings = {name: value for name, value in (given | {"text_encoder": text_encoder}).items() if value is not None}
    paths = [questions] if isinstance(questions, str | os.PathLike) else list(questions)
    check_outputs([(Path(output, MANIFEST), WORKING_FILE)], [*paths, captions])
    if not (asked := [read_questions(path, where=where, dataset=dataset) for path in paths]):
        raise InputError("give at least one file of questions")
    return add_features(asked, Path(output), images, bottom_up, captions, device, settings)


def add_features(
    questions: Sequence[References],
    folder: Path,
    image_folder: StrPath | None,
    bottom_up: StrPath | None,
    captions: StrPath | None,
    device: str,
    settings: Mapping[str, Any],
) -> Features:
    """`extract_features`, for questions that have been read."""
    captioner = str(captions).removeprefix(HUB_PREFIX) if str(captions).startswith(HUB_PREFIX) else None
    extraction = _extraction(settings, bool(bottom_up), captioner)
    are_read = bool(captioner) or extraction.regions in ("grid", "boxes")
    are_named = extraction.regions != "none" or captions
    images = _distinct(each for part in questions if are_named for each in image_files(part, image_folder, are_read))
    given = _given_captions(captions, images) if captions and not captioner else {}

    with exclusively(folder):
        features = _open(folder, extraction)
        uncaptioned = _stale(images, features.captions) if captioner else []
        if bottom_up:
            unseen, regions = _read_regions(Path(bottom_up), images, features.regions)
        else:
            unseen = [] if extraction.regions == "none" else _stale(images, features.regions)
            regions = _extract_regions(unseen, extraction, device)
        if unseen or uncaptioned:
            _check_ahead(uncaptioned if bottom_up else unseen + uncaptioned, extraction, device)

        if unseen:
            features.regions.add(_sized("Image features", regions, len(unseen), folder), _IMAGES_PER_FILE)
        features.captions.add(_changed_captions(given, features), _TEXTS_PER_FILE)
        if captioner and uncaptioned:
            written = _write_captions(uncaptioned, captioner, device)
            features.captions.add(_shown("Captions", written, len(uncaptioned)), _CAPTIONS_PER_FILE)
        texts = {item.question for each in questions for item in each.items}
        texts |= {features.caption(each.name) for each in images if each.name in features.captions}
        if unread := [text for text in texts if text not in features.texts]:
            vectors = _encode_texts(unread, extraction.text_encoder, device)
            features.texts.add(_sized("Text vectors", vectors, len(unread), folder), _TEXTS_PER_FILE)
    return features


def _distinct(found: Iterable[ImageFile]) -> list[ImageFile]:
    images: dict[str, ImageFile] = {}
    for image in found:
        first = images.setdefault(image.name, image)
        if first is not image and first.path.resolve() != image.path.resolve():
            raise InputError(f"{first.path} and {image.path} have one name; give each dataset a folder of features")
    return list(images.values())


def _extraction(settings: Mapping[str, Any], is_bottom_up: bool, captioner: str | None) -> Extraction:
    if is_bottom_up and (clash := sorted(settings.keys() - {"text_encoder"})):
        raise InputError(f"bottom-up features are read as they are, so {' and '.join(clash)} cannot be set")
    if not is_bottom_up and settings.get("regions") == "bottom-up":
        raise InputError("give the file of bottom-up features with --bottom-up")
    return parse(Extraction, {**settings, "captioner": captioner} | ({"regions": "bottom-up"} if is_bottom_up else {}))


def _open(folder: Path, extraction: Extraction) -> Features:
    if not (folder / MANIFEST).exists():
        return Features.create(folder, extraction)
    features = Features(folder)
    for arrays, settings in (
        (features.regions, set(IMAGE_SETTINGS)),
        (features.texts, {"text_encoder"}),
        (features.captions, {"captioner"}),
    ):
        others = tuple(set(Extraction.__struct_fields__) - settings)
        if arrays.digests and (changed := differences(features.extraction, extraction, ignoring=others)):
            raise InputError(f"{folder} holds features made with {changed}; repeat those options, or use a new folder")
    return features if features.extraction == extraction else Features.create(folder, extraction)


def _stale(images: list[ImageFile], arrays: ArrayFiles) -> list[ImageFile]:
    """Stored features outlive their image, but not a change to it."""

    def is_stale(each: ImageFile) -> bool:
        if (stored := arrays.digests.get(each.name)) is None:
            return True
        return each.path.exists() and source_digest(each.files, like=stored) != stored

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(compress(images, _shown("Looking for changes", pool.map(is_stale, images), len(images))))


def _check_ahead(images: list[ImageFile], extraction: Extraction, device: str) -> None:
    """Find now whatever would stop the work hours later."""
    from viqar_eval.encoders.device import pick_device

    pick_device(device)
    check_images(list(dict.fromkeys(images)), with_boxes=extraction.regions == "boxes")
    for name in filter(None, (extraction.text_encoder, extraction.captioner)):
        fetch_model(name)


def _extract_regions(images: list[ImageFile], extraction: Extraction, device: str) -> Iterator[NamedArray]:
    from viqar_eval.encoders.device import in_batches, pick_device
    from viqar_eval.model.features.encoders import Backbone

    backbone = Backbone(extraction, pick_device(device))

    def extract(batch: Sequence[ImageFile]) -> list[NamedArray]:
        digests = [source_digest(each.files) for each in batch]
        pixels = list(pool.map(lambda each: backbone.pixels(load_image(each.path)), batch))
        boxes = [region_boxes(each.boxes) if extraction.regions == "boxes" else grid_boxes() for each in batch]
        return list(map(NamedArray, (each.name for each in batch), backbone.regions(pixels, boxes), digests))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from chain.from_iterable(in_batches(extract, images, backbone.batch_size))


def _read_regions(
    path: Path, images: list[ImageFile], arrays: ArrayFiles
) -> tuple[list[ImageFile], Iterator[NamedArray]]:
    """The images that are new or changed in the bottom-up features, and their regions.

    An image that is absent is found at once; one of another width, when it is reached.
    """
    source = BottomUp(path)
    theirs = match_images(images, source.names, path)
    digests = {
        name: source.digest(theirs[name], arrays.digests.get(name, ""))
        for name in _shown("Looking for changes", theirs, len(theirs))
    }
    unseen = [each for each in images if arrays.digests.get(each.name) != digests[each.name]]
    width = arrays.width or source.read(theirs[images[0].name]).shape[1]

    def entry(name: str) -> NamedArray:
        if (rows := source.read(theirs[name])).shape[1] != width:
            raise InputError(f"{path}: {name} has {rows.shape[1] - BOX} features a region, the others {width - BOX}")
        return NamedArray(name, rows, digests[name])

    return unseen, (entry(each.name) for each in unseen)


def _given_captions(path: StrPath, images: list[ImageFile]) -> dict[str, str]:
    captions = read_captions(path)
    return {name: captions[theirs] for name, theirs in match_images(images, captions, path).items()}


def _changed_captions(captions: dict[str, str], features: Features) -> Iterator[NamedArray]:
    for name, text in captions.items():
        if name not in features.captions or features.caption(name) != text:
            yield _caption_entry(name, text)


def _write_captions(images: list[ImageFile], captioner: str, device: str) -> Iterator[NamedArray]:
    from viqar_eval.encoders.device import in_batches
    from viqar_eval.model.vlm import VisionLanguageModel

    model = VisionLanguageModel(captioner, device)

    def write(batch: Sequence[ImageFile]) -> list[NamedArray]:
        digests = [source_digest(each.files) for each in batch]
        texts = model.captions([load_image(each.path) for each in batch])
        return list(map(_caption_entry, (each.name for each in batch), texts, digests))

    yield from chain.from_iterable(
        in_batches(write, images, _CPU_CAPTIONS if model.device.type == "cpu" else _GPU_CAPTIONS)
    )


def _caption_entry(name: str, text: str, digest: str = "") -> NamedArray:
    return NamedArray(name, np.frombuffer(text.encode(), np.uint8), digest)


def _encode_texts(texts: list[str], name: str, device: str) -> Iterator[NamedArray]:
    from viqar_eval.encoders.device import in_batches, pick_device
    from viqar_eval.model.features.encoders import TextEncoder

    encoder = TextEncoder(name, pick_device(device))
    texts = sorted(texts, key=lambda text: (len(text), text))
    yield from map(NamedArray, texts, chain.from_iterable(in_batches(encoder.vectors, texts, _TEXTS_AT_ONCE)))


def _sized(description: str, entries: Iterator[NamedArray], total: int, folder: Path) -> Iterator[NamedArray]:
    """The first few tell how much of the disk the rest will take. A disk that is too small is found then."""
    sizes = []
    for entry in _shown(description, islice(entries, _SAMPLE), min(total, _SAMPLE)):
        sizes.append(entry.array.nbytes)
        yield entry
    if rest := total - len(sizes):
        size = require_space(folder, rest * fmean(sizes), f"the {description.lower()}")
        yield from _shown(f"{description}, about {size}", entries, rest)


def _shown(description: str, values: Iterable[Value], total: int) -> Iterator[Value]:
    with progress.task(description, total) as advance:
        for value in values:
            yield value
            advance(1)
