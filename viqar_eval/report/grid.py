"""A table, and its spelling in each text format. Users' text is escaped here and nowhere else."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rich.table import Table

# Control characters, those that reorder the text around them, and those that XML forbids.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]|~$#!]")
_HTML_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX_SPECIALS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # After `\\`, these would be its arguments.
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_NARROWEST_TEXT = 12
_FORMULA_START = re.compile(r"\s*[=+\-@]")


class Cell(NamedTuple):
    text: str
    detail: str = ""
    """Shown after the text and more faintly, as an interval is."""
    bold: bool = False
    starred: bool = False


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    title: str = ""
    footnotes: Sequence[str] = ()
    text_columns: int = 1
    """How many columns hold words, and align left, before the numbers begin."""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]

    def to_terminal(self, width: int) -> "Table":
        from rich import box
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        # In a narrow terminal names fold before numbers do. Numbers fold too rather than be cut off.
        numbers = [row[self.text_columns :] for row in (list(map(Cell, self.header)), *self.cells)]
        needed = sum(
            2 + max(len(" ".join(cell[:2]).strip()) + cell.starred for cell in column)
            for column in zip(*numbers, strict=False)
        )
        keep_whole = needed + _NARROWEST_TEXT * self.text_columns <= width
        for column, name in enumerate(self.header):
            is_text = column < self.text_columns
            heading = Text(printable(name))
            table.add_column(
                heading, justify="left" if is_text else "right", overflow="fold", no_wrap=keep_whole and not is_text
            )
        for row in self.cells:
            table.add_row(
                *(
                    Text.assemble(
                        (printable(cell.text), "bold" if cell.bold else ""),
                        ("*" * cell.starred, "bold cyan"),
                        (f" {printable(cell.detail)}" if cell.detail else "", "dim"),
                    )
                    for cell in row
                )
            )
        return table

    def to_markdown(self) -> str:
        def spell(cell: Cell) -> str:
            text = f"**{markdown(cell.text)}**" if cell.bold else markdown(cell.text)
            detail = cell.detail if _is_interval(cell) else markdown(cell.detail)
            return f"{text}{'&ast;' * cell.starred} {detail}".strip()

        rule = ["---" if column < self.text_columns else "--:" for column in range(len(self.header))]
        rows = [list(map(markdown, self.header)), rule, *([spell(cell) for cell in row] for row in self.cells)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join(
            filter(None, [self.title and f"**{markdown(self.title)}**", table, *map(markdown, self.footnotes)])
        )

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package. The title and the footnotes become comments."""

        def spell(cell: Cell) -> str:
            text = rf"\textbf{{{latex(cell.text)}}}" if cell.bold else latex(cell.text)
            detail = cell.detail if _is_interval(cell) else latex(cell.detail)
            return text + "$^{*}$" * cell.starred + (rf" {{\scriptsize {detail}}}" if detail else "")

        columns = "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)
        lines = [
            *(f"% {latex(text)}" for text in (self.title, *self.footnotes) if text),
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            " & ".join(map(latex, self.header)) + r" \\",
            r"\midrule",
            *(" & ".join(map(spell, row)) + r" \\" for row in self.cells),
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join(lines)


def printable(text: str) -> str:
    r"""
    >>> print(printable("\x1b[31mred"))
    \x1b[31mred
    """
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", printable(text)).translate(_HTML_ENTITIES)


def latex(text: str) -> str:
    return printable(text).translate(_LATEX_SPECIALS)


def to_csv(records: Sequence[Mapping[str, Any]]) -> str:
    """A text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def spell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return "'" * bool(_FORMULA_START.match(value)) + printable(value)

    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerows(map(spell, row) for row in [*records[:1], *(record.values() for record in records)])
    return stream.getvalue()


def _is_interval(cell: Cell) -> bool:
    """Its brackets are harmless, and read better unescaped."""
    return re.fullmatch(r"\[[-+\d., ]+\]", cell.detail) is not None
