from typing import Any

import click

from viqar_eval.cli import options, output

_DATA, _SYSTEMS = "Data", "Systems"


@click.command(cls=options.HeadedCommand)
@options.choice(
    "--preset", among=["demo", "small", "e-snli-ve", "paper"], help="Synthetic data, --items, or the paper's recipe."
)
@options.option(
    "-o",
    "--output",
    "folder",
    metavar="FOLDER",
    help="For all files.  [default: reproduce-PRESET]",
    heading=options.OUTPUT,
)
@options.option("--vcr", metavar="FOLDER", help="With train.jsonl, val.jsonl and vcr1images.", heading=_DATA)
@options.option(
    "--items",
    metavar="FILE",
    multiple=True,
    help="Questions, answers and rationales, to be split by image.",
    heading=_DATA,
)
@options.option(
    "--images", metavar="FOLDER", help="Where image names start.  [default: beside the questions]", heading=_DATA
)
@options.option("--bottom-up", metavar="PATH", help="Bottom-up features, instead of a ResNet's.", heading=_DATA)
@options.option(
    "--captions", metavar="FILE|hf:NAME", help="Captions by image, or a model to write them.", heading=_DATA
)
@options.option("--hub-model", metavar="NAME", help="Add a row for this vision-language model.", heading=_SYSTEMS)
@options.option(
    "--predictions",
    "files",
    metavar="SYSTEM=FILE",
    multiple=True,
    help="Train nothing, and tabulate these files. Repeat a SYSTEM for more seeds.",
    heading=_SYSTEMS,
)
@options.option("--refs", metavar="FILE", help="The references of --predictions.", heading=_DATA)
@options.option(
    "--dataset",
    "named",
    metavar="NAME[=FILE]",
    multiple=True,
    help="Name the dataset of the questions; with a FILE, add a row to Table 4.",
    heading=_DATA,
)
@options.metrics(default="the preset's")
@options.option(
    "--variant",
    "variants",
    metavar="NAME[:KEY=VALUE]",
    multiple=True,
    help="Train these, and not the preset's; can be repeated.",
    heading=_SYSTEMS,
)
@options.option(
    "--seeds",
    type=int,
    metavar="N",
    help="Train each variant N times, to test their differences.  [default: 1]",
    heading=_SYSTEMS,
)
@options.pairs(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    help="Change a setting of the models, such as epochs=10.",
    heading=_SYSTEMS,
)
@options.option(
    "--jobs",
    type=int,
    metavar="N",
    help="Models to train at once.  [default: 1; for small ones, one a core]",
    heading=options.HARDWARE,
)
@options.output_format
@options.device
def command(
    preset: str, folder: str | None, named: tuple[str, ...], files: tuple[str, ...], format_name: str, **rest: Any
) -> None:
    """Make the ViQAR paper's Tables 1, 2, 4 and S1.

    Makes features, trains, generates and scores, skipping what an earlier run finished. The tables are also
    written to the folder, as Markdown, LaTeX, HTML and JSON.

    \b
    Examples:
      viqar-eval reproduce --preset demo --seeds 3
      viqar-eval reproduce --variant q+i+c --variant q+i+c:own_drafts=1:warm_epochs=1 --seeds 3
      viqar-eval reproduce --preset paper --vcr vcr/ --bottom-up features.tsv --dataset VQA-X=vqaX_test.json
      viqar-eval reproduce --preset small --items items.jsonl --hub-model HuggingFaceTB/SmolVLM-256M-Instruct
      viqar-eval reproduce --preset paper --refs val.jsonl --predictions q+i+c=a.jsonl --predictions q+i=b.jsonl
    """
    from viqar_eval.reproduce.pipeline import reproduce_tables

    rows = options.by_name(each.split("=", 1) for each in named if "=" in each)
    dataset = options.by_name(("dataset", each) for each in named if "=" not in each)
    predictions: dict[str, list[str]] = {}
    for system, is_pair, path in (each.partition("=") for each in files):
        if not is_pair:
            raise click.BadParameter("write it as SYSTEM=FILE", param_hint="'--predictions'")
        predictions.setdefault(system, []).append(path)
    reproduction = reproduce_tables(
        preset, folder, predictions=predictions, datasets=rows, **dataset, **options.given(rest)
    )
    output.show(reproduction, format_name, lambda: reproduction.grids)
    output.say_notes(
        [*reproduction.notes, f"the tables are in {reproduction.folder}, as tables.md, .tex, .html and .json"]
    )
    output.exit_if_incomplete(*reproduction.runs)
