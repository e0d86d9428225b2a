"""What `explain` and `explain_batch` return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from PIL import ExifTags, Image

from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.evaluation.results import Tabular
from viqar_eval.files import (
    EXPLANATIONS_FILE,
    PAGE_FILE,
    PICTURE_FILE,
    FileKind,
    StrPath,
    atomic_write,
    check_outputs,
    write_text,
)
from viqar_eval.report.grid import Grid
from viqar_eval.xqa.finding import Finding
from viqar_eval.xqa.graph import Box
from viqar_eval.xqa.ranking import NUMBERS, ScoredPhrase

FORMAT = 1


_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_JPEG_QUALITY = 85
_OTHER_KINDS = {".html": PAGE_FILE, ".jsonl": EXPLANATIONS_FILE}
_DIGITS = 6
_PREVIEWED = 10


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Finding, Tabular):
    """An answer with its evidence. A notebook shows it as a picture."""

    def to_dict(self) -> dict[str, Any]:
        """A line of the predictions file."""
        query = self.query
        return {
            "format": FORMAT,
            "id": query.id,
            "answer": self.answer,
            "answer_source": "model" if query.answer is None else "input",
            "rationale": self.rationale,
            "question": query.question,
            "image": str(query.path.absolute()) if query.path else None,
            "image_id": query.image_id,
            "scene_graph": str(query.graph_path.absolute()) if query.graph_path else None,
            "method": self.method,
            "attention": self.attention,
            "evidence": [{"text": each.text, "box": _rounded(each.box), **_numbers(each)} for each in self.evidence],
        }

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"rank": rank, "text": each.text, **dict(zip(Box._fields, _rounded(each.box), strict=True))}
            | _numbers(each)
            for rank, each in enumerate(self.evidence, 1)
        ]

    def to_grid(self) -> Grid:
        rows = [
            [str(rank), each.text, "{:.0f}, {:.0f}, {:.0f}×{:.0f}".format(*each.box)]
            + [f"{getattr(each, name):#.3g}" for name in NUMBERS]
            for rank, each in enumerate(self.evidence, 1)
        ]
        return Grid(["", "evidence", "box", *NUMBERS], rows, text_columns=3)

    def to_image(self) -> Image.Image:
        from viqar_eval.xqa.picture import draw

        return draw(self)

    def save(self, path: StrPath) -> None:
        """Write a picture (.png, .jpg), a page (.html) or a predictions file (.jsonl)."""
        check_outputs([(path, kind_of(path, many=False))], self.query.files)
        if kind := _PICTURE_FORMATS.get(Path(path).suffix.lower()):
            mark = Image.Exif()  # Tells it from a photograph, which is never replaced.
            mark[ExifTags.Base.Software] = "viqar-eval"
            with atomic_write(path) as stream:
                self.to_image().save(stream, kind, quality=_JPEG_QUALITY, exif=mark)
        else:
            Explanations([self], self.notes).save(path)

    def __repr__(self) -> str:
        return f"Explanation(answer={self.answer!r}, rationale={self.rationale!r})"

    def _repr_html_(self) -> str:
        from viqar_eval.xqa.page import notebook_view

        return notebook_view(self) + super()._repr_html_()


class Failure(NamedTuple):
    """Questions of a batch that are left out for one cause."""

    ids: list[str | int]
    place: str
    """The file and line of the first."""
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause} ({counted(len(self.ids), 'id')} left out: {first_few(self.ids)})"


@dataclass(frozen=True, repr=False, eq=False)
class Explanations(Tabular):
    """In the order of the questions."""

    items: Sequence[Explanation]
    notes: list[str]
    failures: Sequence[Failure] = ()

    def __iter__(self) -> Iterator[Explanation]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Explanation:
        return self.items[index]

    def to_records(self) -> list[dict[str, Any]]:
        return [{"id": each.query.id, **record} for each in self for record in each.to_records()]

    def save(self, path: StrPath) -> None:
        """Write a predictions file (.jsonl) or a page (.html)."""
        check_outputs([(path, kind := kind_of(path, many=True))])
        if kind is PAGE_FILE:
            from viqar_eval.xqa.page import explanations_page

            write_text(path, explanations_page(self.items, self.notes, self.failures))
        else:
            with atomic_write(path) as stream:
                stream.writelines(msgspec.json.encode(each.to_dict()) + b"\n" for each in self)

    def __repr__(self) -> str:
        left_out = sum(len(each.ids) for each in self.failures)
        return f"Explanations({len(self):,} explained{f', {left_out:,} left out: see .failures' * bool(left_out)})"

    def _repr_html_(self) -> str:
        return f"<p>{self!r}</p>{Tabular._repr_html_(Explanations(self.items[:_PREVIEWED], []))}"


def kind_of(path: StrPath, many: bool) -> FileKind:
    """What an output's suffix asks for."""
    known = [*_OTHER_KINDS] if many else [*_PICTURE_FORMATS, *_OTHER_KINDS]
    if (suffix := Path(path).suffix.lower()) not in known:
        raise InputError(f"cannot write {path}: its name must end in {', '.join(known[:-1])} or {known[-1]}")
    return _OTHER_KINDS.get(suffix, PICTURE_FILE)


def _rounded(box: Box) -> list[float]:
    return [int(side) if side == int(side) else round(side, 2) for side in box]


def _numbers(evidence: ScoredPhrase) -> dict[str, float]:
    return {name: float(f"{getattr(evidence, name):.{_DIGITS}g}") for name in NUMBERS}
