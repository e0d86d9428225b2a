from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command(cls=options.HeadedCommand)
@click.argument("systems", metavar="A B [C ...]", nargs=-1, required=True)
@click.option("--refs", metavar="REFS", help="The references, unless every system is a saved run.")
@options.metrics(default="lexical, or all that the runs share")
@options.protocol
@options.output_format
@options.names
@click.option("--all-pairs", is_flag=True, help="Test every pair, not just each system against A.")
@options.by
@options.correct
@options.reading
@options.resampling(default=10_000)
@options.hardware
def command(systems: tuple[str, ...], format_name: str, **rest: Any) -> None:
    """Test whether systems really differ.

    Each system is a predictions file or a run saved by `score -o`, and is tested against A on every metric.

    \b
    Examples:
      viqar-eval compare old.jsonl new.jsonl --refs refs.jsonl
      viqar-eval compare base.run a.run b.run --format latex
      viqar-eval compare old.jsonl new.jsonl --refs val.jsonl --by question_type
    """
    from viqar_eval.report.comparisons import comparison_grids

    comparison = viqar_eval.compare(*systems, **options.given(rest))
    output.show(comparison, format_name, lambda: comparison_grids(comparison, for_paper=format_name != "table"))
    output.say_notes(comparison.notes)
    output.exit_if_incomplete(*comparison.runs)
