from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output
from viqar_eval.files import refuse_to_overwrite


@click.command()
@click.argument("predictions", metavar="PREDS")
@click.argument("references", metavar="REFS")
@options.metrics(default="lexical")
@options.protocol
@options.output_format
@options.run_files
@options.by
@options.correct
@options.pairs("--item-scores", metavar="NAME=FILE", help="Add item scores from another tool, such as SPICE.")
@options.reading
@options.resampling()
@options.hardware
def command(
    predictions: str, references: str, format_name: str, items_path: str | None, run_path: str | None, **rest: Any
) -> None:
    """Score predictions against references.

    Files may be JSON Lines, JSON, CSV, TSV or one text per line, gzipped or not, and references may be the
    files of COCO, VCR, VQA-X, A-OKVQA or e-SNLI-VE as they are. A dash reads standard input.

    \b
    Examples:
      viqar-eval score preds.jsonl refs.jsonl
      viqar-eval score preds.jsonl val.jsonl -m paper --protocol nlg-eval
      viqar-eval score preds.jsonl refs.jsonl -m meteor,cider --by question_type
      viqar-eval score nlxgpt.json vqaX_test.json --correct exact-match --format latex
      viqar-eval score preds.jsonl refs.jsonl -o model.run --items items.jsonl
    """
    from viqar_eval.report.scores import run_grids

    refuse_to_overwrite([run_path, items_path], [predictions, references, *rest["item_scores"].values()])
    run = viqar_eval.score(predictions, references, **options.given(rest))
    output.write_run(run, run_path, items_path)
    output.show(run, format_name, lambda: run_grids(run))
    output.say_notes(run.notes)
    if format_name == "table" and not rest["metrics"]:
        output.say(
            "note", "-m paper gives the ViQAR paper's ten metrics, -m hub those whose models download by themselves"
        )
    output.exit_if_incomplete(run)
