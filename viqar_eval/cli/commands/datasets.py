import click

import viqar_eval
from viqar_eval.cli import options, output


@click.command()
@options.output_format
def command(format_name: str) -> None:
    """List the datasets whose files are known exactly.

    Each is recognised by its keys. --dataset NAME names one instead, and --dataset general turns this off.
    """
    from viqar_eval.report.grid import Grid

    datasets = viqar_eval.list_datasets()
    header = ["name", "accuracy", "summary"]
    output.show(
        datasets,
        format_name,
        lambda: [Grid(header, [list(each.values()) for each in datasets.to_records()], text_columns=3)],
    )
