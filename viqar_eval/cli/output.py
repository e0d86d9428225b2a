"""Results go to standard output; notes and errors go to standard error."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import click

from viqar_eval.files import ITEMS_FILE, LEADERBOARD_FILE, RUN_FILE, atomic_write, check_outputs

if TYPE_CHECKING:
    from viqar_eval.evaluation.run import Run
    from viqar_eval.report.grid import Grid

GATE_FAILED, BAD_INPUT, MISSING = 1, 2, 3

_UNWRAPPED_WIDTH = 10_000
_COLOURS = {"error": "red", "note": "yellow"}


class Result(Protocol):
    def to_dict(self) -> dict[str, Any]: ...

    def to_records(self) -> list[dict[str, Any]]: ...


def show(result: Result, format_name: str, grids: Callable[[], Sequence["Grid"]]) -> None:
    """Print a result in the format that `--format` names."""
    from viqar_eval.report.grid import to_csv

    if format_name == "json":
        click.echo(_to_json(result.to_dict()))
    elif format_name == "csv":
        click.echo(to_csv(result.to_records()), nl=False)
    else:
        show_grids(grids(), format_name)


def _to_json(value: object) -> str:
    """Other scripts stay readable, but what a terminal would obey is escaped."""
    from viqar_eval.report.grid import UNPRINTABLE

    lines = json.dumps(value, indent=2, allow_nan=False, ensure_ascii=False).split("\n")
    return "\n".join(UNPRINTABLE.sub(lambda match: json.dumps(match[0])[1:-1], line) for line in lines)


def show_run(run: "Run", format_name: str, with_unread: bool = False) -> None:
    """The scores, how the files were read, and the notes. JSON and CSV have no room for a second table."""
    from viqar_eval.report.scores import run_grids, unread_grid

    show(run, format_name, lambda: [*run_grids(run), *[unread_grid(run)] * with_unread])
    if run.reading and format_name == "csv":
        say("note", run.reading.summary)
    say_notes(run.notes)
    if with_unread and format_name in ("json", "csv"):
        say_notes(f"unread, id {key}: {reply[-200:]}" for key, reply in run.unread.items())


def show_grids(grids: Sequence["Grid"], format_name: str = "table") -> None:
    if format_name != "table":
        click.echo("\n\n".join(each.to_markdown() if format_name == "markdown" else each.to_latex() for each in grids))
        return

    from rich.console import Console

    from viqar_eval.report.grid import printable

    width = None if sys.stdout.isatty() else _UNWRAPPED_WIDTH
    console = Console(width=width, markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        for grid in grids:
            if grid.title:
                console.print(printable(grid.title), style="bold", end="\n\n")
            console.print(grid.to_terminal(console.width))
            console.print()
            for footnote in grid.remarks:
                console.print(printable(footnote), style="dim")
            console.line(bool(grid.remarks))
    click.echo("\n".join(line.rstrip() for line in captured.get().rstrip().split("\n")))


def say(kind: str, message: str) -> None:
    from viqar_eval.report.grid import printable

    click.echo(f"{click.style(kind + ':', fg=_COLOURS[kind], bold=True)} {printable(message)}", err=True)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say("note", note)


def check_run_outputs(
    run_path: str | None,
    items_path: str | None,
    inputs: list[str],
    metrics: Iterable[str] | None,
    leaderboard: str | None = None,
) -> None:
    """Refuse now, rather than after the work. A metric's options may name input files too."""
    named = [
        part for spelling in metrics or () for part in re.split(r",|::|:[\w-]+=", spelling) if os.path.isfile(part)
    ]
    check_outputs([(run_path, RUN_FILE), (items_path, ITEMS_FILE), (leaderboard, LEADERBOARD_FILE)], [*inputs, *named])


def write_run(run: "Run", run_path: str | None, items_path: str | None) -> None:
    """What `-o` and `--items` ask for."""
    if run_path:
        run.save(run_path)
    if items_path:
        import msgspec

        with atomic_write(items_path) as stream:
            stream.writelines(msgspec.json.encode(record) + b"\n" for record in run.item_scores())


def exit_if_incomplete(*runs: "Run") -> None:
    """Exit with 3 if some metric could not load, once everything else has been printed."""
    from viqar_eval.report.scores import by_reason

    missing = by_reason((each.metric, each.reason) for run in runs for each in run.measurements if each.is_missing)
    for line in missing:
        say("error", line)
    if missing:
        raise SystemExit(MISSING)
