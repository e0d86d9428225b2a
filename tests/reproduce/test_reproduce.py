import json
import math
import re
import shutil
from contextlib import nullcontext
from dataclasses import replace
from statistics import fmean, stdev
from types import SimpleNamespace

import pytest

import viqar_eval
from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.data.references import read_references
from viqar_eval.reproduce import experiment
from viqar_eval.reproduce.pipeline import reproduce_tables
from viqar_eval.reproduce.presets import PRESETS
from viqar_eval.reproduce.refinement import refinement_counts


@pytest.fixture
def tiny_presets(monkeypatch, tiny_extraction, tiny_settings):
    for name, preset in list(PRESETS.items()):
        changes = {"extraction": preset.extraction | tiny_extraction}
        changes["settings"] = preset.settings | tiny_settings | {"epochs": 1, "batch_size": 64, "val_metric": "rouge-l"}
        monkeypatch.setitem(PRESETS, name, replace(preset, **changes))
    monkeypatch.setattr("viqar_eval.model.network.decoding.MAX_WORDS", 6)
    monkeypatch.setattr("viqar_eval.model.training.history.History.draw", lambda *_: None)


@pytest.fixture
def fits(monkeypatch):
    """The arguments of each training."""
    calls, fit = [], experiment.fit
    monkeypatch.setattr(experiment, "fit", lambda *arguments: calls.append(arguments) or fit(*arguments))
    return calls


def cells(reproduction):
    return {(each["table"], each["system"], each["field"], each["metric"]): each for each in reproduction.to_records()}


def test_the_paper_recipe_makes_four_tables_and_then_skips_its_steps(tmp_path, demo, tiny_presets, monkeypatch):
    def run():
        return reproduce_tables("paper", tmp_path, vcr=demo.folder, captions=demo.captions, metrics="rouge-l,cider")

    def made():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("[!r]*/**/[!.]*.*")}

    first, files = run(), made()
    assert [grid.title.partition(".")[0].removeprefix("Table ") for grid in first.grids] == [
        "1",
        "2",
        "4",
        "S1",
        "2, continued",
    ]
    assert not any(each.get("p_holm") for each in first.to_records()) and "trained once" in first.grids[0].to_markdown()
    ceiling = re.search(r"perfect output would score: rouge-l ([\d.]+)", first.grids[0].to_markdown())
    assert 50 < float(ceiling[1]) < 90
    monkeypatch.delattr("viqar_eval.reproduce.experiment.respond")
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


def test_plain_records_are_split_by_image(tmp_path, demo, tiny_presets, write, fits):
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
    parts = [{item.image for item in part} for part in (*fits[0][1:3], result.runs[0].items)]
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


def test_the_notes_of_option_matching_are_shown_but_for_its_ties(tmp_path, demo, write):
    blank = [{"id": item.id, "answer": "", "rationale": "so"} for item in read_references(demo.val).items]
    files = {"q+i+c": write("blank.jsonl", blank)}
    notes = reproduce_tables("demo", tmp_path / "out", predictions=files, refs=demo.val, metrics="rouge-l").notes
    assert any("empty and tied on every option" in note for note in notes)
    assert not any("between options" in note for note in notes)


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
        (["--seeds=0"], "seeds from 1"),
        (["--variant=q+x"], "no variant 'q+x'"),
        (["--variant=q+i:own_draft=1"], "did you mean own_drafts"),
        (["--variant=xqa-vqa"], "writes no rationale"),
        (["--preset=small", "--items=a", "--variant=q+c"], "has no captions"),
        (["--preset=e-snli-ve", "--items=a", "--captions=b", "--variant=q+i"], "has no images"),
        (["--preset=e-snli-ve", "--items=a"], "needs --captions"),
        (["--predictions=a=b", "--seeds=2"], "nothing is trained"),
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

    asked, respond = [], experiment.respond
    monkeypatch.setattr(experiment, "respond", lambda *given, **more: asked.append(1) or respond(*given, **more))

    def count_generations():
        options = {"vcr": demo.folder, "captions": write("captions.jsonl", captions), "metrics": "rouge-l"}
        reproduce_tables("paper", tmp_path / "out", **options)
        return len(asked)

    first = count_generations()
    captions[-1]["caption"] = "A test scene."
    assert count_generations() == first + 1
    captions[0]["caption"] = "A training scene."
    with pytest.raises(viqar_eval.InputError, match="images or captions; use a new folder"):
        count_generations()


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


def test_seeds_give_a_mean_and_a_deviation(command, tmp_path, demo, tiny_presets, fits):
    arguments = ["reproduce", "--preset=paper", "--vcr", demo.folder, "--dataset=vcr", "-o", tmp_path, "-m", "rouge-l"]
    arguments += ["--variant=Q+I", "--variant=q+i:loss_weights=1,1,.5,.5", "--set=seed=5", "--format=json"]
    arguments += ["--set=learning_rate=.3"]  # Or both seeds would still write only the commonest word.
    command(*arguments)
    first = (tmp_path / "models/q+i/model.safetensors").stat().st_mtime_ns
    found = json.loads(command(*arguments, "--seeds=2").stdout)["cells"]
    assert [(config.seed, config.loss_weights[2]) for config, *_ in fits[2:]] == [(5, 1), (6, 1), (5, 0.5), (6, 0.5)]
    assert (tmp_path / "models/q+i/model.safetensors").stat().st_mtime_ns == first

    plain, weighted = (each for each in found if each["table"] == "1")
    files = [tmp_path / "predictions" / name for name in ("q+i.jsonl", "q+i.2.jsonl")]
    scores = [
        viqar_eval.score(path, demo.val, "rouge-l", protocol="nlg-eval")["mean"]["rouge-l"].value for path in files
    ]
    assert [plain[key] for key in ("value", "sd", "runs")] == pytest.approx([fmean(scores), stdev(scores), 2])
    assert plain["sd"] > 0 and 0 < weighted["p_holm"] <= 1
    assert [each["system"] for each in found if each["table"] == "validation"] == ["q+i", weighted["system"]]
    saved = json.loads(command("table", *tmp_path.glob("runs/scores/*"), "--fields=mean", "--format=json").stdout)
    assert {each["system"]: each["sd"] for each in saved["cells"]}["Q+I"] == pytest.approx(plain["sd"])


def test_refinements_are_counted():
    items = [Item(str(n), ("A cat.", "a kitten"), ("It purrs.",)) for n in range(5)]
    pairs = [("a dog", "a cat"), ("a dog", "a kitten"), ("a cat", "a dog"), ("a cat", "a kitten"), ("a dog", "A dog.")]
    records = [
        {"answer": last, "rationale": "", "drafts": [{"answer": first, "rationale": ""}]} for first, last in pairs
    ]
    (table,) = refinement_counts({"q+i": {"test": [records, records[:1] * 5]}}, {"test": items})
    assert table.grid.rows[0] == ["Q+I", "test", "answer", "5", "4, 5", "2, 5", "1, 0"]
    assert not refinement_counts({"refine-0": {"test": [[{"drafts": []}]]}}, {"test": items})


def test_e_snli_ve_needs_captions_and_no_images(tmp_path, tiny_presets, write):
    def rows(images):
        header = ",pairID,Flickr30kID,hypothesis,gold_label,explanation\n"
        labels = ("entailment", "neutral", "neutral")
        return header + "".join(f"0,{n}#{k},{n}.jpg,Dog {k}.,{labels[k]},It is {n}\n" for n in images for k in range(3))

    files = [write("dev.csv", rows(range(5))), write("test.csv", rows(range(5, 10)))]
    captions = write("captions.json", json.dumps({f"{n}.jpg": f"Scene {n}." for n in range(9)}))
    result = reproduce_tables("e-snli-ve", tmp_path / "out", items=files, captions=captions, jobs=1)
    found = cells(result)
    assert found["1", "most-frequent", "answer", "exact-match"]["value"] == pytest.approx(2 / 3)
    assert all(("1", system, "rationale", "cider") in found for system in ("q+c", "q"))
    assert (
        found["1", "most-frequent", "rationale", "cider"]["p_holm"]
        and not found["1", "q", "rationale", "cider"]["p_holm"]
    )
    assert "e-SNLI-VE: 6 test questions" in result.notes[0] and "3 questions are left out" in result.notes[1]


def test_missing_weights_stop_it_before_any_training(command, tmp_path):
    result = command("reproduce", "-o", tmp_path / "out", "-m", f"cider,sbert:model={tmp_path / 'no'}", exit_code=3)
    assert "nothing was trained" in result.stderr and not (tmp_path / "out").exists()


def test_time_and_disk_are_forecast(tmp_path, demo, tiny_presets, monkeypatch):
    said, options = [], {"vcr": demo.folder, "variants": "q+i", "metrics": "rouge-l", "settings": {"hidden": 96}}
    with monkeypatch.context() as patch, pytest.raises(viqar_eval.InputError, match=r"the models need .* GB free"):
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        reproduce_tables("paper", tmp_path, **options)
    with progress.shown_on(lambda text, _: said.append(text) or nullcontext(lambda _: None)):
        reproduce_tables("paper", tmp_path, **options)
    forecast = re.search(r"1 model, which will take roughly \d+ minutes? and (\d+) MB", "".join(said))
    assert int(forecast[1]) == math.ceil(
        sum(each.stat().st_size for each in tmp_path.glob("models/*/*.safetensors")) / 1e6
    )


@pytest.mark.slow
def test_the_demo_learns_to_look(tmp_path):
    found = cells(reproduce_tables("demo", tmp_path, variants=["q+i+c", "q+c"], seeds=2))
    for metric in ("use-distilled", "sbert"):
        full, *blind = (found["S1", system, "answer", metric] for system in ("q+i+c", "q+c", "shuffled"))
        assert full["value"] >= 0.75
        assert all(each["value"] < full["value"] and each["p_holm"] < 0.05 for each in blind)


def test_the_demo_has_a_shuffled_control_and_an_evidence_table(
    tmp_path, demo, tiny_presets, tiny_language_model, monkeypatch
):
    monkeypatch.setattr(experiment, "make_demo", lambda _: demo)
    for module in ("experiment", "evidence"):
        monkeypatch.setattr(f"viqar_eval.reproduce.{module}.LANGUAGE_MODEL", str(tiny_language_model))
    options = {"variants": "q+i", "seeds": 2, "metrics": "rouge-l", "jobs": 1}
    first = reproduce_tables("demo", tmp_path, **options)
    assert cells(first)["S1", "shuffled", "answer", "rouge-l"]["runs"] == 2 and "XQA" in first.grids[-1].title
    monkeypatch.delattr(experiment, "respond")
    assert reproduce_tables("demo", tmp_path, **options).grids[-1].to_markdown() == first.grids[-1].to_markdown()


def test_without_the_full_model_the_first_variant_is_tested_against(tmp_path, demo):
    files = {"shuffled": tmp_path / "blind.jsonl", "mine": tmp_path / "mine.jsonl"}
    for name, path in files.items():
        records = ({"id": item.id, "answer": name, "rationale": name} for item in read_references(demo.val).items)
        path.write_text("\n".join(map(json.dumps, records)))
    found = cells(reproduce_tables("demo", tmp_path / "out", predictions=files, refs=demo.val, metrics="rouge-l"))
    assert [found["1", name, "mean", "rouge-l"]["p_holm"] for name in files] == [1, None]


def test_models_train_side_by_side_as_they_do_alone(tmp_path, demo, tiny_presets):
    options = {"vcr": demo.folder, "variants": "q", "seeds": 2, "metrics": "rouge-l", "settings": {"epochs": 2}}
    for jobs in (1, 2):
        reproduce_tables("paper", tmp_path / str(jobs), jobs=jobs, **options)
    for name in ("q", "q.2"):
        alone, beside = (json.loads((tmp_path / jobs / "models" / name / "history.json").read_text()) for jobs in "12")
        assert beside["epochs"][1]["loss"] == pytest.approx(alone["epochs"][1]["loss"], rel=1e-4)
