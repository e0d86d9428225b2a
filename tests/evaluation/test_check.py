"""The regression gate."""

from xml.etree import ElementTree

import pytest

from viqar_eval import InputError, check, load_run, score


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


def test_significant_lets_noise_pass_but_not_a_real_drop(save, examples):
    good = load_run(save("preds"))
    texts = {item.id: text for item, text in zip(good.items, good.predictions["answer"], strict=True)}
    runs = [score(each, examples / "refs.jsonl", "rouge-l", field="answer") for each in (texts | {"q1": "No."}, texts)]
    assert (check(*runs).passed, check(*runs, significant=True).passed) == (False, True)
    assert not check(save("baseline"), good, significant=True)
    tiny = score(["a dog runs", "a cat sits"], ["a dog runs", "a cat sat"], "rouge-l")
    with pytest.raises(InputError, match="could never fail"):
        check(tiny, tiny, significant=True)


def test_a_missing_or_undefined_metric_never_passes(save, command):
    result = command("check", save("preds", "rouge-l"), save("preds"), "-t", "10", "--significant", exit_code=1)
    assert "the run lacks it: it was not scored" in result.stdout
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
