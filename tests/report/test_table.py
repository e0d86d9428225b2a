"""The table of a paper."""

import csv
import io
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pytest
from scipy import stats

from tests.simulated import run_of
from viqar_eval import InputError, compare, load_run, score
from viqar_eval.report.table import table

HOSTILE = "=cmd()<script>[red]\\input{x}|_%&\x1b[31m"


@pytest.fixture
def save(examples, tmp_path):
    def save_run(predictions, meta, metrics="bleu-4,cider", **options):
        run = score(examples / f"{predictions}.jsonl", examples / "refs.jsonl", metrics, **options)
        replace(run, meta=meta).save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.run")
        return path

    return save_run


@pytest.fixture
def runs(save):
    """Two systems on one dataset, with filtered scores, and one of them on another."""
    return [
        save("baseline", {"system": "Old", "dataset": "X"}, correct="rouge-l:threshold=0.3"),
        save("preds", {"system": "New", "dataset": "X"}, correct="rouge-l:threshold=0.3"),
        save("preds", {"system": "New", "dataset": "Y"}, field="rationale"),
    ]


def cells(result):
    return {tuple(cell[key] for key in ("system", "dataset", "field", "metric")): cell for cell in result.to_records()}


def test_json_and_csv_hold_every_score_on_its_own_scale(runs, command):
    printed = json.loads(command("table", *runs, "--format", "json").stdout)
    assert printed["format"] == 1
    assert list(printed["cells"][0])[:7] == ["system", "dataset", "field", "metric", "value", "sd", "runs"]
    expected = {
        (run.meta["system"], run.meta["dataset"], field, metric, None, 1): each.value
        for run in map(load_run, runs)
        for field, scores in run.scores.items()
        for metric, each in scores.items()
    }
    keys = ("system", "dataset", "field", "metric", "sd", "runs")
    assert {tuple(map(cell.get, keys)): cell["value"] for cell in printed["cells"]} == pytest.approx(expected)
    rows = csv.DictReader(io.StringIO(command("table", *runs, "--format", "csv").stdout))
    assert [float(row["value"]) for row in rows] == [cell["value"] for cell in printed["cells"]]


def test_the_layout_is_a_papers(runs):
    latex = table(*runs, baseline="Old", metrics="C,B4", fields="unfiltered,filtered").to_latex()
    old, new = (
        [
            f"{100 * load_run(path)[field][name].value:.1f}"
            for field in ("rationale", "filtered")
            for name in ("cider", "bleu-4")
        ]
        for path in runs[:2]
    )
    assert r"\multicolumn{4}{c}{X (20 items)} & \multicolumn{2}{c}{Y (20 items)}" in latex
    assert r"\multicolumn{2}{c}{unfiltered} & \multicolumn{2}{c}{filtered} & \multicolumn{2}{c}{rationale}" in latex
    assert " & C & B4 & C & B4 & C & B4 " in latex
    assert f"Old & {' & '.join(old)} & -- & -- " in latex
    assert rf"New & \textbf{{{new[0]}}}\rlap{{$^{{*}}$}} & " in latex
    assert rf"\textbf{{{new[2]}}} & \textbf{{{new[3]}}} & {new[0]} & {new[1]} " in latex
    assert f"% C: {load_run(runs[0])['rationale']['cider'].signature}\n" in latex


def test_single_runs_are_tested_as_compare_tests_them_and_filtered_scores_never(runs):
    found = cells(table(*runs, baseline="Old", fields="answer,filtered", intervals=True))
    comparison = compare(*runs[:2], field="answer")
    for each in comparison.differences:
        cell, expected = (
            found["New", "X", "answer", each.metric],
            comparison.overall.scores[each.system]["answer"][each.metric],
        )
        assert (cell["p_holm"], cell["low"], cell["high"]) == pytest.approx((each.p_holm, expected.low, expected.high))
    assert {cell["p_holm"] for cell in found.values() if cell["field"] == "filtered"} == {None}


@pytest.mark.parametrize("format_name", ["table", "csv", "markdown", "latex", "html"])
def test_names_stay_text(format_name, save, command):
    printed = command("table", save("preds", {"system": HOSTILE, "dataset": HOSTILE}), "--format", format_name).stdout
    forbidden = {"table": "\x1b", "csv": "\n=cmd", "markdown": "<script>", "latex": r"\input", "html": "<script>["}
    assert "cmd()" in printed and "\x1b" not in printed and forbidden[format_name] not in printed


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles_and_fits_the_page(packages, runs, save, write, tmp_path):
    seeds = [save(name, {"system": HOSTILE, "dataset": "X", "seed": name}) for name in ("preds", "baseline")]
    quoted = [{"system": "Theirs", "dataset": "X", "field": "filtered", "S": 22.1, "source": "A & B, 100%"}]
    body = table(*runs, *seeds, baseline="Old", quoted=quoted, intervals=True).to_latex()
    write(
        "paper.tex",
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}" f"\n{body}\n\\end{{document}}",
    )
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"], cwd=tmp_path)
    assert (b"Overfull" in log) == (packages == "booktabs")


def test_scores_share_a_column_by_signature_not_by_name(save):
    options = {"a": ("cider", "coco"), "b": ("CIDEr", "coco"), "c": ("cider", "nlg-eval")}
    paths = [save("preds", {"system": name}, metric, protocol=protocol) for name, (metric, protocol) in options.items()]
    grid = table(*paths, fields="answer").to_grid()
    assert grid.header == ["", "C (1)", "C (2)"]
    assert [[cell.text == "–" for cell in row[1:]] for row in grid.rows] == [[False, True]] * 2 + [[True, False]]
    assert grid.footnotes[1].startswith("C (2): cider|") and "nlg-eval" in grid.footnotes[1]


def test_a_label_stands_for_one_signature_in_every_field(save):
    first = save("preds", {"system": "a"}, "cider", protocol="nlg-eval", field="rationale")
    last = save("preds", {"system": "c"}, "cider", protocol="nlg-eval", field="answer")
    result = table(first, save("preds", {"system": "b"}, "cider"), last)
    grid = result.to_grid()
    explained = dict(line.split(": ") for line in grid.footnotes)
    assert [explained[label] for label in grid.header[1:]] == [column.signature for column in result.columns]


def test_other_items_or_references_never_share_a_column():
    def run(system, ids, reference="a red bus"):
        made = score(dict.fromkeys(ids, "a bus"), dict.fromkeys(ids, reference), "rouge-l")
        return replace(made, meta={"system": system, "dataset": "X"})

    result = table(
        run("all", "abcd"), run("half", "ab"), run("same", "ba"), run("rest", "cd"), run("other", "abcd", "a blue bus")
    )
    assert {cell["system"]: cell["dataset"] for cell in result.to_records()} == {
        "all": "X (4 items)",
        "half": "X (2 items)",
        "same": "X (2 items)",
        "rest": "X (2 items, set 2)",
        "other": "X (4 items, set 2)",
    }
    assert "different references" in result.notes[-1]


def test_runs_that_differ_only_in_seed_are_averaged_and_no_others():
    values = [0.2, 0.3, 0.7]
    seeds = [run_of([value] * 4, system="A", seed=seed, beam=1) for seed, value in enumerate(values)]
    result = table(*seeds, run_of([0.5] * 4, system="A", seed=0, beam=5))
    assert [(cell["system"], cell["value"], cell["sd"], cell["runs"]) for cell in result.to_records()] == [
        ("A (beam=1)", pytest.approx(mean(values)), pytest.approx(stdev(values)), 3),
        ("A (beam=5)", 0.5, None, 1),
    ]
    assert "| 40.0 ± 26.5 |" in result.to_markdown()
    assert table(*seeds, seeds[0]).to_records()[0]["runs"] == 3
    for meta in ({"seed": 0}, {}):
        with pytest.raises(InputError, match="--meta seed=N"):
            table(*seeds, run_of([0.9] * 4, system="A", beam=1, **meta))


def test_one_systems_runs_of_different_metrics_fill_one_row(save):
    paths = [save("preds", {"system": "A"}, metrics) for metrics in ("bleu-4,cider", "cider,rouge-l")]
    grid = table(*paths, fields="mean").to_grid()
    assert (grid.header, len(grid.rows)) == (["", "B4", "C", "R"], 1)


def test_a_part_of_a_dataset_says_so():
    run = score({"a": "a bus"}, {"a": "a bus", "b": "a car"}, "rouge-l", missing="skip", meta={"dataset": "X"})
    assert "X (1 of 2 items)" in table(run).to_markdown()


def test_a_run_without_meta_is_called_by_its_name_and_joins_the_dataset_of_its_items():
    result = table(run_of([1, 0]), run_of([1, 0, 1], system="A", dataset="X"), run_of([0, 0], system="A", dataset="Y"))
    assert [(cell["system"], cell["dataset"]) for cell in result.to_records()] == [
        ("simulated", "Y"),
        ("A", "X"),
        ("A", "Y"),
    ]
    assert table(run_of([1, 0]), run_of([0, 0]), names=["A", "B"]).systems == ["A", "B"]


@pytest.mark.parametrize(
    ("seeds", "by_seed", "by_image"),
    [((2, 2), 0.2, 0), ((2, 2), 0.1, 1), ((3, 3), 0.2, 1)],
)
def test_equal_systems_are_starred_one_time_in_twenty(seeds, by_seed, by_image):
    """Each seed has its own luck, each system its own luck on each image, and each run on each item."""
    generator, images, trials, starred = np.random.default_rng(0), 100, 1000, 0
    for trial in range(trials):
        difficulty, *luck = generator.normal(size=(3, images)).repeat(2, axis=1)
        runs = [
            run_of(difficulty + by_image * own + generator.normal(shift, 0.5, 2 * images), 2, system=name, seed=seed)
            for name, own, count in zip("AB", luck, seeds, strict=True)
            for seed, shift in enumerate(generator.normal(0, by_seed, count))
        ]
        starred += table(*runs, baseline="A", resamples=200, seed=trial).to_records()[1]["p_holm"] < 0.05
    assert 0.03 <= starred / trials <= 0.07


def test_where_only_seeds_vary_it_is_students_test():
    scores = {"A": [0.50, 0.52, 0.55], "B": [0.58, 0.61, 0.57]}
    runs = [run_of([value] * 50, system=name, seed=value) for name, values in scores.items() for value in values]
    assert table(*runs, baseline="A").to_records()[1]["p_holm"] == pytest.approx(
        stats.ttest_ind(*scores.values()).pvalue
    )


def test_unscored_items_are_marked_and_left_out_of_the_test():
    old, new = run_of([0] * 10 + [1] * 10, system="A"), run_of([np.nan] * 10 + [1] * 10, system="B")
    result = table(old, new, baseline="A")
    assert [(cell["value"], cell["unscored"], cell["p_holm"]) for cell in result.to_records()] == [
        (0.5, 0, None),
        (1, 10, 1),
    ]
    assert "100.0‡" in result.to_markdown()


def test_quoted_rows_are_marked_and_never_tested(runs, command, write):
    quoted = write(
        "published.csv", "system,dataset,field,Acc,C,S,source\nNew,x,filtered,83.1,910.6,22.1,Their Table 2\n"
    )
    result = table(*runs, baseline="Old", quoted=quoted)
    found = [cell for cell in result.to_records() if cell["quoted"]]
    assert [(cell["field"], cell["metric"], cell["value"], cell["runs"], cell["p_holm"]) for cell in found] == [
        ("task", "accuracy", pytest.approx(0.831), 0, None),
        ("filtered", "cider", pytest.approx(9.106), 0, None),
        ("filtered", "spice", pytest.approx(0.221), 0, None),
    ]
    printed = command("table", *runs, "--quoted", quoted, "--fields", "filtered", "--format", "markdown").stdout
    assert "| New† | – | **910.6** | 22.1 |" in printed and "(New: Their Table 2)" in printed


def test_a_quoted_accuracy_stands_in_the_column_of_the_runs_own():
    references = [{"id": 1, "answer": ["cat"] * 10, "rationale": "it purrs"}]
    run = score([{"id": 1, "answer": "cat", "rationale": "it purrs"}], references, "rouge-l")
    cells = table(run, quoted=[{"system": "Theirs", "field": "rationale", "vqa-accuracy": 70, "R": 50}]).to_records()
    quoted = [(cell["field"], cell["metric"]) for cell in cells if cell["quoted"]]
    assert quoted == [("answer", "vqa-accuracy"), ("rationale", "rouge-l")]


def test_a_system_that_is_quoted_from_two_places_cites_both(runs):
    row = {"system": "Theirs", "field": "rationale", "C": 80}
    quoted = [row | {"dataset": "X", "source": "Table 2"}, row | {"dataset": "Y", "source": "Table 5"}]
    assert "(Theirs: Table 2; Theirs: Table 5)" in table(*runs, quoted=quoted).to_grid().legend


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"dataset": "Z"}, "must be one of the runs'"),
        ({"dataset": ""}, "must be one of the runs'"),
        ({"field": ""}, "needs a system and a field"),
        ({"C": "high"}, "must be a number"),
        ({"cidre": 1}, "did you mean cider"),
        ({"cider": 2}, "another value"),
    ],
)
def test_a_wrong_quoted_row_is_refused(row, message, runs):
    with pytest.raises(InputError, match=f"entry 1: .*{message}"):
        table(*runs, quoted=[{"system": "Theirs", "dataset": "X", "field": "filtered", "C": 100} | row])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--baseline", "Oldd"], "did you mean Old"),
        (["-m", "meteor"], "no run has meteor"),
        (["--fields", "filterd"], "there is no field"),
        (["--digits", "-1"], "digits must be"),
    ],
)
def test_a_wrong_option_is_explained(arguments, message, runs, command):
    assert message in command("table", *runs, *arguments, exit_code=2).stderr


def test_the_documented_recipe_gives_the_published_numbers(shared, command, tmp_path, monkeypatch):
    for pattern in ("vqax/*", "aokvqa/*", "chat/aokvqa/*"):
        for path in (shared / "data").glob(pattern):
            (tmp_path / path.name).symlink_to(path)
    page = (Path(__file__).parents[2] / "docs/guides/paper-table.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    (recipe,) = re.findall(r"```bash\n(.*?)```", page, re.DOTALL)
    for line in filter(None, recipe.replace("\\\n", "").splitlines()):
        latex = command(*shlex.split(line.partition(" > ")[0])[1:]).stdout
    numbers = [re.findall(r"\d+\.\d", line) for line in latex.splitlines() if line.startswith("NLX-GPT &")]
    assert numbers == [["83.1", "25.6", "21.5", "48.7", "97.2", "28.5", "23.1", "51.5", "110.6"]]
    assert "A-OKVQA (500 of 1,145 items)" in latex


def test_unrelated_runs_that_name_no_dataset_need_no_note():
    runs = [score(["a dog runs"] * size, ["a dog sits"] * size, "rouge-l", field="answer") for size in (2, 3)]
    assert table(*(replace(run, meta={}) for run in runs)).notes == []
