"""A gate's verdicts as tables, and as JUnit XML."""

from xml.etree import ElementTree

from viqar_eval.errors import counted
from viqar_eval.evaluation.gate import Gate, MovedItem, Verdict
from viqar_eval.report.comparisons import spell_p
from viqar_eval.report.grid import Cell, Grid, markdown, printable
from viqar_eval.report.scores import UNAVAILABLE, by_reason

_EXCERPT = 120


def gate_grids(gate: Gate) -> list[Grid]:
    """The verdicts, then the items behind the largest relative drop of each field."""
    total = counted(len(gate.verdicts), "score")
    title = f"Passed: {total} checked" if gate.passed else f"Failed: {len(gate.failures)} of {total}"
    tested = any(each.p is not None for each in gate.verdicts)
    header = ["score", "verdict", "baseline", "run", "change", "tolerance", *["p"] * tested]
    rows = [_row(each)[: len(header)] for each in gate.verdicts]
    reasons = by_reason((each.name, each.reason) for each in gate.failures if each.status != "dropped")
    reasons += ["p: of a drop this large by chance; one-sided, and corrected for all the scores."] * tested
    worst = {each.field: each for each in sorted((each for each in gate.verdicts if each.moved), key=_relative_drop)}
    return [Grid(header, rows, title, reasons, text_columns=2), *map(_moved_grid, worst.values())]


def to_summary(gate: Gate) -> str:
    """Markdown, with the notes: nobody who reads it sees standard error."""
    parts = [*(grid.to_markdown() for grid in gate_grids(gate)), *(f"Note: {markdown(note)}" for note in gate.notes)]
    return "".join(f"{part}\n\n" for part in parts)


def to_junit(gate: Gate) -> str:
    """A test case for each score."""
    counts = {"tests": str(len(gate.verdicts)), "failures": str(len(gate.failures)), "errors": "0"}
    suites = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(suites, "testsuite", {"name": "viqar-eval check", **counts})
    for verdict in gate.verdicts:
        case = ElementTree.SubElement(suite, "testcase", classname=verdict.field, name=printable(verdict.metric))
        if verdict.status != "passed":
            failure = ElementTree.SubElement(
                case, "failure", type=verdict.status, message=printable(verdict.reason or "")
            )
            failure.text = "\n".join(printable(_describe(item)) for item in verdict.moved)
    ElementTree.indent(suites)
    return ElementTree.tostring(suites, "unicode", xml_declaration=False) + "\n"


def _row(verdict: Verdict) -> list[Cell]:
    before, after = verdict.baseline, verdict.value
    return [
        Cell(verdict.name),
        Cell(verdict.status, bold=verdict.status != "passed"),
        *(Cell(UNAVAILABLE if value is None else f"{value:.4f}") for value in (before, after)),
        Cell("" if before is None or after is None else f"{after - before:+.4f}"),
        Cell(f"{verdict.tolerance:g}"),
        Cell("" if verdict.p is None else spell_p(verdict.p)),
    ]


def _relative_drop(verdict: Verdict) -> float:
    return 1 - (verdict.value or 0) / (verdict.baseline or 1)


def _moved_grid(verdict: Verdict) -> Grid:
    rows = [
        [str(item.id), _excerpt(item.text_before), _excerpt(item.text_after), f"{item.after - item.before:+.3f}"]
        for item in verdict.moved
    ]
    return Grid(["id", "baseline", "run", "change"], rows, f"Items that lost most {verdict.name}", text_columns=3)


def _describe(item: MovedItem) -> str:
    texts = f'"{_excerpt(item.text_before)}" became "{_excerpt(item.text_after)}"'
    return f"id {item.id}: {item.before:.4f} to {item.after:.4f}; {texts}"


def _excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}..."
