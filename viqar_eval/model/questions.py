"""Questions and the images that they are about. No answer is read here, so none can reach generation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from viqar_eval.data import keys
from viqar_eval.data.tables import BARE_TEXT, Table, read_table
from viqar_eval.data.values import as_references, as_text, convert, filtered, read_ids
from viqar_eval.data.vcr import Rendering
from viqar_eval.errors import InputError, first_few
from viqar_eval.files import StrPath
from viqar_eval.model.pictures import Picture

_IMAGE_KEYS = ("imgfn", "image", "imagename", "imagepath", "filename", "imageid", "imgid")
_LONGEST_PATH = 1024
"""Anything longer is the picture itself, in base64."""


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    picture: Picture


def read_questions(
    path: StrPath, images: StrPath | None = None, where: Mapping[str, str] | None = None
) -> list[Question]:
    """VCR's or Visual7W's file, or any table with a question and an image. `where` keeps only some records."""
    table = filtered(_unnested(read_table(path, "questions", ["question", *_IMAGE_KEYS])), where or {})
    folded = {keys.fold(key): key for key in table.keys}
    image_key = _image_key(table)
    chosen = keys.choose(table.keys, "references", {}, table.name)
    if not (question_key := chosen.one("question")):
        raise InputError(f"{table.name}: none of its keys ({first_few(table.keys, 12)}) is 'question'")
    id_key = chosen.one("id")
    ids = read_ids(table, id_key) if id_key else [str(index) for index in range(len(table.records))]

    def column(key: str | None) -> list[str]:
        return convert(table, ids, key, as_text, table.column(key)) if key else [""] * len(ids)

    objects = convert(table, ids, "objects", as_references, table.column("objects" if "imgfn" in folded else ""))
    texts = convert(table, ids, question_key, Rendering().text, table.column(question_key), objects)
    names = column(image_key)
    for key, values in ((question_key, texts), (image_key, names)):
        if "" in values:
            table.fail(values.index(""), f"it has no {key!r}")
    for index, name in enumerate(names):
        if len(name) > _LONGEST_PATH or "\0" in name:
            table.fail(index, f"its {image_key!r} is not the name of a file: {name[:40]!r}")

    folder = Path(images) if images else image_folder(path)
    details = zip(column(folded.get("metadatafn")), column(folded.get("imageid", folded.get("imgid"))), strict=True)
    pictures = {
        name: Picture(name, folder / name, folder / (boxes or re.sub(r"(\.\w+)?$", ".json", name, count=1)), image_id)
        for name, (boxes, image_id) in dict(zip(names, details, strict=True)).items()
    }
    return list(map(Question, ids, texts, map(pictures.__getitem__, names)))


def image_folder(questions: StrPath) -> Path:
    """Where images are by default: in `vcr1images` beside the file, or else in the file's own folder."""
    beside = Path(questions).parent
    return beside / "vcr1images" if (beside / "vcr1images").is_dir() else beside


def read_captions(path: StrPath) -> dict[str, str]:
    """Each image's first caption, from records with an image and a `caption`, or from `{image: caption}`."""
    table = read_table(path, "captions", ["caption", *_IMAGE_KEYS])
    caption_key = next((key for key in table.keys if keys.fold(key) in ("caption", "captions", BARE_TEXT)), None)
    if caption_key is None:
        raise InputError(f"{table.name}: none of its keys ({first_few(table.keys, 12)}) is 'caption'")
    image_key = "id" if set(table.keys) == {"id", caption_key} else _image_key(table)
    names = convert(table, None, image_key, as_text, table.column(image_key))
    captions = convert(table, names, caption_key, as_references, table.column(caption_key))
    return {name: texts[0] for name, texts in reversed(list(zip(names, captions, strict=True))) if texts}


def _image_key(table: Table) -> str:
    folded = {keys.fold(key): key for key in table.keys}
    if key := next((folded[name] for name in _IMAGE_KEYS if name in folded), None):
        return key
    raise InputError(f"{table.name}: none of its keys ({first_few(table.keys, 12)}) names an image; call it 'image'")


def _unnested(table: Table) -> Table:
    """Visual7W lists its questions under their images."""
    if "qa_pairs" not in table.keys:
        return table
    records = []
    for index, image in enumerate(table.records):
        pairs = image.get("qa_pairs") or []
        if not (isinstance(pairs, list) and all(isinstance(pair, dict) for pair in pairs)):
            table.fail(index, "its 'qa_pairs' must be a list of objects, as in Visual7W")
        records += [image | pair for pair in pairs]
    return Table(table.name, records, range(1, len(records) + 1), unit="question")
