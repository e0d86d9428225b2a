"""Options that several commands share. Each is passed on to the API under the same name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_OWN = "Options"
OUTPUT, READING, RESAMPLING, HARDWARE = "Output", "Reading the files", "Intervals and tests", "Hardware"


class HeadedOption(click.Option):
    def __init__(self, *arguments: Any, heading: str = _OWN, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.heading = heading


class HeadedCommand(click.Command):
    """A command whose help lists each option under its heading."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {_OWN: []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "heading", _OWN), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def option(*names: str, **attributes: Any) -> Callable[[Command], Command]:
    """`click.option`, which also takes a `heading`."""
    return click.option(*names, cls=HeadedOption, **attributes)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def pairs(*names: str, metavar: str, help: str, heading: str = _OWN) -> Callable[[Command], Command]:
    """A repeatable option of the form NAME=VALUE, given to the command as a dict."""

    def parse(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        if any("=" not in value for value in values):
            raise click.BadParameter(f"write it as {metavar}")
        return by_name(value.split("=", 1) for value in values)

    return option(*names, metavar=metavar, multiple=True, callback=parse, help=help, heading=heading)


def by_name(entries: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Pairs of a name and a value. A later value must not silently replace an earlier one."""
    named: dict[str, Any] = {}
    for name, value in entries:
        if named.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given two values, {named[name]} and {value}")
    return named


def choice(*names: str, among: list[str], help: str, heading: str = _OWN) -> Callable[[Command], Command]:
    """An option whose default is the first choice."""
    kind = click.Choice(among, case_sensitive=False)
    return option(*names, type=kind, default=among[0], show_default=True, help=help, heading=heading)


def metrics(default: str) -> Callable[[Command], Command]:
    return option(
        "-m",
        "--metrics",
        metavar="NAMES",
        multiple=True,
        callback=lambda _context, _parameter, names: names or None,
        help=f"Metrics or sets, separated by commas; can be repeated.  [default: {default}]",
    )


def resampling(default: int = 1000) -> Callable[[Command], Command]:
    help = f"How many random resamples to draw.  [default: {default}]"
    return together(option("--resamples", type=int, metavar="N", help=help, heading=RESAMPLING), seed)


def formats(*others: str) -> Callable[[Command], Command]:
    among = ["table", "json", "csv", "markdown", "latex", *others]
    return choice("--format", "format_name", among=among, help="How to print the result.", heading=OUTPUT)


def given(options: dict[str, Any]) -> Any:
    """The options that have a value, to pass on as keywords."""
    return {name: value for name, value in options.items() if value is not None}


output_format = formats()
protocol = choice(
    "--protocol", among=["coco", "nlg-eval"], help="How text is tokenised: as COCO's tool or as the ViQAR paper does."
)
run_files = together(
    option("--items", "items_path", metavar="FILE.jsonl", help="Write every item's scores here.", heading=OUTPUT),
    option(
        "-o",
        "--output",
        "run_path",
        metavar="RUN",
        help="Save the run, for table, compare, check and report.",
        heading=OUTPUT,
    ),
)
names = option(
    "--names",
    metavar="NAMES",
    callback=lambda _context, _parameter, text: text and [name.strip() for name in text.split(",")],
    help="What to call the systems, separated by commas.",
)
by = option("--by", metavar="KEY", multiple=True, help="Also score each value of this key of the references.")
correct = option(
    "--correct",
    metavar="RULE",
    help="Add task accuracy and the filtered and scaled rationale scores. RULE is nlx-gpt, e-vil, an accuracy such "
    "as exact-match, options:metric=METRIC, or METRIC:threshold=NUMBER.",
)
dataset = option("--dataset", metavar="NAME", help="Name the dataset; `datasets` lists them.", heading=READING)
images = option("--images", metavar="FOLDER", help="The folder of the items' images.", heading=READING)
meta = pairs(
    "--meta", metavar="KEY=VALUE", help="Keep a fact in the run, such as system, dataset or seed.", heading=OUTPUT
)
reading = together(
    dataset,
    option(
        "--missing",
        type=click.Choice(["error", "empty", "skip"], case_sensitive=False),
        help="Whether ids without a prediction are an error, score 0, or are left out.  [default: error]",
        heading=READING,
    ),
    option("--field", type=click.Choice(["answer", "rationale"]), help="Score this field alone.", heading=READING),
    option(
        "--replies",
        metavar="HOW",
        help="How to read whole replies: auto, off, a pattern with the groups answer and rationale, FILE.py::FUNCTION, "
        "or judge:model=NAME:url=URL to let a model read those that the rules cannot.  [default: auto]",
        heading=READING,
    ),
    option(
        "--split-because/--no-split-because",
        default=None,
        help="Split every reply at `because`, or none.",
        heading=READING,
    ),
    pairs(
        "--label",
        "labels",
        metavar="ANSWER=LABEL",
        help="Read this predicted answer as that label of the references.",
        heading=READING,
    ),
    pairs(
        "--pred-key",
        "pred_keys",
        metavar="FIELD=KEY",
        help="The predictions' key for id, answer, rationale or text.",
        heading=READING,
    ),
    pairs("--ref-key", "ref_keys", metavar="FIELD=KEY", help="The same for the references.", heading=READING),
    pairs("--where", metavar="KEY=VALUE", help="Keep only the records that have this value.", heading=READING),
    choice(
        "--tags",
        among=["class", "overall", "digits"],
        help="Write VCR's tags as tie1 (numbered within the class), tie9 (among all objects) or 9.",
        heading=READING,
    ),
)
seed = option("--seed", type=int, metavar="N", help="The seed of the resampling.  [default: 0]", heading=RESAMPLING)
device = option(
    "--device",
    metavar="DEVICE",
    default="auto",
    show_default=True,
    help="Where neural models run, such as cpu, cuda, cuda:1 or mps.",
    heading=HARDWARE,
)
precision = choice("--precision", among=["fp32", "bf16"], help="The precision of transformers.", heading=HARDWARE)
hardware = together(
    images,
    device,
    precision,
    option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster.", heading=HARDWARE),
)
