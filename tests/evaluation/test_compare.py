"""Intervals and tests: against scipy, against exact enumeration, and in simulation."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.simulated import run_of
from viqar_eval import InputError, compare, score
from viqar_eval.data.records import Item


@pytest.fixture
def files(examples):
    return [examples / name for name in ("baseline.jsonl", "preds.jsonl", "refs.jsonl")]


def test_false_positives_and_coverage_with_items_that_cluster_by_image():
    generator = np.random.default_rng(0)
    trials, images, per_image = 1000, 120, 3
    rejected = difference_covered = score_covered = 0
    for seed in range(trials):
        # Each system has luck of its own on each image, which resampling single items would miss.
        difficulty, *luck = np.repeat(generator.normal(size=(3, images)), per_image, axis=1)
        runs = [run_of(difficulty + own + generator.normal(0, 0.5, len(own)), per_image) for own in luck]
        comparison = compare(*runs, resamples=1000, seed=seed)
        (found,) = comparison.differences
        first = comparison.overall.scores[found.baseline]["answer"]["m"]
        rejected += found.significant
        difference_covered += found.low <= 0 <= found.high
        score_covered += first.low <= 0 <= first.high
    assert 0.03 <= rejected / trials <= 0.07
    assert 0.93 <= difference_covered / trials <= 0.98
    assert 0.93 <= score_covered / trials <= 0.98


def test_agrees_with_scipy():
    first, second = np.random.default_rng(1).normal([[0], [0.3]], size=(2, 60))
    (found,) = compare(run_of(first), run_of(second)).differences
    gaps = (second - first,)
    assert found.p == pytest.approx(
        stats.permutation_test(gaps, np.mean, permutation_type="samples", rng=0).pvalue, abs=0.02
    )
    first, second = np.random.default_rng(1).normal([[0], [0.3]], size=(2, 600))
    (found,) = compare(run_of(first), run_of(second)).differences
    plain = stats.bootstrap((second - first,), np.mean, method="percentile", rng=0).confidence_interval
    assert (found.low, found.high) == pytest.approx(plain, abs=0.01)


def test_p_of_a_pooled_metric_equals_scoring_every_swap(files):
    old, new = (score(path, files[2]).predictions["answer"][4:11] for path in files[:2])
    truths = [item.answer for item in score(*files[1:]).items[4:11]]

    def gap(swaps):
        sides = zip(*((b, a) if swap else (a, b) for a, b, swap in zip(old, new, swaps, strict=True)), strict=True)
        first, second = (score(side, truths, "bleu-2", resamples=0)["rationale"]["bleu-2"].value for side in sides)
        return abs(second - first)

    gaps = np.array([gap(swaps) for swaps in itertools.product([False, True], repeat=7)])
    (found,) = compare(old, new, refs=truths, metrics="bleu-2").differences
    assert found.p == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12), abs=0.015)


def test_a_system_against_itself(files):
    differences = compare(files[0], files[0], refs=files[2]).differences
    assert len(differences) == 21
    assert {(each.difference, each.low, each.high, each.p, each.p_holm) for each in differences} == {(0, 0, 0, 1, 1)}


def test_files_saved_runs_and_any_item_order_give_one_result(files, write, tmp_path):
    expected = compare(*files[:2], refs=files[2], by="question_type").to_frame()
    backwards = write("refs.jsonl", "\n".join(files[2].read_text("utf-8").splitlines()[::-1]))
    score(files[0], backwards).save(tmp_path / "baseline.run")
    found = compare(tmp_path / "baseline.run", files[1], refs=files[2], by="question_type").to_frame()
    numbers = ["difference", "low", "high", "p", "p_holm", "system_value"]
    np.testing.assert_allclose(found[numbers], expected[numbers], atol=1e-12)
    assert (set(found.baseline), set(found.system)) == ({"baseline"}, {"preds"})


def test_three_systems_for_a_paper(files, command):
    arguments = ["compare", *files[:2], files[0], "--refs", files[2], "-m", "meteor", "--names", "old,new_1,same"]
    latex = command(*arguments, "--format", "latex").stdout
    old, new = (score(path, files[2])["answer"]["meteor"].value for path in files[:2])
    assert rf"answer & meteor & {old:.3f} & \textbf{{{new:.3f}}}$^{{*}}$ & {old:.3f} \\" in latex
    assert r"old & new\_1 & same" in latex
    printed = json.loads(command(*arguments, "--all-pairs", "--format", "json").stdout)
    assert len(printed["differences"]) == 9
    assert min(each["p_holm"] for each in printed["differences"]) == 9 * min(
        each["p"] for each in printed["differences"]
    )


def test_no_filtered_score_is_called_the_best(files, command):
    arguments = ["--refs", files[2], "-m", "meteor", "--correct", "rouge-l:threshold=0.3", "--format", "markdown"]
    lines = command("compare", *files[:2], *arguments).stdout.splitlines()
    bold = {name: ["**" in line for line in lines if line.startswith(f"| {name} ")] for name in ("filtered", "scaled")}
    assert bold == {"filtered": [False, False], "scaled": [True, True]}


def test_runs_that_cannot_be_compared(files):
    run = score(*files[1:], "rouge-l")
    others = {
        "computed differently": score(*files[1:], "rouge-l", protocol="nlg-eval"),
        "no score in common": score(*files[1:], "cider"),
        "different items": replace(run, items=run.items[1:]),
        "different references": replace(run, items=[Item(item.id, ("other",)) for item in run.items]),
        "needs --refs": files[0],
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            compare(run, other)


def test_nlx_gpt_against_its_greyscale_run(shared):
    folder = shared / "data/vqax"
    systems = folder / "nlxgpt_full.json", folder / "nlxgpt_full_greyscale.json"
    comparison = compare(*systems, refs=folder / "vqaX_test.json", correct="exact-match")
    assert comparison.runs[0]["task"]["accuracy"].value == 1635 / 1968
    assert {each.field for each in comparison.differences} == {"answer", "rationale", "task", "scaled", "both-right"}


def test_saved_runs_follow_the_options_or_are_refused(files):
    runs = [score(path, files[2], "rouge-l", correct="exact-match") for path in files[:2]]
    assert [each.field for each in compare(*runs, field="answer", correct="exact-match").differences] == ["answer"]
    for options in ({"protocol": "nlg-eval"}, {"correct": "vqa-accuracy"}):
        with pytest.raises(InputError, match="was not scored with"):
            compare(*runs, **options)


def test_filtered_scores_are_shown_but_never_tested(files, command):
    arguments = ["compare", *files[:2], "--refs", files[2], "-m", "rouge-l", "--correct", "rouge-l:threshold=0.4"]
    printed = json.loads(command(*arguments, "--format", "json").stdout)
    alone = [score(path, files[2], "rouge-l", correct=arguments[-1])["filtered"]["rouge-l"].value for path in files[:2]]
    assert [scores["filtered"]["rouge-l"]["value"] for scores in printed["scores"].values()] == pytest.approx(alone)
    assert "filtered" not in {each["field"] for each in printed["differences"]}
    for format_name in ("table", "markdown", "latex"):
        lines = [
            line for line in command(*arguments, "--format", format_name).stdout.splitlines() if "filtered" in line
        ]
        assert lines and all(f"{value:.3f}" in line for value in alone for line in lines)
        assert not any(star in line for line in lines for star in ("&ast;", "$^{*}$"))


def test_only_the_items_that_both_systems_have_scored_are_compared():
    comparison = compare(run_of([np.nan, 1, 0, 0.5, 0.2]), run_of([0, np.nan, 0.3, 0.8, 0.5]))
    values = [scores["answer"]["m"].value for scores in comparison.overall.scores.values()]
    assert [*values, comparison.differences[0].difference] == pytest.approx([0.7 / 3, 1.6 / 3, 0.3])
    assert "2 items are left out" in comparison.notes[0]


def test_too_few_resamples_for_the_slices_is_noted(files):
    (note,) = compare(*files[:2], refs=files[2], metrics="rouge-l", by="question_type", resamples=200).notes
    assert note.startswith("by question_type: 200 resamples are too few")


def test_where_cannot_choose_among_a_saved_runs_items():
    references = [{"id": number, "answer": "cat", "split": split} for number, split in enumerate("aabb")]
    systems = [dict.fromkeys(range(4), answer) for answer in ("cat", "dog")]
    for saved_with in {}, {"split": "b"}:
        with pytest.raises(InputError, match="not scored with --where split=a"):
            compare(*(score(each, references, where=saved_with) for each in systems), where={"split": "a"})
    runs = [score(each, references, where={"split": "a"}) for each in systems]
    assert compare(*runs, where={"split": "a"}).to_records() == compare(*runs).to_records()
