import json
import math
import re
import shutil
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from statistics import fmean, stdev
from types import SimpleNamespace

import pytest
from msgspec import structs

import viqar_eval
from viqar_eval import progress
from viqar_eval.data.records import Item
from viqar_eval.data.references import read_references
from viqar_eval.model.config import VARIANTS
from viqar_eval.model.features.folder import Features
from viqar_eval.reproduce import experiment, tables
from viqar_eval.reproduce.pipeline import reproduce_tables
from viqar_eval.reproduce.presets import PRESETS
from viqar_eval.reproduce.refinement import refinement_counts
from viqar_eval.reproduce.splits import as_record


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


@pytest.fixture
def records(tmp_path, demo):
    shutil.copytree(demo.images / "synthetic", tmp_path / "pictures")
    return [
        {
            "image": f"pictures/{item.image_id}.png",
            "question": item.question,
            "answer": item.answer,
            "rationale": item.rationale,
        }
        for item in read_references(demo.train).items
    ]


@pytest.fixture
def paper(tmp_path, demo, tiny_presets):
    return partial(reproduce_tables, "paper", tmp_path, vcr=demo.folder, captions=demo.captions, metrics="rouge-l")


def test_plain_records_are_split_by_image(tmp_path, records, tiny_presets, write, fits):
    result = reproduce_tables("small", tmp_path / "out", items=write("items.jsonl", records), metrics="rouge-l")
    parts = [{item.image for item in part} for part in (*fits[0][1:3], result.runs[0].items)]
    assert sorted(map(len, parts)) == [2, 2, 4] and len(set().union(*parts)) == 8
    assert [row[0].text for row in result.grids[0].rows] == ["Q+I", "Most frequent"]
    assert any("too few to learn from" in footnote for footnote in result.grids[0].footnotes)


def test_a_refused_rerun_leaves_the_test_questions_alone(tmp_path, records, tiny_presets, write):
    run = partial(reproduce_tables, "small", tmp_path / "out", metrics="rouge-l")
    run(items=write("items.jsonl", records))
    tested = (path := tmp_path / "out/splits/test.jsonl").read_text()
    assert all(records[int(each["id"])]["image"] == each["image"] for each in map(json.loads, tested.splitlines()))
    with pytest.raises(viqar_eval.InputError, match="other training or validation questions"):
        run(items=write("items.jsonl", [each for each in records if each["image"] not in tested]))
    assert path.read_text() == tested


def test_several_files_may_share_ids_and_differ_in_keys(tmp_path, records, tiny_presets, write):
    first, second = ([{"id": n, **each} for n, each in enumerate(records[start::2])] for start in (0, 1))
    for each in second:
        each["explanation"] = each.pop("rationale")
    files = [write("a.jsonl", first), write("b.jsonl", second)]
    items = reproduce_tables("small", tmp_path / "out", items=files, metrics="rouge-l").runs[0].items
    assert len(items) == 16
    for item in items:
        file, row = map(int, item.id.split(":"))
        assert item.rationale == records[2 * row + file - 1]["rationale"]


@pytest.mark.parametrize(
    "name",
    [
        "vcr/val_sample.jsonl",
        "esnlive/esnlive_test_head.csv",
        "images/items.jsonl",
        "aokvqa/*val*.json",
        "vqax/*test*.json",
    ],
)
def test_the_written_questions_are_read_as_the_originals(shared, write, name):
    original = read_references(min((shared / "data").glob(name)))
    lines = (json.dumps(as_record(item, original.dataset)) for item in original.items)
    again = read_references(write("test.jsonl", "\n".join(lines)))
    assert again.dataset.name == original.dataset.name
    for ours, theirs in zip(again.items, original.items, strict=True):
        assert ours.extra.items() >= theirs.extra.items()
        assert structs.replace(ours, extra=theirs.extra, has_integer_id=theirs.has_integer_id) == theirs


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
        (["--preset=small", "--items=a", "--items=./b/../a"], "is given twice"),
        (["--predictions=q+i=a", "--predictions=q+i=a"], "is given twice"),
        (["--predictions=a"], "write it as SYSTEM=FILE"),
        (["--variant=baseline:own_drafts=1"], "no effect on baseline"),
        (["--variant=baseline", "--set=draft_noise=.5"], "no effect on any"),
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


def test_test_questions_about_training_images_are_counted_under_the_tables(tmp_path, demo, tiny_presets):
    vcr = shutil.copytree(demo.folder, tmp_path / "vcr")
    (vcr / "val.jsonl").write_text(demo.val.read_text() + demo.train.read_text().splitlines()[0])
    result = reproduce_tables("paper", tmp_path / "out", vcr=vcr, variants="q", metrics="rouge-l")
    assert "These scores are too high: 1 test question is about images" in result.grids[0].to_markdown()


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
    files = [tmp_path / "predictions" / name for name in ("q+i.jsonl", "q+i@2.jsonl")]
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


@pytest.fixture
def e_snli_ve(tmp_path, tiny_presets, write):
    def rows(images):
        header = ",pairID,Flickr30kID,hypothesis,gold_label,explanation\n"
        labels = ("entailment", "neutral", "neutral")
        return header + "".join(
            f"0,{n}#{k},{n}.jpg,Dog {k}.,{labels[k]},It isn't {n}\n" for n in images for k in range(3)
        )

    files = [write("dev.csv", rows(range(5))), write("test.csv", rows(range(5, 10)))]
    captions = write("captions.json", json.dumps({f"{n}.jpg": f"Scene {n}." for n in range(9)}))
    return partial(reproduce_tables, "e-snli-ve", tmp_path / "out", items=files, captions=captions, jobs=1)


def test_e_snli_ve_needs_captions_and_no_images(e_snli_ve):
    result = e_snli_ve()
    found = cells(result)
    assert found["1", "most-frequent", "answer", "exact-match"]["value"] == pytest.approx(2 / 3)
    assert all(("1", system, "rationale", "cider") in found for system in ("q+c", "q"))
    assert (
        found["1", "most-frequent", "rationale", "cider"]["p_holm"]
        and not found["1", "q", "rationale", "cider"]["p_holm"]
    )
    assert "e-SNLI-VE: 6 test questions" in result.notes[0] and "3 questions are left out" in result.notes[1]
    assert float(re.search(r"perfect rationales would score: .*rouge-l ([\d.]+)", result.notes[2])[1]) < 100


def test_e_snli_ve_has_a_table_2(tmp_path, e_snli_ve):
    trained = e_snli_ve(variants=["q+c", "refine-0"], metrics="rouge-l")
    files = {name: tmp_path / f"out/predictions/{name}.jsonl" for name in ("q+c", "refine-0")}
    given = reproduce_tables("e-snli-ve", tmp_path / "2", predictions=files, refs=tmp_path / "out/splits/test.jsonl")
    for result in (trained, given):
        assert [row[0].text for row in result.grids[1].rows] == ["0 modules", "1 module"]
    with pytest.raises(viqar_eval.InputError, match="holds the tables of its trained models"):
        reproduce_tables("e-snli-ve", tmp_path / "out", predictions=files, refs=tmp_path / "out/splits/test.jsonl")
    assert "Most frequent" in (tmp_path / "out/tables.md").read_text()


def test_a_hub_model_without_images_stops_it_before_any_work(tmp_path, e_snli_ve, monkeypatch):
    monkeypatch.setattr(experiment, "fetch_model", lambda _: None)
    with pytest.raises(viqar_eval.InputError, match="hub-model needs the images"):
        e_snli_ve(hub_model="some/model")
    assert not (tmp_path / "out").exists()


def test_every_stored_model_is_checked_before_any_is_trained(tmp_path, demo, paper, fits, write):
    paper(variants="q+c")
    with pytest.raises(viqar_eval.InputError, match="hidden=16, not 8"):
        paper(variants=["q+i", "q+c"], settings={"hidden": 8})
    with pytest.raises(viqar_eval.InputError, match="images or captions"):
        paper(variants=["q+i", "q+c"], captions=write("other.jsonl", demo.captions.read_text().replace('."}', '!"}')))
    with pytest.raises(viqar_eval.MissingError, match="nothing was trained"):
        paper(variants="q+i", settings={"val_metric": f"sbert:model={tmp_path / 'absent'}"})
    assert len(fits) == 1


def test_only_true_repeats_are_averaged(tmp_path, paper):
    paper(variants="q", seeds=2)
    paper(variants="q", settings={"epochs": 2})
    found = viqar_eval.table(*tmp_path.glob("runs/scores/*"), fields="mean").to_records()
    assert {each["system"]: each["runs"] for each in found} == {"Q (epochs=1)": 1, "Q (epochs=2)": 1}


def test_a_seed_does_not_take_the_name_of_another_variant(tmp_path, paper):
    paper(variants=["q:dropout=0", "q:dropout=0.2"], seeds=2)
    assert len(list(tmp_path.glob("models/*"))) == len(list(tmp_path.glob("runs/scores/*"))) == 4


def test_a_shared_setting_goes_to_the_variants_that_can_use_it(paper, fits):
    result = paper(variants=["baseline", "q"], settings={"own_drafts": 1})
    assert [config.own_drafts for config, *_ in fits] == [0, 1]
    assert "differs from" not in result.grids[0].to_markdown()


def test_a_file_under_a_variants_name_is_one_seed(command, tmp_path, existing):
    right, wrong = (each.rpartition("=")[2] for each in existing[-2:])

    def table_1(*more):
        arguments = [*existing[:-1], f"--predictions=q+i={wrong}", *more, "-m", "rouge-l", "--format=json"]
        return {
            each["system"]: each
            for each in json.loads(command("reproduce", *arguments).stdout)["cells"]
            if each["table"] == "1"
        }

    second = [
        f"--predictions={name}={shutil.copy(path, tmp_path / name)}"
        for name, path in (("q+i+c", right), ("q+i", wrong))
    ]
    assert table_1()["q+i"]["p_holm"] is None and table_1(second[0])["q+i"]["p_holm"] is None
    both = table_1(*second)["q+i"]
    assert both["runs"] == 2 and both["p_holm"] is not None
    assert [name for name in VARIANTS if not tables.is_variant(name)] == ["xqa-vqa"]


def test_a_dataset_with_the_name_of_the_questions_has_its_own_row(command, demo, existing):
    found = json.loads(
        command("reproduce", *existing, "-m", "rouge-l", f"--dataset=refs={demo.val}", "--format=json").stdout
    )
    assert {each["system"] for each in found["cells"] if each["table"] == "4"} == {"refs (used here)", "refs"}


@pytest.mark.parametrize(
    ("variants", "model"),
    [(["q+i", "q+i+c"], "q+i+c"), (["q+c", "q+i"], "q+i"), (["q+i", "baseline"], None), (["refine-0"], None)],
)
def test_the_shuffled_control_is_of_the_model_that_is_tested_against(paper, monkeypatch, variants, model):
    monkeypatch.setitem(PRESETS, "paper", replace(PRESETS["paper"], controls=("shuffled",)))
    shuffled, respond = [], experiment.Experiment._respond

    def noting(self, system, repeat, items, shuffle=False):
        shuffled.extend([system] * shuffle)
        return respond(self, system, repeat, items, shuffle)

    monkeypatch.setattr(experiment.Experiment, "_respond", noting)
    found = cells(paper(variants=variants))
    assert shuffled == [model] * bool(model) and any(key[1] == "shuffled" for key in found) == bool(model)


def test_missing_weights_stop_it_before_any_training(command, tmp_path):
    result = command("reproduce", "-o", tmp_path / "out", "-m", f"cider,sbert:model={tmp_path / 'no'}", exit_code=3)
    assert "nothing was trained" in result.stderr and not (tmp_path / "out").exists()


def test_time_and_disk_are_forecast(tmp_path, demo, tiny_presets, monkeypatch):
    said, options = [], {"vcr": demo.folder, "variants": "q+i", "metrics": "rouge-l", "settings": {"hidden": 96}}
    monkeypatch.setattr("viqar_eval.model.features.extraction._SAMPLE", 2)
    for free, what in ((1000, "image features"), (10**6, "models")):
        with monkeypatch.context() as patch, pytest.raises(viqar_eval.InputError, match=f"the {what} need .* MB free"):
            patch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
            reproduce_tables("paper", tmp_path, **options)
        assert len(Features(tmp_path / "features").regions.digests) == (12 if what == "models" else 2)
    with progress.shown_on(lambda text, _: said.append(text) or nullcontext(lambda _: None)):
        reproduce_tables("paper", tmp_path, **options)
    forecast = re.search(r"1 model, which will take roughly \d+ minutes? and (\d+) MB", "".join(said))
    best, state = (tmp_path / f"models/q+i/{name}.safetensors" for name in ("model", "training"))
    assert int(forecast[1]) == math.ceil((best.stat().st_size + 2 * state.stat().st_size) / 1e6)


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
    for name in ("q", "q@2"):
        alone, beside = (json.loads((tmp_path / jobs / "models" / name / "history.json").read_text()) for jobs in "12")
        assert beside["epochs"][1]["loss"] == pytest.approx(alone["epochs"][1]["loss"], rel=1e-4)
