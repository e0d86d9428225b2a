from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command(cls=options.HeadedCommand)
@click.argument("predictions", metavar="PREDS")
@click.argument("references", metavar="REFS", nargs=-1, required=True)
@options.metrics(default="lexical, or an accuracy for short answers")
@options.protocol
@options.output_format
@options.run_files
@options.option("--unread", is_flag=True, help="List the replies that could not be read.", heading=options.OUTPUT)
@options.meta
@options.by
@options.correct
@options.pairs("--item-scores", metavar="NAME=FILE", help="Add item scores from another tool.")
@options.reading
@options.resampling()
@options.hardware
def command(
    predictions: str,
    references: tuple[str, ...],
    format_name: str,
    items_path: str | None,
    run_path: str | None,
    unread: bool,
    **rest: Any,
) -> None:
    """Score predictions against references.

    A prediction is an answer and a rationale, or a chat model's whole reply. Files may be JSON, CSV, Parquet,
    Excel or one text per line, and references may be a dataset's own file (see `viqar-eval datasets`).
    Several plain-text REFS give several references for each line. A dash reads standard input.

    \b
    Examples:
      viqar-eval score preds.jsonl refs.jsonl
      viqar-eval score preds.jsonl val.jsonl -m paper --protocol nlg-eval
      viqar-eval score preds.jsonl refs.jsonl -m meteor,cider --by question_type
      viqar-eval score nlxgpt.json vqaX_test.json --correct nlx-gpt --format latex
      viqar-eval score preds.jsonl refs.jsonl -o model.run --items items.jsonl
    """
    inputs = [predictions, *references, *rest["item_scores"].values()]
    output.check_run_outputs(run_path, items_path, inputs, rest["metrics"])
    run = viqar_eval.score(
        predictions, references[0] if len(references) == 1 else _existing(references), **options.given(rest)
    )
    output.write_run(run, run_path, items_path)
    output.show_run(run, format_name, unread)
    if format_name == "table" and not rest["metrics"]:
        output.say(
            "note", "-m paper gives the ViQAR paper's ten metrics, -m hub those whose models download by themselves"
        )
    output.exit_if_incomplete(run)


def _existing(paths: tuple[str, ...]) -> list[str]:
    """In the API, a list of strings that are not files would be the references themselves."""
    return [str(click.Path(exists=True, dir_okay=False).convert(path, None, None)) for path in paths]
