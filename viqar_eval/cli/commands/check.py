from pathlib import Path
from typing import Any

import click

import viqar_eval
from viqar_eval.cli import options, output
from viqar_eval.files import JUNIT_FILE, SUMMARY_FILE, check_outputs, write_text


def _parse_tolerances(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    parts = [value.rpartition("=") for value in values]
    try:
        return options.by_name((name or "*", float(number)) for name, _, number in parts)
    except ValueError as error:
        raise click.BadParameter("write it as 0.005, cider=0.02 or rationale.cider=0.02") from error


@click.command(cls=options.HeadedCommand)
@click.argument("run")
@click.argument("baseline")
@options.metrics(default="all that the baseline has")
@click.option(
    "-t",
    "--tolerance",
    metavar="[METRIC=]DROP",
    multiple=True,
    callback=_parse_tolerances,
    help="The drop that is allowed, in the metric's own units; can be repeated.  [default: 1e-6]",
)
@click.option("--significant", is_flag=True, help="Fail only drops that a paired test finds real.")
@options.seed
@options.output_format
@options.option("--junit", metavar="FILE.xml", help="Write the verdicts as JUnit XML.", heading=options.OUTPUT)
@options.option(
    "--summary",
    metavar="FILE.md",
    help="Append them as Markdown, as $GITHUB_STEP_SUMMARY wants.",
    heading=options.OUTPUT,
)
@click.option("--accept", is_flag=True, help="Check nothing: make RUN the new BASELINE.")
def command(
    run: str, baseline: str, format_name: str, junit: str | None, summary: str | None, accept: bool, **rest: Any
) -> None:
    """Fail if a score has dropped since a baseline.

    RUN and BASELINE are saved by `score -o`. Exits with 1 if a score dropped, is missing or has unscored
    items, and with 2 if the two were not read and scored in the same way, on the same references.

    \b
    Examples:
      viqar-eval check new.run baseline.run
      viqar-eval check new.run baseline.run -t 0.005 -t cider=0.02 --significant
      viqar-eval check new.run baseline.run --accept
    """
    from viqar_eval.report.gates import gate_grids, to_junit, to_summary

    if accept:
        viqar_eval.accept(run, baseline)
        output.say("note", f"{baseline} is now a copy of {run}")
        return
    check_outputs([(junit, JUNIT_FILE), (summary, SUMMARY_FILE)], [run, baseline])
    gate = viqar_eval.check(run, baseline, **options.given(rest))
    if junit:
        write_text(junit, to_junit(gate))
    if summary:
        Path(summary).parent.mkdir(parents=True, exist_ok=True)
        with Path(summary).open("a", encoding="utf-8") as stream:
            stream.write(to_summary(gate))
    output.show(gate, format_name, lambda: gate_grids(gate))
    output.say_notes(gate.notes)
    if not gate.passed:
        raise SystemExit(output.GATE_FAILED)
