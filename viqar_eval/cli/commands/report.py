from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command()
@click.argument("runs", metavar="RUN [RUN ...]", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FILE.html", required=True, help="The page to write.")
@click.option("--images", metavar="FOLDER", help="Embed thumbnails of the items' images, found in this folder.")
@click.option("--image-budget", type=float, metavar="MB", help="The most that thumbnails may add.  [default: 20]")
@options.by
@options.names
@click.option("--title", help="The page's heading.")
def command(runs: tuple[str, ...], **rest: Any) -> None:
    """Write one self-contained HTML page on saved runs.

    It holds the scores, the differences from the first run, distributions, slices, and every item to search and
    sort, with METEOR's matches highlighted. `score -o RUN` and `vcr-classify -o RUN` save runs.

    \b
    Examples:
      viqar-eval report model.run -o report.html
      viqar-eval report old.run new.run --images vcr1images --by question_type -o report.html
    """
    from viqar_eval.report.grid import printable

    report = viqar_eval.write_report(*runs, **options.given(rest))
    output.say_notes(report.notes)
    click.echo(printable(f"wrote {report.path}"))
