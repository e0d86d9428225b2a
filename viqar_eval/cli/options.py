"""Options that several commands share. Each is passed on to the API under the same name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def pairs(*names: str, metavar: str, help: str) -> Callable[[Command], Command]:
    """A repeatable option of the form NAME=VALUE, given to the command as a dict."""

    def parse(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
        if any("=" not in value for value in values):
            raise click.BadParameter(f"write it as {metavar}")
        return by_name(value.split("=", 1) for value in values)

    return click.option(*names, metavar=metavar, multiple=True, callback=parse, help=help)


def by_name(entries: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Pairs of a name and a value. A later value must not silently replace an earlier one."""
    named: dict[str, Any] = {}
    for name, value in entries:
        if named.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given two values, {named[name]} and {value}")
    return named


def choice(*names: str, among: list[str], help: str) -> Callable[[Command], Command]:
    """An option whose default is the first choice."""
    kind = click.Choice(among, case_sensitive=False)
    return click.option(*names, type=kind, default=among[0], show_default=True, help=help)


def metrics(default: str) -> Callable[[Command], Command]:
    return click.option(
        "-m",
        "--metrics",
        metavar="NAMES",
        multiple=True,
        callback=lambda _context, _parameter, names: names or None,
        help=f"Metrics or sets, separated by commas; can be repeated.  [default: {default}]",
    )


def resampling(default: int = 1000) -> Callable[[Command], Command]:
    return together(click.option("--resamples", type=int, metavar="N", help=f"Resamples.  [default: {default}]"), seed)


def given(options: dict[str, Any]) -> Any:
    """The options that have a value, to pass on as keywords."""
    return {name: value for name, value in options.items() if value is not None}


output_format = choice(
    "--format", "format_name", among=["table", "json", "csv", "markdown", "latex"], help="How to print the result."
)
protocol = choice(
    "--protocol", among=["coco", "nlg-eval"], help="How text is tokenised: as COCO's tool or as the ViQAR paper does."
)
run_files = together(
    click.option("--items", "items_path", metavar="FILE.jsonl", help="Write every item's scores here."),
    click.option("-o", "--output", "run_path", metavar="RUN", help="Save the run, for compare, check and report."),
)
names = click.option(
    "--names",
    metavar="NAMES",
    callback=lambda _context, _parameter, text: text and [name.strip() for name in text.split(",")],
    help="What to call the systems, separated by commas.",
)
by = click.option("--by", metavar="KEY", multiple=True, help="Also give each slice by a key of the references.")
correct = click.option(
    "--correct",
    metavar="RULE",
    help="Add task accuracy and the filtered and scaled rationale scores. RULE is nlx-gpt, e-vil, an accuracy such "
    "as exact-match, options:metric=METRIC, or METRIC:threshold=NUMBER.",
)
dataset = click.option("--dataset", metavar="NAME", help="Name the dataset of the references; see `datasets`.")
images = click.option("--images", metavar="FOLDER", help="The images, for metrics that look at them.")
meta = pairs("--meta", metavar="KEY=VALUE", help="Keep a fact in the run, such as system, dataset or seed.")
reading = together(
    dataset,
    click.option(
        "--missing",
        type=click.Choice(["error", "empty", "skip"], case_sensitive=False),
        help="Whether ids without a prediction are an error, score 0, or are left out.  [default: error]",
    ),
    click.option("--field", type=click.Choice(["answer", "rationale"]), help="Score this field alone."),
    click.option(
        "--replies",
        metavar="HOW",
        help="How to read whole replies: auto, off, a pattern with the groups answer and rationale, or "
        "FILE.py::FUNCTION.  [default: auto]",
    ),
    click.option("--split-because/--no-split-because", default=None, help="Split every reply at `because`, or none."),
    pairs(
        "--pred-key", "pred_keys", metavar="FIELD=KEY", help="The predictions' key for id, answer, rationale or text."
    ),
    pairs("--ref-key", "ref_keys", metavar="FIELD=KEY", help="The same for the references."),
    pairs("--where", metavar="KEY=VALUE", help="Keep only the records that have this value."),
    choice(
        "--tags",
        among=["class", "overall", "digits"],
        help="VCR tags as tie1 (numbered within the class), tie9 (among all objects) or 9.",
    ),
)
seed = click.option("--seed", type=int, metavar="N", help="Seeds the resampling.  [default: 0]")
device = click.option("--device", default="auto", show_default=True, help="For neural models: cpu, cuda, cuda:1, mps.")
hardware = together(
    images,
    device,
    choice("--precision", among=["fp32", "bf16"], help="For transformer encoders."),
    click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this Dask cluster."),
)
