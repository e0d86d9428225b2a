import json
import shutil
from dataclasses import replace

import pytest

import viqar_eval
from viqar_eval.data.references import read_references
from viqar_eval.reproduce.pipeline import reproduce_tables
from viqar_eval.reproduce.presets import PRESETS


@pytest.fixture
def tiny_presets(monkeypatch, tiny_extraction, tiny_settings):
    for name, preset in list(PRESETS.items()):
        changes = {"extraction": preset.extraction | tiny_extraction}
        changes["settings"] = preset.settings | tiny_settings | {"epochs": 1, "batch_size": 64, "val_metric": "rouge-l"}
        monkeypatch.setitem(PRESETS, name, replace(preset, **changes))
    monkeypatch.setattr("viqar_eval.model.network.decoding.MAX_WORDS", 6)
    monkeypatch.setattr("viqar_eval.model.training.history.History.draw", lambda *_: None)


def cells(reproduction):
    return {(each["table"], each["system"], each["field"], each["metric"]): each for each in reproduction.to_records()}


def test_the_paper_recipe_makes_four_tables_and_then_skips_its_steps(tmp_path, demo, tiny_presets):
    def run():
        return reproduce_tables("paper", tmp_path, vcr=demo.folder, captions=demo.captions, metrics="rouge-l,cider")

    def made():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/**/[!.]*.*")}

    first, files = run(), made()
    assert [grid.title.partition(".")[0] for grid in first.grids] == ["Table 1", "Table 2", "Table 4", "Table S1"]
    assert [row[0].text for row in first.grids[0].rows[4:]] == [
        "Q+C†",
        "VQA-Baseline",
        "Baseline",
        "Q+I+C",
        "Q+I",
        "Q+C",
    ]
    cell = cells(first)["2", "refine-2", "mean", "rouge-l"]
    scored = viqar_eval.score(tmp_path / "predictions" / "refine-2.jsonl", demo.val, "rouge-l", protocol="nlg-eval")
    assert (cell["value"], cell["printed"]) == (pytest.approx(scored["mean"]["rouge-l"].value), 0.198)
    assert run().to_dict() == first.to_dict() and made() == files


def test_plain_records_are_split_by_image(tmp_path, demo, tiny_presets, write):
    shutil.copytree(demo.images / "synthetic", tmp_path / "pictures")
    records = [
        {
            "image": f"pictures/{item.image_id}.png",
            "question": item.question,
            "answer": item.answer,
            "rationale": item.rationale,
        }
        for item in read_references(demo.train).items
    ]
    result = reproduce_tables("small", tmp_path / "out", items=write("items.jsonl", records), metrics="rouge-l")
    parts = [{item.image_id for item in read_references(path).items} for path in tmp_path.glob("out/splits/*")]
    assert sorted(map(len, parts)) == [2, 2, 4] and len(set().union(*parts)) == 8
    assert [row[0].text for row in result.grids[0].rows] == ["Q+I", "Most frequent"]
    assert any("too few to learn from" in footnote for footnote in result.grids[0].footnotes)


@pytest.fixture
def existing(tmp_path, write):
    """Options for two systems' files on 30 images: one always right, one always wrong."""
    right, wrong = "a red bus can't stop", "two cats sleep"
    options = {
        f"{field}_{key}": value
        for field in ("answer", "rationale")
        for key, value in [("choices", [wrong, right]), ("label", 1)]
    }
    refs = write("refs.jsonl", [{"id": n, "question": "Why, then?", **options} for n in range(30)])
    files = {
        name: write(f"{text}.jsonl", [{"id": n, "answer": text, "rationale": text} for n in range(30)])
        for name, text in (("Q+I+C", right), ("<b>x", wrong))
    }
    return ["-o", tmp_path / "out", "--refs", refs, *(f"--predictions={name}={path}" for name, path in files.items())]


def test_tables_from_existing_predictions(command, tmp_path, existing, write):
    record = {"img_id": 1, "question": "Is it?", "answers": ["no", "not so"], "explanation": ["it is wet", 0.7]}
    other = write("e.json", json.dumps([record, record]))
    result = command("reproduce", *existing, "-m", "rouge-l", f"--dataset=VQA-E={other}", "--format=json")
    found = {(each["table"], each["system"], each["field"]): each for each in json.loads(result.stdout)["cells"]}
    assert [found["S1", name, "overall"]["value"] for name in ("q+i+c", "<b>x")] == [1, 0]
    assert found["1", "<b>x", "mean"]["p_holm"] < 0.001
    assert [found["4", "refs", part]["value"] for part in ("question", "answer")] == [2, 5]
    assert [found["4", "VQA-E", "answer"][key] for key in ("value", "printed")] == [1.5, 1.11]
    assert found["4", "VQA-E", "rationale"]["value"] == 3
    for name, escaped in (("md", "&lt;b&gt;x"), ("html", "&lt;b&gt;x"), ("tex", r"\textless{}b")):
        text = (tmp_path / "out" / f"tables.{name}").read_text()
        assert escaped in text and "<b>x" not in text


def test_a_metric_without_its_weights_is_unavailable(command, tmp_path, existing):
    result = command("reproduce", *existing, "-m", f"rouge-l,sbert:model={tmp_path / 'absent'}", exit_code=3)
    assert "n/a" in result.stdout and "100.0" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset=paper"], "needs --vcr"),
        (["--vcr=here"], "does not go with --preset demo"),
        (["--predictions=a=b"], "needs their references"),
        (["-o", f"{__file__}/out"], "cannot write"),
        (["-m", "cidr"], "did you mean cider"),
        (["--set=epochs=0"], "epochs"),
        (["--set=val_metric=cidr"], "did you mean cider"),
        (["--set=caption=false"], "caption cannot be set here"),
        (["--predictions=a=b", "--refs=c"], "there is no file c"),
        (["--dataset=VQA-E=absent.json"], "absent.json"),
    ],
)
def test_mistakes_stop_it_before_any_work(command, tmp_path, arguments, message):
    assert message in command("reproduce", "-o", tmp_path / "out", *arguments, exit_code=2).stderr
    assert not (tmp_path / "out").exists()


def test_changed_captions_are_never_passed_over(tmp_path, demo, tiny_presets, monkeypatch, write):
    monkeypatch.setitem(PRESETS, "paper", replace(PRESETS["paper"], variants=("q+i+c",)))
    captions = [json.loads(line) for line in demo.captions.read_text().splitlines()]

    def predicted_at():
        options = {"vcr": demo.folder, "captions": write("captions.jsonl", captions), "metrics": "rouge-l"}
        reproduce_tables("paper", tmp_path / "out", **options)
        return (tmp_path / "out" / "predictions" / "q+i+c.jsonl").stat().st_mtime_ns

    first = predicted_at()
    captions[-1]["caption"] = "A test scene."
    assert predicted_at() > first
    captions[0]["caption"] = "A training scene."
    with pytest.raises(viqar_eval.InputError, match="images or captions; use a new folder"):
        predicted_at()


def test_scores_are_measured_again_when_a_metric_changes(command, existing, monkeypatch):
    def signatures():
        result = command("reproduce", *existing, "-m", "rouge-l", "--format=json")
        return {each["signature"] for each in json.loads(result.stdout)["cells"]} - {None}

    before = signatures()
    monkeypatch.setattr("viqar_eval.metrics.base.Metric.fingerprint", lambda _: {"weights": "new"})
    assert not before & signatures()


def test_test_questions_without_labels_stop_it_before_any_work(tmp_path, demo, write):
    shutil.copy(demo.train, tmp_path)
    lines = [json.loads(line) for line in demo.val.read_text().splitlines()]
    write("val.jsonl", [{key: value for key, value in line.items() if key != "rationale_label"} for line in lines])
    with pytest.raises(viqar_eval.InputError, match=r"val.jsonl, line 1: .* has no rationale"):
        reproduce_tables("paper", tmp_path / "out", vcr=tmp_path, metrics="rouge-l")
    assert not (tmp_path / "out").exists()


def test_the_demo_is_not_drawn_over_a_users_files(tmp_path, write):
    theirs = write("region_descriptions.json", "[]")
    with pytest.raises(viqar_eval.InputError, match="pick an empty folder"):
        viqar_eval.make_demo(tmp_path, 2, 2)
    assert theirs.read_text() == "[]"


@pytest.mark.slow
def test_the_demo_learns_to_look(tmp_path):
    found = cells(reproduce_tables("demo", tmp_path))
    for metric in ("use-distilled", "sbert"):
        full, *blind = (found["S1", system, "answer", metric] for system in ("q+i+c", "q+c", "shuffled"))
        assert full["value"] >= 0.8
        assert all(each["value"] < full["value"] and each["p_holm"] < 0.05 for each in blind)
