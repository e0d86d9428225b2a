import shlex
from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.group()
def command() -> None:
    """Run a blinded human study, as in the ViQAR or the XQA paper.

    `make` writes a page for each rater. They open it in a browser, and send back a file. `analyse` reads those.

    \b
    Examples:
      viqar-eval study make preds.jsonl --refs val.jsonl --images vcr1images -o turing
      viqar-eval study analyse turing --rated rated.jsonl
    """


@command.command(cls=options.HeadedCommand)
@click.argument("predictions", metavar="PREDS [PREDS ...]", nargs=-1, required=True)
@click.option("-o", "--output", metavar="FOLDER", required=True, help="A new folder, for the key and the pages.")
@click.option("--refs", metavar="REFS", help="The questions and the ground truth, for the viqar design.")
@options.choice("--design", among=["viqar", "xqa"], help="Five criteria from 1 to 5, or the relevance of evidence.")
@click.option("--images", metavar="FOLDER", help="Where the items' images are.")
@click.option("--raters", type=int, metavar="N", help="How many pages to make.  [default: 30; 4 for xqa]")
@click.option("--items", type=int, metavar="N", help="Items for each rater.  [default: 50; 110 for xqa]")
@click.option("--overlap", type=int, metavar="N", help="Raters who see each sample.  [default: 3; 2 for xqa]")
@click.option("--truth", type=float, metavar="SHARE", help="The share that is ground truth.  [default: 0.32]")
@click.option("--verbatim", is_flag=True, help="Keep capitals, final stops and spacing, which may reveal the author.")
@options.names
@click.option("--seed", type=int, metavar="N", help="Seeds the draw and the shuffles.  [default: 0]")
@options.reading
def make(predictions: tuple[str, ...], **rest: Any) -> None:
    """Write the key, and a self-contained page for each rater.

    \b
    Examples:
      viqar-eval study make old.jsonl new.jsonl --refs val.jsonl --images vcr1images -o turing
      viqar-eval study make attention.jsonl language-only.jsonl --design xqa -o evidence
    """
    from viqar_eval.errors import counted
    from viqar_eval.report.grid import printable

    study = viqar_eval.make_study(*predictions, **options.given(rest))
    output.say_notes(study.notes)
    folder = study.key.parent
    next_command = shlex.join(["viqar-eval", "study", "analyse", str(folder)])
    for line in (
        f"wrote {counted(len(study.pages), 'page')} of {counted(study.items, 'item')} to {folder / 'pages'}",
        f"send each rater one page, and keep {study.key} to yourself",
        f"put the files that they return in {folder / 'ratings'}, and run: {next_command}",
    ):
        click.echo(printable(line))


@command.command()
@click.argument("study", metavar="FOLDER")
@click.argument("ratings", nargs=-1)
@click.option("--rated", metavar="FILE.jsonl", help="Write the texts with their ratings here, for correlate.")
@options.output_format
@options.resampling()
def analyse(study: str, ratings: tuple[str, ...], format_name: str, **rest: Any) -> None:
    """Unblind the ratings, and print the paper's table.

    RATINGS are the files that raters saved, or folders of them; by default, FOLDER/ratings.
    """
    analysis = viqar_eval.analyse_study(study, *ratings, **options.given(rest))
    output.show(analysis, format_name, lambda: analysis.grids)
    output.say_notes(analysis.notes)
