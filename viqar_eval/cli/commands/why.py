from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command(cls=options.HeadedCommand)
@click.argument("predictions", metavar="PREDS")
@click.argument("references", metavar="REFS")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option(
    "-m", "--metric", metavar="NAME", default="support", show_default=True, help="One metric, with any options."
)
@options.protocol
@options.output_format
@options.reading
@options.images
@options.device
@options.precision
def command(predictions: str, references: str, ids: tuple[str, ...], format_name: str, **rest: Any) -> None:
    """Show why items got their scores.

    Each answer and rationale gets its metric's reason, such as support's score for each sentence, and the texts that
    it was judged against. Only the items named are scored; without an ID, all are.

    \b
    Examples:
      viqar-eval why preds.jsonl refs.jsonl q1 q7
      viqar-eval why preds.jsonl refs.jsonl q1 -m judge:model=NAME:url=http://localhost:8000/v1
      viqar-eval why preds.jsonl refs.jsonl --field rationale --format csv > reasons.csv
    """
    from viqar_eval.report.reasons import account_grids

    result = viqar_eval.why(predictions, references, ids or None, **options.given(rest))
    output.show(result, format_name, lambda: account_grids(result))
    output.say_notes(result.notes)
