from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command(cls=options.HeadedCommand)
@click.argument("rated", nargs=-1, required=True)
@options.metrics(default="lexical")
@click.option("--refs", metavar="REFS", help="The references, for a rated file that holds none.")
@click.option("--by", metavar="KEY", multiple=True, help="Split each dataset further, by a key such as system.")
@options.choice(
    "--statistic", among=["spearman", "pearson", "kendall-b", "kendall-c"], help="The coefficient to test and plot."
)
@options.option("--plot", metavar="FILE.png", help="Draw the result, as PNG, SVG or PDF.", heading=options.OUTPUT)
@options.protocol
@options.output_format
@options.resampling()
@options.hardware
def command(rated: tuple[str, ...], format_name: str, **rest: Any) -> None:
    """Measure how well metrics agree with human ratings.

    Each RATED file holds texts with their references and ratings: our JSON Lines, which `study analyse --rated`
    also writes, or the files of KPQA or THumB as they are.

    \b
    Examples:
      viqar-eval correlate rated.jsonl
      viqar-eval correlate rated.jsonl -m meteor,bertscore,support --plot agreement.png
      viqar-eval correlate marco_all.csv nrqa_mhpgm.csv --statistic pearson
    """
    result = viqar_eval.correlate(rated, **options.given(rest))
    output.show(result, format_name, result.to_grids)
    output.say_notes(result.notes)
    for metric, reason in result.missing.items():
        output.say("error", f"{metric}: {reason}")
    if result.missing:
        raise SystemExit(output.MISSING)
