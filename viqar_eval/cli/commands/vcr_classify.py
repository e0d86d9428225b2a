from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output
from viqar_eval.files import write_text


@click.command("vcr-classify", cls=options.HeadedCommand)
@click.argument("predictions", metavar="PREDS")
@click.argument("vcr", metavar="VCR.jsonl")
@options.metrics(default="use-distilled")
@options.protocol
@options.output_format
@options.run_files
@options.option(
    "--leaderboard",
    metavar="FILE.csv",
    help="Write VCR's submission file, by the first metric.",
    heading=options.OUTPUT,
)
@options.meta
@options.by
@options.reading
@options.resampling()
@options.hardware
def command(
    predictions: str,
    vcr: str,
    format_name: str,
    items_path: str | None,
    run_path: str | None,
    leaderboard: str | None,
    **rest: Any,
) -> None:
    """Score generated texts as multiple-choice answers.

    A reply that names an option has chosen it. Any other answer or rationale chooses the most similar of
    VCR's four options, with any metric as the similarity. A-OKVQA's file works too.

    \b
    Examples:
      viqar-eval vcr-classify preds.jsonl val.jsonl
      viqar-eval vcr-classify preds.jsonl val.jsonl -m rouge-l --by question_type
      viqar-eval vcr-classify preds.jsonl test.jsonl --leaderboard submission.csv
    """
    from viqar_eval.report.grid import to_csv

    output.check_run_outputs(run_path, items_path, [predictions, vcr], rest["metrics"], leaderboard)
    run = viqar_eval.vcr_classify(predictions, vcr, **options.given(rest))
    output.write_run(run, run_path, items_path)
    output.show_run(run, format_name)
    if run.is_incomplete and not rest["metrics"]:
        output.say("note", "-m rouge-l needs no model and no extra")
    output.exit_if_incomplete(run)
    if leaderboard:
        write_text(leaderboard, to_csv(viqar_eval.leaderboard(run)))
