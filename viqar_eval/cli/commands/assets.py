import shlex
from typing import TYPE_CHECKING

import click

import viqar_eval
from viqar_eval.cli import options, output

if TYPE_CHECKING:
    from viqar_eval.evaluation.assets import Assets


@click.group()
def command() -> None:
    """List, download and check the metrics' model files.

    A NAME is an asset, a metric, a set of metrics, hf:MODEL or a TensorFlow Hub handle.

    \b
    Examples:
      viqar-eval assets list
      viqar-eval assets fetch paper
      viqar-eval assets fetch infersent:version=2 hf:FacebookAI/roberta-base
      viqar-eval assets verify
    """


@command.command("list")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.output_format
def list_command(names: tuple[str, ...], format_name: str) -> None:
    """Show each asset's size, licence, source and state."""
    _show(viqar_eval.list_assets(*names), format_name)


@command.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@options.output_format
def fetch(names: tuple[str, ...], format_name: str) -> None:
    """Download what is absent or damaged.

    No other command downloads model files from hosts other than the Hugging Face hub.
    """
    _show(viqar_eval.fetch_assets(*names), format_name)


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.output_format
def verify(names: tuple[str, ...], format_name: str) -> None:
    """Compare every file with its checksum.

    It exits with 3 if an asset is damaged, or if one that you name is absent or has no checksums here.
    """
    assets = viqar_eval.verify_assets(*names)
    _show(assets, format_name)
    if wanting := assets.named("damaged", "absent", "unchecked") if names else assets.named("damaged"):
        raise viqar_eval.MissingError(f"not ready: run `viqar-eval assets fetch {shlex.join(wanting)}`")


def _show(assets: "Assets", format_name: str) -> None:
    from viqar_eval.report.assets import asset_grids

    output.show(assets, format_name, lambda: asset_grids(assets))
    if not assets.assets:
        output.say("note", "no model file is needed for that")
