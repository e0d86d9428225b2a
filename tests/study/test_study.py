"""Every rating here is made up."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from tests.study.studies import QUALITY, as_spelt, by_quality, hand_in
from viqar_eval import InputError, analyse_study, correlate, make_study
from viqar_eval.stats.jackknife import Jackknife
from viqar_eval.study.key import load_key
from viqar_eval.study.screens import plain_style

STORED = Path(__file__).parent / "stored"


def test_the_default_is_the_papers_design(tmp_path):
    texts = [{"id": n, "answer": f"answer {n}", "rationale": f"rationale {n}"} for n in range(600)]
    guesses = [{"id": n, "answer": "an answer", "rationale": "a rationale"} for n in range(600)]
    key = load_key(make_study(guesses, refs=texts, output=tmp_path).key)
    assert len(key.sheets) == 30
    for sheet in key.sheets.values():
        assert Counter(key.samples[number].system for number in sheet) == {"system 1": 34, "ground truth": 16}
        assert len({key.samples[number].item.id for number in sheet}) == 50
    assert set(Counter(number for sheet in key.sheets.values() for number in sheet).values()) == {3}
    assert len(set(map(tuple, key.sheets.values()))) == 30
    places = [
        place for sheet in key.sheets.values() for place, n in enumerate(sheet) if key.samples[n].system != "system 1"
    ]
    assert np.mean(places) == pytest.approx(24.5, abs=2)


def test_the_seed_alone_decides_the_study(turing, examples):
    backwards = list(map(json.loads, (examples / "refs.jsonl").read_text().splitlines()))[::-1]
    studies = turing("a"), turing("b", refs=backwards), turing("c", seed=1)
    first, same, other = (each.pages["rater-1"].read_bytes() for each in studies)
    assert first == same != other


def test_a_page_holds_no_trace_of_the_author(turing, xqa):
    for study in (turing(), xqa()):
        html = study.pages["rater-1"].read_text(encoding="utf-8")
        assert [each for each in ("secret", "preds", "baseline", "truth", "0.123456", '"q1"') if each in html] == []


def test_swapping_the_authors_changes_nothing_but_the_studys_id(tmp_path):
    truth = [
        {"id": n, "question": "Why?", "answer": "It isn't dry.", "rationale": "It's raining, see."} for n in range(9)
    ]
    model = [{"id": n, "answer": "it is n't dry .", "rationale": "it ' s raining , see"} for n in range(9)]

    def page(name, **options):
        study = make_study(model, refs=truth, output=tmp_path / name, raters=1, **options)
        return study.pages["rater-1"].read_text(encoding="utf-8").replace(load_key(study.key).study, "")

    assert page("none", truth=0) == page("most", truth=0.8)
    assert "It isn't dry." in page("verbatim", verbatim=True)


@pytest.mark.parametrize(
    ("written", "generated"),
    [
        ("He is gonna buy a T-shirt.", "<s> he is gon na buy a t - shirt . </s> <pad>"),
        ("She cannot read “Stop” (in red).", "she can not read `` stop '' -LRB- in red -RRB- .<|im_end|>"),
        ("The dogs’ bowls cost $1,000 at 10:30.", "[CLS] the dogs ' bowl ##s cost $ 1 , 000 at 10 : 30 . [SEP]"),
        ('I wanna say "a" and/or "b".', 'i wan na say " a " and / or " b "'),
    ],
)
def test_a_tokenisers_traces_are_hidden(written, generated):
    assert plain_style(generated) == plain_style(written)
    assert plain_style(written) == written.lower()[:-1].translate(str.maketrans("“”’", '""\''))


def test_no_image_is_embedded_that_the_user_did_not_name(tmp_path):
    for name in ("a/1.jpg", "b/2.jpg", "holiday/3.jpg", "holiday/4.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    images = {1: str(tmp_path / "a/1.jpg"), 2: str(tmp_path / "b/2.jpg"), 3: None, 4: "4.jpg"}
    line = {"question": "Where?", "answer": "Home", "evidence": [{"text": "a sofa"}]}
    lines = [line | {"id": number, "image_id": number, "image": image} for number, image in images.items()]
    study = make_study(lines, design="xqa", output=tmp_path / "study", raters=1)
    assert {sample.item.id for sample in load_key(study.key).samples} == {"1", "2"}
    assert study.pages["rater-1"].read_text(encoding="utf-8").count("data:image/jpeg") == 2


def test_a_study_with_other_images_is_another_study(tagged_vcr, tmp_path):
    def study_id(name, **options):
        predictions = [{"answer": "He waits.", "rationale": "It is late."}]
        return load_key(make_study(predictions, refs=tagged_vcr, output=tmp_path / name, **options).key).study

    ids = [study_id("bare", images=None), study_id("first", images=tmp_path)]
    Image.new("RGB", (1600, 800), "red").save(tmp_path / "film.jpg")
    assert len({*ids, study_id("second", images=tmp_path), study_id("third", images=tmp_path)}) == 3


def test_chat_replies_are_read_as_score_reads_them(tmp_path):
    refs = [{"id": 1, "question": "Why?", "answer": "wind", "rationale": "It bends.", "choices": ["rain", "wind"]}]
    replies = [{"id": 1, "response": "**Answer:** A\n**Reason:** The street is wet.<|im_end|>"}]
    [sample] = load_key(make_study(replies, refs=refs, output=tmp_path, raters=1).key).samples
    assert sample.texts == {"answer": "rain", "rationale": "The street is wet."}


def test_explanations_may_name_their_keys_as_any_other_file_does(tmp_path):
    line = {"question_id": 7, "Question": "Where?", "answer": "Home", "img_id": 3, "evidence": [{"text": "a sofa"}]}
    [sample] = load_key(make_study([line], design="xqa", output=tmp_path, raters=1).key).samples
    assert (sample.item.id, sample.item.question, sample.item.image_id) == ("7", "Where?", "3")


def test_table_3(turing):
    generator, given = np.random.default_rng(0), {system: [] for system in QUALITY}

    def noisy(rater, sample):
        given[sample.system].append((QUALITY[sample.system] - generator.integers(2, size=5)).tolist())
        return given[sample.system][-1]

    analysis = analyse_study(hand_in(turing(), noisy))
    for system, ratings in given.items():
        mean, relevance = analysis["answer-relevance", system, "mean"], np.array(ratings)[:, 2]
        assert mean.low < mean.value == pytest.approx(relevance.mean())
        assert mean.value < mean.high
        assert analysis["answer-relevance", system, "sd"].value == pytest.approx(relevance.std(ddof=1))
    assert -4 < analysis["explains-alone", "secret-poor", "difference"].high < -2
    assert 0.7 < analysis["explains-alone", "", "alpha"].value < 0.95


@pytest.mark.parametrize(("size", "sheets"), [(2, 1), (4, 2), (30, 10)])
@pytest.mark.parametrize(("strictness", "most"), [(0.1, 0.995), (0.4, 0.985), (1.5, 0.97)])
def test_intervals_cover_when_both_raters_and_items_vary(size, sheets, strictness, most):
    generator, studies, items = np.random.default_rng(0), 2000, 440 // size
    raters, images = np.array([(r, r % sheets * items + place) for r in range(size) for place in range(items)]).T
    ratings = generator.normal(0, strictness, (size, studies))[raters]
    ratings += generator.normal(0, 0.8, (sheets * items, studies))[images] + generator.normal(0, 0.8, ratings.shape)
    jackknife = Jackknife(raters, images)
    means = map(jackknife.estimate, jackknife.means(ratings).T)
    assert 0.94 <= np.mean([mean.low < 0 < mean.high for mean in means]) <= most


def test_raters_who_differ_only_in_strictness_give_students_interval(turing):
    usual = {"rater-1": 2, "rater-2": 3, "rater-3": 3, "rater-4": 3}
    study = turing(raters=4, overlap=4, truth=0)
    mean = analyse_study(hand_in(study, lambda rater, _: [usual[rater]] * 5))["answer-grammar", "secret-good", "mean"]
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(list(usual.values()), 0).confidence_interval())


def test_a_mean_of_one_raters_ratings_has_no_interval_over_raters():
    jackknife = Jackknife("aabb", "wxyz")
    mean = jackknife.estimate(jackknife.means(np.array([1, 2, np.nan, np.nan])))
    assert (mean.value, mean.low) == (1.5, None)


def test_intervals_widen_when_raters_differ_in_strictness(turing):
    study = turing(items=20, truth=0)
    analysis = analyse_study(hand_in(study, lambda rater, sample: [1 if rater < "rater-4" else 5] * 5))
    mean = analysis["answer-grammar", "secret-good", "mean"]
    assert mean.high - mean.low > 2  # Sixty independent ratings would give about 1.


def test_table_1(xqa):
    analysis = analyse_study(hand_in(xqa(), as_spelt))
    ours, theirs, shared = 5 - 1 / 2 + 2 / 3, -1 + 4 / 2, -3 + 1 / 2
    assert analysis["explanation", "secret-a", "mean"].value == pytest.approx((ours + shared) / 2)
    assert analysis["explanation", "secret-b", "mean"].value == pytest.approx((theirs + shared) / 2)
    assert [analysis[score, "secret-a", "mean"].value for score in ("position", "number")] == [1.5, 1.5]
    for score in ("explanation", "position", "number"):
        assert [analysis[score, "secret-a", outcome].value for outcome in ("win", "loss", "tie")] == [0.5, 0, 0.5]
    assert analysis["relevance", "", "alpha"].value == 1


def test_a_share_stays_within_its_range_and_has_no_interval_if_it_never_varies(xqa):
    study = xqa(ours=["5"], theirs=["4"])
    relevance = {"5": dict.fromkeys(["rater-1", "rater-2"], 5), "4": dict.fromkeys(["rater-3", "rater-4"], 5)}
    folder = hand_in(
        study, lambda rater, sample: [5, *(relevance[each.text].get(rater, 0) for each in sample.evidence)]
    )
    win, tie = (analyse_study(folder)["number", "secret-a", outcome] for outcome in ("win", "tie"))
    assert (win.value, win.low, win.high, tie.value, tie.high) == (0.5, 0, 1, 0, None)


def test_no_evidence_loses_and_only_the_top_five_count(xqa):
    analysis = analyse_study(hand_in(xqa(ours=[""], theirs=["-1 -2 -3 0 1 5"]), as_spelt))
    assert analysis["position", "secret-a", "loss"].value == 1
    assert analysis["number", "secret-b", "mean"].value == 1


def test_a_dataset_without_rationales_can_be_rated_without_ground_truth(tmp_path):
    refs, predictions = [{"id": 1, "question": "Who?", "answer": "a"}], [{"id": 1, "answer": "b", "rationale": "c"}]
    study = make_study(predictions, refs=refs, output=tmp_path, truth=0, raters=1)
    analysis = analyse_study(hand_in(study, lambda rater, sample: [1, 2, 3, 4, 5]))
    assert analysis["explains-alone", "system 1", "mean"].value == 5
    assert analysis["explains-alone", "", "alpha"].value is None


def test_correlate_reads_the_ratings_of_both_designs(turing, xqa, tmp_path):
    analyse_study(hand_in(turing(), by_quality), rated=tmp_path / "turing.jsonl")
    group = correlate(tmp_path / "turing.jsonl", "meteor")["turing, answer-relevance"]
    assert (group.items, group.ceiling.value) == (16, 1)
    assert group.metrics["meteor"]["spearman"].value > 0.5

    analyse_study(hand_in(xqa(), as_spelt), rated=tmp_path / "xqa.jsonl")
    result = correlate(tmp_path / "xqa.jsonl", lambda text, references: float(text), refs={0: "a b c", 1: "d e f"})
    assert result.to_frame().set_index("statistic").value["pearson"] == pytest.approx(1)


def test_an_earlier_save_is_superseded_and_unfinished_screens_are_left_out(turing):
    folder = hand_in(turing(), by_quality)
    path = folder / "ratings" / "rater-1.json"
    export = json.loads(path.read_text())
    export["ratings"][0][0] = None
    (folder / "ratings" / "earlier.json").write_text(json.dumps(export))
    assert analyse_study(folder).screens == 60
    path.unlink()
    analysis = analyse_study(folder)
    assert (analysis.screens, analysis.notes[0]) == (59, "rater-1: 1 unfinished screen is left out")


def test_a_newer_file_corrects_an_older_one_but_may_not_drop_its_ratings(turing):
    folder = hand_in(turing(raters=1, items=2, truth=0), lambda rater, sample: [1] * 5)
    path = folder / "ratings" / "rater-1.json"
    older = json.loads(path.read_text()) | {"changed": "2027-01-01T10:00:00.000Z"}
    path.write_text(json.dumps(older))
    newer = older | {"changed": "2027-01-01T10:00:00.001Z"}
    path.with_name("a.json").write_text(json.dumps(newer | {"ratings": [[2] * 5] * 2}))
    assert analyse_study(folder)["answer-grammar", "secret-good", "mean"].value == 2
    path.with_name("a.json").write_text(json.dumps(newer | {"ratings": [[2] * 5, [None] * 5]}))
    with pytest.raises(InputError, match="different ratings by rater-1"):
        analyse_study(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": "other"}, "another study"),
        ({"rater": "rater-2"}, "different ratings by rater-2"),
        ({"ratings": [[6] * 5] * 10}, "screen 1: 6 is not from 1 to 5"),
        ({"ratings": [[3] * 5]}, "not those of rater-1's page"),
        ({"ratings": "none"}, "not a file of ratings"),
        ({"format": 2}, "format 2"),
    ],
)
def test_ratings_that_do_not_belong_are_refused(turing, change, message):
    folder = hand_in(turing(), by_quality)
    path = folder / "ratings" / "rater-1.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        analyse_study(folder)


def test_a_study_never_replaces_another(turing):
    key = turing().key.read_bytes()
    with pytest.raises(InputError, match="another study"):
        turing(seed=1)
    assert turing().key.read_bytes() == key


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "."}, "holds other files"),
        ({"output": "mine.txt/study"}, "cannot write"),
        ({"output": "study", "raters": 1000, "items": 51}, "the limit is 50,000"),
    ],
)
def test_a_study_that_cannot_be_written_is_refused_before_any_file_is_read(write, monkeypatch, options, message):
    monkeypatch.chdir(write("mine.txt", "mine").parent)
    with pytest.raises(InputError, match=message):
        make_study("absent.jsonl", refs="absent.jsonl", **options)


def test_studies_of_format_1_still_open():
    """The keys and the raters' files are as the first release wrote them."""
    viqar, xqa = (analyse_study(STORED / f"format-1-{design}") for design in ("viqar", "xqa"))
    criteria = "answer-grammar", "rationale-grammar", "answer-relevance", "explains-in-context", "explains-alone"
    assert [viqar[criterion, "model", "mean"].value for criterion in criteria] == [5, 4, 3, 2, 1]
    assert viqar["explains-alone", "ground truth", "mean"].value == 4
    assert [xqa["explanation", system, "mean"].value for system in ("model", "baseline")] == [4 - 2 / 2, -2]


@pytest.mark.parametrize("design", ["viqar", "xqa"])
def test_a_key_in_which_a_system_was_renamed_is_refused(tmp_path, design):
    key = shutil.copytree(STORED / f"format-1-{design}", tmp_path / "study") / "key.json"
    key.write_text(key.read_text().replace('"model"', '"ours"', 1))
    with pytest.raises(InputError, match="was edited"):
        analyse_study(key)


def test_a_study_with_no_evidence_at_all_has_no_agreement_on_it(xqa):
    analysis = analyse_study(hand_in(xqa(ours=["", ""], theirs=["", ""]), as_spelt))
    assert (analysis["relevance", "", "alpha"].value, analysis["number", "secret-a", "tie"].value) == (None, 1)


def test_systems_must_explain_the_same_answer(xqa):
    with pytest.raises(InputError, match="different questions or answers"):
        xqa(answer="a beach")


@pytest.mark.parametrize("number", [np.nan, np.inf])
def test_a_box_that_the_key_could_not_hold_is_refused(tmp_path, number):
    line = {"id": 1, "question": "Where?", "answer": "Home", "evidence": [{"text": "a sofa", "box": [0, 0, 9, number]}]}
    with pytest.raises(InputError, match="box of four numbers"):
        make_study([line], design="xqa", output=tmp_path)


def test_systems_that_differ_in_method_are_noted(tmp_path):
    line = {"id": 1, "question": "Where?", "answer": "Home", "evidence": [{"text": "a sofa"}]}
    systems = ([line | {"method": method}] for method in ("regions", "graph"))
    assert "differ in --method" in make_study(*systems, design="xqa", output=tmp_path).notes[0]


def test_only_items_with_an_image_are_drawn(turing, tmp_path):
    with pytest.raises(InputError, match="20 items have no image"):
        turing(images=tmp_path)
    Image.new("RGB", (8, 8)).save(tmp_path / "kitchen.png")
    assert {sample.item.image_id for sample in load_key(turing(images=tmp_path).key).samples} == {"kitchen"}


def test_the_commands(command, examples, tmp_path):
    make = "study", "make", examples / "preds.jsonl", "-o", tmp_path
    assert "--refs" in command(*make, exit_code=2).stderr
    assert "share" in command(*make, "--refs", examples / "refs.jsonl", "--truth", "16", exit_code=2).stderr
    assert "2 pages of 20 items" in command(*make, "--refs", examples / "refs.jsonl", "--raters", "2").stdout
    assert "holds no ratings" in command("study", "analyse", tmp_path, exit_code=2).stderr

    export = {"format": 1, "study": load_key(tmp_path).study, "rater": "rater-2", "ratings": [[3] * 5] * 20}
    (tmp_path / "ratings" / "mine.json").write_text(json.dumps(export))
    printed = command("study", "analyse", tmp_path)
    assert "3.00 ± 0.00" in printed.stdout
    assert "1 of 2 raters have given no ratings: rater-1" in printed.stderr
    assert json.loads(command("study", "analyse", tmp_path, "--format", "json").stdout)["screens"] == 20
    assert (
        "will not write" in command("study", "analyse", tmp_path, "--rated", tmp_path / "key.json", exit_code=2).stderr
    )
