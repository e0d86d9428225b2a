import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command()
@options.output_format
def command(format_name: str) -> None:
    """List the metrics, their options and what they need.

    \b
    Options ride on a metric's name:
      viqar-eval score preds.jsonl refs.jsonl -m bertscore:idf=true,cider:idf=train.jsonl
    """
    from viqar_eval.report.catalogue import catalogue_grids

    catalogue = viqar_eval.list_metrics()
    output.show(catalogue, format_name, lambda: catalogue_grids(catalogue))
