"""A folder of features."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from viqar_eval.data.records import Item
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.files import StrPath, atomic_write
from viqar_eval.model.config import Config, Extraction, Widths
from viqar_eval.model.features.array_files import ArrayFiles
from viqar_eval.model.features.boxes import BOX

MANIFEST = "features.json"


def image_name(item: Item) -> str:
    """What an item's regions and caption are stored under."""
    return item.image or item.image_id or ""


class _Manifest(msgspec.Struct):
    format: Literal[1]
    extraction: Extraction


class Features:
    """Regions and captions by image name, and text vectors by text."""

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        try:
            self.extraction = msgspec.json.decode((self.folder / MANIFEST).read_bytes(), type=_Manifest).extraction
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(f"{folder} holds no features; make them with `viqar-eval model features`") from error
        except msgspec.DecodeError as error:
            raise InputError(f"{self.folder / MANIFEST} is damaged, or from another version ({error})") from error
        self.regions, self.captions, self.texts = (
            ArrayFiles(self.folder / each) for each in ("regions", "captions", "texts")
        )

    @classmethod
    def create(cls, folder: Path, extraction: Extraction) -> "Features":
        with atomic_write(folder / MANIFEST) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(_Manifest(1, extraction))))
        return cls(folder)

    def __repr__(self) -> str:
        counts = f"{counted(len(self.regions.digests), 'image')}, {counted(len(self.captions.digests), 'caption')}"
        return f"{self.folder}: {counts}, {counted(len(self.texts.digests), 'text vector')}"

    def caption(self, image: str) -> str:
        return self.captions[image].tobytes().decode()

    def widths(self, config: Config) -> Widths:
        region = self.regions.width - BOX * (not config.box_geometry)
        return Widths(region if config.image else 0, 0 if config.wiring == "classifier" else self.texts.width)

    def require(self, questions: Sequence[Item], config: Config) -> None:
        """Refuse now, rather than hours into the work, if a model of this config would miss anything."""
        images = list(dict.fromkeys(image_name(question) for question in questions))
        texts = list(dict.fromkeys(question.question for question in questions))
        if config.image:
            self._require(self.regions, images, "image", " and their images" * (self.extraction.regions == "none"))
        if config.caption:
            self._require(self.captions, images, "caption", " with --captions, or train the variant q+i")
            texts += map(self.caption, images)
        if config.wiring != "classifier":
            self._require(self.texts, texts, "text")

    def digest(self, questions: Sequence[Item], config: Config) -> str:
        """Changes with any image or caption that a model of this config reads for these questions."""
        names = [image_name(question) for question in questions]
        regions = [self.regions.digests[name] for name in names if config.image]
        captions = [self.caption(name) for name in names if config.caption]
        return hashlib.sha256(msgspec.json.encode([names, regions, captions])).hexdigest()

    def _require(self, arrays: ArrayFiles, names: list[str], noun: str, how: str = "") -> None:
        if absent := [name for name in names if name not in arrays]:
            raise InputError(
                f"{self.folder} lacks {counted(len(absent), noun)}: {first_few(absent, 3)}; "
                f"run `viqar-eval model features` on these questions{how}"
            )
