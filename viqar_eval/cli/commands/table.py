from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command(cls=options.HeadedCommand)
@click.argument("runs", metavar="RUN [RUN ...]", nargs=-1, required=True)
@options.metrics(default="all that the runs have")
@click.option(
    "--fields",
    metavar="NAMES",
    help="Show only these, in this order: task, answer, rationale (or unfiltered), filtered, scaled, mean, overall.",
)
@click.option(
    "--baseline",
    metavar="SYSTEM",
    multiple=True,
    help="Star what differs from this system; repeat it for other datasets.",
)
@options.names
@click.option("--quoted", metavar="FILE", help="Add rows of published numbers, marked as quoted.")
@click.option("--intervals", is_flag=True, help="Show the 95% interval of each score that has a single run.")
@click.option("--digits", type=int, metavar="N", help="Digits after the decimal point.  [default: 1]")
@options.formats("html")
@options.resampling(default=10_000)
def command(runs: tuple[str, ...], format_name: str, **rest: Any) -> None:
    """Make a paper's table from saved runs.

    Systems are rows, datasets stand side by side, and scores are times 100. `score --meta` names each run's system
    and dataset. Runs that differ only in `--meta seed=N` become a mean and a standard deviation.

    \b
    Examples:
      viqar-eval table old.run new.run
      viqar-eval table runs/*.run --baseline NLX-GPT -m B4,M,R,C --format latex > table.tex
      viqar-eval table runs/*.run --fields task,filtered --quoted published.csv
    """
    result = viqar_eval.table(*runs, **options.given(rest))
    if format_name == "html":
        click.echo(result.to_html())
    else:
        output.show(
            result, format_name, result.to_terminal_grids if format_name == "table" else lambda: [result.to_grid()]
        )
    output.say_notes(result.notes)
