"""A table, and its spelling in each text format. Users' text is escaped here and nowhere else."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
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
        "±": r"$\pm$",
        "×": r"$\times$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "–": "--",
    }
)
_FIT_TO_PAGE = r"\providecommand{\resizebox}[3]{#3}\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
"""Shrinks a wide table if the graphicx package is loaded, and compiles without it."""
_NARROWEST_TEXT = 12
_FORMULA_START = re.compile(r"\s*[=+\-@]")


class Cell(NamedTuple):
    text: str
    detail: str = ""
    """Shown after the text and more faintly, as an interval is."""
    bold: bool = False
    starred: bool = False


class Span(NamedTuple):
    """A heading over neighbouring columns."""

    text: str
    start: int
    width: int


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    title: str = ""
    footnotes: Sequence[str] = ()
    text_columns: int = 1
    """How many columns hold words, and align left, before the numbers begin."""
    groups: Sequence[Sequence[str]] = ()
    """Rows above the header, with a heading for each column. Neighbours share one if they also agree above it."""
    legend: str = ""
    """What the marks mean. Unlike the footnotes, LaTeX prints it."""

    @property
    def spans(self) -> list[list[Span]]:
        rows = []
        for depth, headings in enumerate(self.groups, 1):
            runs = groupby(range(len(headings)), list(zip(*self.groups[:depth], strict=True)).__getitem__)
            rows.append([Span(headings[start], start, 1 + len(rest)) for _, (start, *rest) in runs])
        return rows

    @property
    def remarks(self) -> list[str]:
        """All that goes below the table."""
        return [*[self.legend] * bool(self.legend), *self.footnotes]

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]

    def to_terminal(self, width: int) -> "Table":
        from rich import box
        from rich.table import Table
        from rich.text import Text

        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        # In a narrow terminal names fold before numbers do. Numbers fold too rather than be cut off.
        numbers = [row[self.text_columns :] for row in (*([*map(Cell, row)] for row in self._headings()), *self.cells)]
        needed = sum(
            2 + max(len(" ".join(cell[:2]).strip()) + cell.starred for cell in column)
            for column in zip(*numbers, strict=False)
        )
        keep_whole = needed + _NARROWEST_TEXT * self.text_columns <= width
        for column, names in enumerate(zip(*self._headings(), strict=True)):
            is_text = column < self.text_columns
            heading = Text("\n".join(map(printable, names)))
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
        first, *others = ([*map(markdown, row)] for row in self._headings())
        rows = [first, rule, *others, *([spell(cell) for cell in row] for row in self.cells)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return "\n\n".join(
            filter(None, [self.title and f"**{markdown(self.title)}**", table, *map(markdown, self.remarks)])
        )

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package. The title and the footnotes become comments."""

        def spell(cell: Cell) -> str:
            text = rf"\textbf{{{latex(cell.text)}}}" if cell.bold else latex(cell.text)
            detail = cell.detail if _is_interval(cell) else latex(cell.detail)
            star = r"\rlap{$^{*}$}" if self.groups and not detail else "$^{*}$"  # It keeps the digits in line.
            return text + star * cell.starred + (rf" {{\scriptsize {detail}}}" if detail else "")

        lines = [
            rf"\begin{{tabular}}{{{'l' * self.text_columns}{'r' * (len(self.header) - self.text_columns)}}}",
            r"\toprule",
        ]
        for spans in self.spans:
            lines.append(
                " & ".join(rf"\multicolumn{{{each.width}}}{{c}}{{{latex(each.text)}}}" for each in spans) + r" \\"
            )
            lines.append(
                "".join(rf"\cmidrule(lr){{{start + 1}-{start + width}}}" for text, start, width in spans if text)
            )
        lines += [" & ".join(map(latex, self.header)) + r" \\", r"\midrule"]
        lines += [*(" & ".join(map(spell, row)) + r" \\" for row in self.cells), r"\bottomrule", r"\end{tabular}"]
        if self.legend:
            legend = rf"\par\smallskip\noindent\parbox{{\linewidth}}{{\scriptsize {latex(self.legend)}}}\par"
            lines = [r"\begingroup\noindent" + _FIT_TO_PAGE, *lines[:-1], lines[-1] + "}", legend + r"\endgroup"]
        return "\n".join([*(f"% {_comment(text)}" for text in (self.title, *self.footnotes) if text), *lines])

    def _headings(self) -> list[Sequence[str]]:
        """For formats without spans: each group's heading stands over its first column."""
        above = [[text for span in spans for text in (span.text, *[""] * (span.width - 1))] for spans in self.spans]
        return [*above, self.header]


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


def _comment(text: str) -> str:
    """A signature can be copied from a LaTeX comment as it is."""
    return text if re.fullmatch(r"[\w |=:.,()/@+-]*", text, re.ASCII) else latex(text)


def _is_interval(cell: Cell) -> bool:
    """Its brackets are harmless, and read better unescaped."""
    return re.fullmatch(r"\[[-+\d., ]+\]", cell.detail) is not None
