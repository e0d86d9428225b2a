from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output
from viqar_eval.files import refuse_to_overwrite


@click.command()
@click.argument("rated", nargs=-1, required=True)
@options.metrics(default="lexical")
@click.option("--refs", metavar="REFS", help="The references, for a rated file that holds none.")
@click.option("--by", metavar="KEY", multiple=True, help="Split each dataset further, by a key such as system.")
@options.choice(
    "--statistic", among=["spearman", "pearson", "kendall-b", "kendall-c"], help="The coefficient to test and plot."
)
@click.option("--plot", "plot_path", metavar="FILE.png", help="Draw the result, as PNG, SVG or PDF.")
@options.protocol
@options.output_format
@options.resampling()
@options.hardware
def command(rated: tuple[str, ...], plot_path: str | None, format_name: str, **rest: Any) -> None:
    """Measure how well metrics agree with human ratings.

    Each RATED file holds texts with their references and ratings: our JSON Lines, which `study analyse --rated`
    also writes, or the files of KPQA or THumB as they are.

    \b
    Examples:
      viqar-eval correlate rated.jsonl
      viqar-eval correlate rated.jsonl -m meteor,bertscore,support --plot agreement.png
      viqar-eval correlate marco_all.csv nrqa_mhpgm.csv --statistic pearson
    """
    refuse_to_overwrite([plot_path], [*rated, rest["refs"]])
    if plot_path:
        from viqar_eval.study.correlation_plot import plot_format

        plot_format(plot_path)  # A wrong name is refused before the long work.
    result = viqar_eval.correlate(rated, **options.given(rest))
    output.show(result, format_name, result.to_grids)
    output.say_notes(result.notes)
    if plot_path:
        result.plot(plot_path)
    for metric, reason in result.missing.items():
        output.say("error", f"{metric}: {reason}")
    if result.missing:
        raise SystemExit(output.MISSING)
