from typing import Any

import click

from viqar_eval.cli import options, output


@click.command()
@options.choice("--preset", among=["demo", "small", "paper"], help="Synthetic data, --items, or the paper's recipe.")
@click.option("-o", "--output", "folder", metavar="FOLDER", help="For all files.  [default: reproduce-PRESET]")
@click.option("--vcr", metavar="FOLDER", help="With train.jsonl, val.jsonl and vcr1images.")
@click.option("--items", metavar="FILE", help="Images, questions, answers and rationales, to be split by image.")
@click.option("--bottom-up", metavar="PATH", help="Bottom-up features, instead of a ResNet's.")
@click.option("--captions", metavar="FILE|hf:NAME", help="Captions by image, or a model to write them.")
@click.option("--hub-model", metavar="NAME", help="Add a column for this vision-language model.")
@options.pairs("--predictions", metavar="COLUMN=FILE", help="Train nothing, and tabulate these files.")
@click.option("--refs", metavar="FILE", help="The references of --predictions.")
@options.pairs("--dataset", "datasets", metavar="NAME=FILE", help="Add a row to Table 4, such as VQA-X=test.json.")
@options.metrics(default="the preset's")
@options.pairs("--set", "settings", metavar="KEY=VALUE", help="Change a setting of the models, such as epochs=10.")
@click.option("--jobs", type=int, metavar="N", help="Models to train at once.  [default: 1; for the demo, one a core]")
@options.output_format
@options.device
def command(preset: str, folder: str | None, format_name: str, **rest: Any) -> None:
    """Make the ViQAR paper's Tables 1, 2, 4 and S1.

    Makes features, trains, generates and scores, skipping what an earlier run finished. The tables are also
    written to the folder, as Markdown, LaTeX, HTML and JSON.

    \b
    Examples:
      viqar-eval reproduce --preset demo
      viqar-eval reproduce --preset paper --vcr vcr/ --bottom-up features.tsv --dataset VQA-X=vqaX_test.json
      viqar-eval reproduce --preset small --items items.jsonl --hub-model HuggingFaceTB/SmolVLM-256M-Instruct
      viqar-eval reproduce --preset paper --refs val.jsonl --predictions q+i+c=a.jsonl --predictions q+i=b.jsonl
    """
    from viqar_eval.reproduce.pipeline import reproduce_tables

    reproduction = reproduce_tables(preset, folder, **options.given(rest))
    output.show(reproduction, format_name, lambda: reproduction.grids)
    output.say_notes(
        [*reproduction.notes, f"the tables are in {reproduction.folder}, as tables.md, .tex, .html and .json"]
    )
    output.exit_if_incomplete(*reproduction.runs)
