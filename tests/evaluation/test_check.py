"""The regression gate."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from tests.simulated import run_of
from viqar_eval import InputError, accept, check, load_run, score
from viqar_eval.data.records import Reading


@pytest.fixture
def save(examples, tmp_path):
    def save_run(name, metrics="rouge-l,cider", **options):
        path = tmp_path / f"{name}-{len(list(tmp_path.iterdir()))}.run"
        score(examples / f"{name}.jsonl", examples / "refs.jsonl", metrics, **options).save(path)
        return path

    return save_run


def test_a_drop_fails_and_names_the_items(save, command, tmp_path):
    good, bad, junit, summary = save("preds"), save("baseline"), tmp_path / "junit.xml", tmp_path / "summary.md"
    command("check", good, good)
    command("check", good, bad)
    summary.write_text("an earlier step\n")
    result = command("check", bad, good, "--junit", junit, "--summary", summary, exit_code=1)

    before, after = (load_run(path).to_frame(items=True).set_index("id")["answer.cider"] for path in (good, bad))
    worst = (after - before).idxmin()
    assert f"\n{worst} " in result.stdout
    failure = ElementTree.parse(junit).find(".//testcase[@classname='answer'][@name='cider']/failure")
    assert failure.text.startswith(f"id {worst}: {before[worst]:.4f} to {after[worst]:.4f}")
    assert summary.read_text().startswith("an earlier step\n**Failed: 6 of 6 scores**")
    assert not check(bad, good)


def test_the_most_specific_tolerance_applies(save, command):
    good, bad = save("preds"), save("baseline")
    gate = check(bad, good, tolerance={"*": 1, "cider": 10, "answer.cider": 0.01})
    assert [verdict.name for verdict in gate.failures] == ["answer.cider"]
    command("check", bad, good, "-t", "1", "-t", "cider=10")
    assert "did you mean cider" in command("check", bad, good, "-t", "cidre=10", exit_code=2).stderr
    command("check", bad, good, "-t", "nan", exit_code=2)


def test_the_mean_does_not_fail_a_drop_that_its_field_is_allowed():
    references = [{"id": 1, "answer": "he runs to the train", "rationale": "he is late"}]
    good, bad = (
        score([{"id": 1, "answer": "he runs", "rationale": text}], references, "rouge-l")
        for text in ("he is late", "he is")
    )
    assert check(bad, good, tolerance={"rationale.rouge-l": 0.3})
    assert not check(bad, good, tolerance={"rationale.rouge-l": 0.3, "mean.rouge-l": 0.01})
    assert not check(bad, good, tolerance={"rationale.rouge-l": 0.1})


def test_significant_lets_noise_pass_but_not_a_real_drop(save, examples):
    good = load_run(save("preds"))
    texts = {item.id: text for item, text in zip(good.items, good.predictions["answer"], strict=True)}
    runs = [score(each, examples / "refs.jsonl", "rouge-l", field="answer") for each in (texts | {"q1": "No."}, texts)]
    assert (check(*runs).passed, check(*runs, significant=True).passed) == (False, True)
    assert not check(save("baseline"), good, significant=True)
    tiny = score(["a dog runs", "a cat sits"], ["a dog runs", "a cat sat"], "rouge-l")
    with pytest.raises(InputError, match="could never fail"):
        check(tiny, tiny, significant=True)


def test_empty_predictions_fail_and_their_notes_are_shown(save, command, tmp_path):
    items = load_run(save("preds")).items[:10]
    references = [{"id": item.id, "answer": item.answer, "rationale": item.rationale} for item in items]
    good = [{"id": item.id, "answer": f"{item.answer[0]} so", "rationale": item.rationale[0][8:]} for item in items]
    for name, predictions in {"good": good, "bad": [each | {"answer": "", "rationale": ""} for each in good]}.items():
        score(predictions, references).save(tmp_path / name)
    gate = check(tmp_path / "bad", tmp_path / "good", significant=True)
    assert len(gate.failures) == 21 and max(verdict.p for verdict in gate.verdicts) < 0.05
    result = command("check", tmp_path / "bad", tmp_path / "good", "--summary", tmp_path / "s.md", exit_code=1)
    assert all("10 predicted answers are empty" in text for text in (result.stderr, (tmp_path / "s.md").read_text()))


def test_silence_fails_even_against_a_baseline_that_is_seldom_right():
    old, new = (score(texts, ["yes"] * 10, "exact-match") for texts in (["yes"] * 2 + ["no"] * 8, [""] * 10))
    assert not check(new, old, significant=True)


def test_the_test_is_one_sided_and_copies_of_a_score_cost_nothing():
    old, new = np.random.default_rng(3).normal([[0.4], [0]], size=(2, 13))
    exact = stats.permutation_test((old - new,), np.mean, permutation_type="samples", alternative="greater").pvalue
    gate = check(run_of([new] * 20), run_of([old] * 20), significant=True)
    assert [verdict.p for verdict in gate.verdicts] == pytest.approx([exact] * 20, abs=0.01)
    assert check(run_of(old), run_of(new), significant=True).verdicts[0].p == pytest.approx(1 - exact, abs=0.01)


@pytest.mark.parametrize(("images", "own_noise"), [(10, 0.3), (60, 3)])
def test_false_alarms_stay_at_five_per_cent(images, own_noise, monkeypatch):
    """Equal systems on eight scores, which move together or hardly at all. A count above 65 of 1,000 is no chance."""
    monkeypatch.setattr("viqar_eval.evaluation.gate.RESAMPLES", 399)
    generator, alarms = np.random.default_rng(0), 0
    for seed in range(1000):
        luck = generator.exponential(size=(2, 1, images)).repeat(2, axis=2)
        runs = [run_of(each + own_noise * generator.exponential(size=(8, 2 * images)), per_image=2) for each in luck]
        alarms += not check(*runs, significant=True, seed=seed)
    assert 30 <= alarms <= 65


@pytest.mark.parametrize("significant", [False, True])
def test_unscored_items_fail_but_items_left_out_by_definition_do_not(significant, tmp_path):
    whole, failed = run_of([0, 1, 1, 1, 1, 1]), run_of([np.nan, 1, 1, 1, 1, 1])
    for pair, name in (((failed, whole), "the run"), ((whole, failed), "the baseline")):
        (verdict,) = check(*pair, tolerance=1, significant=significant).failures
        assert verdict.status == "unscored" and verdict.reason.startswith(f"{name} has 1 unscored item (0)")
    with pytest.raises(InputError, match="lacks scores"):
        accept(failed, tmp_path / "baseline.run")
    left_out = run_of([0, 1, 1, 1, 1, 1])
    left_out.measurements[0].rows[0] = 0
    assert check(left_out, left_out, significant=significant)


def test_a_run_that_was_read_differently_is_refused():
    def read(**rules):
        return replace(run_of([1, 0]), reading=Reading("in words", rules))

    assert check(read(split="because"), read(split="because"))
    assert check(read(split="because"), run_of([1, 0]))
    for other, spelt in ((read(split="none"), "none"), (read(), "not set")):
        with pytest.raises(InputError, match=f"'split' is 'because' in the run and '{spelt}' in the baseline"):
            check(read(split="because"), other)


def test_a_missing_or_undefined_metric_never_passes(save, command):
    result = command("check", save("preds", "rouge-l"), save("preds"), "-t", "10", "--significant", exit_code=1)
    assert "the run lacks it: it was not scored" in result.stdout
    assert "score the run with `-m rouge-l,cider`" in result.stdout
    undefined = score(["a dog runs"], ["a dog runs"], "cider")
    assert [verdict.status for verdict in check(undefined, undefined, tolerance=10).verdicts] == ["missing"]


def test_other_signatures_are_refused(save, command):
    result = command("check", save("preds", protocol="nlg-eval"), save("preds"), exit_code=2)
    assert "protocol=nlg-eval" in result.stderr
    rules = (save("preds", correct=f"rouge-l:threshold={threshold}") for threshold in (0.4, 0.5))
    assert "threshold=0.4" in command("check", *rules, exit_code=2).stderr


def test_accept_replaces_a_baseline_and_nothing_else(save, command, write):
    good, bad = save("preds"), save("baseline")
    command("check", bad, good, "--accept")
    command("check", bad, good)
    precious = write("refs.jsonl", "precious")
    command("check", bad, precious, "--accept", exit_code=2)
    assert precious.read_text() == "precious"


def test_another_spelling_of_a_metric_is_the_same_metric(save):
    assert check(save("preds", "CIDEr"), save("preds", "cider"))
    assert check(save("baseline", "CIDEr"), save("preds", "cider")).failures[0].status == "dropped"


def test_a_baseline_can_come_through_a_pipe(save, command):
    good, bad = save("preds"), save("baseline")
    command("check", good, "-", stdin=bad.read_bytes())
    command("check", bad, "-", stdin=good.read_bytes(), exit_code=1)
    command("compare", bad, "-", stdin=good.read_bytes())
