"""What the report says. `test_browsing.py` has how a reader moves through it."""

import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import viqar_eval
from tests.fixtures.browser import PHONE
from tests.report.reports import as_given, scored, shown_ids
from viqar_eval import InputError, write_report
from viqar_eval.data.records import Reading
from viqar_eval.report.comparisons import difference_grids

LONG_NAMES = [f"llava-1.5-7b-finetuned-on-vcr-with-rationales-seed{seed}-epoch3" for seed in (1, 2)]


def marks(page, selector):
    return [[mark.get_attribute("class"), mark.text] for mark in page.all(f"{selector} mark")]


def row(page, selector, text):
    return page.js("[...arguments[0].cells].map((cell) => cell.textContent.trim())", page.find(f"{selector} tr", text))


def test_the_tables_hold_the_runs_scores_and_compares_differences(report, runs):
    page = report(*runs, by="question_type")
    scores = [run["answer"]["cider"] for run in runs]
    assert row(page, "#scores", "cider") == ["cider", *(f"{s.value:.3f} [{s.low:.3f}, {s.high:.3f}]" for s in scores)]
    assert page.all("#scores .best", f"{max(score.value for score in scores):.3f}")

    def spelt(each):
        return f"{each.difference:+z.3f} [{each.low:+z.3f}, {each.high:+z.3f}]"

    comparison = viqar_eval.compare(*runs, by="question_type")
    assert page.texts("#differences tbody td:nth-child(5)") == list(map(spelt, comparison.differences))
    why = comparison.slices["question_type"]["why"]
    [meteor] = (each for each in why.differences if (each.field, each.metric) == ("rationale", "meteor"))
    assert row(page, "#slicings", "why")[4:] == [spelt(meteor), f"{meteor.p_holm:.3f}"]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ([0.1] * 40, "new is ahead of old, by more than chance: it is significantly higher on 1 of 1 score"),
        ([-0.1] * 40, "old is ahead of new, by more than chance"),
        ([0.1, -0.09] * 20, "No difference between new and old is significant: of 1 score, new is higher on 1"),
        ([0] * 40, "new and old have the same scores."),
    ],
)
def test_the_verdict_says_who_is_ahead_and_whether_that_is_real(tmp_path, changes, verdict):
    runs = scored([0.5] * 40), scored([0.5 + change for change in changes])
    assert verdict in write_report(*runs, output=tmp_path / "a.html", names=["old", "new"]).path.read_text("utf-8")


def test_a_system_that_wins_one_score_and_loses_another_is_not_called_ahead(tmp_path):
    def reverse(prediction, references):
        return 1 - float(prediction)

    runs = (scored([value] * 40, metrics=[as_given, reverse]) for value in (0.2, 0.6))
    assert "is ahead throughout" in write_report(*runs, output=tmp_path / "a.html").path.read_text("utf-8")


def test_an_items_score_is_rounded_once(report):
    values = [0.229486, 0.2295001, 0.2294999, -0.229486, -0.2295001, 0.35, 9.9996]
    assert report(scored(values)).texts(".score") == [f"{value:.3f}" for value in values]


@pytest.mark.parametrize("protocol", ["coco", "nlg-eval"])
def test_meteors_matches_lie_on_the_text_as_written(report, protocol):
    text = "😀 İzmir’s (big) CONNECTIONS, zzz can't see U.S. sofa"
    references = [["nothing alike here", "qqq connected www can't yyy lounge"]]
    page = report(viqar_eval.score([text], references, "meteor", protocol=protocol))
    assert page.text(".prediction") == text
    assert marks(page, ".prediction") == [["stem", "CONNECTIONS"], ["exact", "can't"], ["synonym", "sofa"]]
    assert marks(page, ".reference") == [["stem", "connected"], ["exact", "can't"], ["synonym", "lounge"]]


GERMAN = "Er hält das Kind für groß und eine Tür"


@pytest.mark.parametrize(
    ("prediction", "reference", "metric", "expected"),
    [
        ("das Kinds", GERMAN, "meteor", [["exact", "das"]]),
        ("das Kinds", GERMAN, "rouge-l", [["exact", "das"]]),
        ("das Kinds", GERMAN, "meteor:language=en", [["exact", "das"], ["stem", "Kinds"]]),
        ("他用iPhone拍照。", "她在雪山上用iPhone打电话。", "meteor", [["exact", "用iPhone"]]),
    ],
)
def test_highlights_follow_the_language_as_the_score_does(report, prediction, reference, metric, expected):
    assert marks(report(viqar_eval.score([prediction], [reference], metric)), ".prediction") == expected


def test_the_reference_shows_the_matches_of_the_system_under_the_pointer(report):
    page = report(*(viqar_eval.score([text], ["zebra and violin"], "meteor") for text in ("zebra", "violin")))
    assert marks(page, ".reference") == [["exact", "violin"]]
    page.hover(".prediction")
    assert marks(page, ".reference") == [["exact", "zebra"]]


def test_highlights_do_not_depend_on_how_many_texts_are_aligned_at_once(report, runs, monkeypatch):
    whole = report(*runs).texts("#cards mark")
    monkeypatch.setattr("viqar_eval.report.html.texts._CHARACTERS_AT_ONCE", 1000)
    assert report(*runs).texts("#cards mark") == whole != []


def test_short_answers_show_their_own_score_and_a_blank_text_is_shown_as_written(report):
    references = [{"answer": "yes", "rationale": "it is very wet"}] * 2
    predictions = [{"answer": "yes", "rationale": "... 🙂"}, {"answer": "no", "rationale": ""}]
    page = report(viqar_eval.score(predictions, references))
    assert page.texts(".answer .score") == ["1.000", "0.000"]
    assert page.texts(".rationale .prediction") == ["... 🙂", "(empty)"]


def test_a_page_too_large_for_a_browser_is_refused(tmp_path):
    run = viqar_eval.score(["a" * 50_000] * 400, ["one two three"] * 400, "exact-match")
    with pytest.raises(InputError, match=r"about 480 MB.* fewer runs"):
        write_report(*[run] * 12, output=tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == []


def test_runs_in_different_orders_are_lined_up(report):
    references = {"a": "the first text", "b": "the second text"}
    ordered = viqar_eval.score(dict(references), references, "bleu-1")
    backwards = viqar_eval.score(references, dict(reversed(references.items())), "bleu-1")
    assert report(ordered, backwards).texts(".prediction")[:2] == ["the first text"] * 2


def test_hostile_text_stays_text(report, hostile):
    references = [{"id": hostile + n, "question": hostile, "rationale": hostile, hostile: hostile + n} for n in "12"]
    run = viqar_eval.score([{"id": hostile + n, "rationale": hostile} for n in "12"], references, "meteor,bleu-1")
    run = replace(run, details={"reply": [hostile] * 2})
    page = report(run, run, names=[hostile, "other"], title=hostile, by=hostile)
    assert page.driver.title == hostile
    for selector in ("h1", "article h3", ".reference", ".prediction", ".reply", ".system", "#scores th:nth-child(2)"):
        assert page.text(selector) == hostile
    assert shown_ids(page) == page.texts("#slicings td button") == [hostile + "1", hostile + "2"]
    assert page.js("[document.images.length, document.scripts.length]") == [0, 2]
    page.click("#slicings td button")
    page.driver.refresh()
    assert shown_ids(page) == [hostile + "1"]


def test_no_folder_of_the_authors_is_passed_on(tmp_path):
    home = tmp_path / "Jo Lee's secrets"
    paths = [home / project / "runs" / "model.run" for project in ("a", "b")]
    home.mkdir()
    (references := home / "refs.jsonl").write_text(json.dumps({"id": 1, "rationale": "it is wet"}))
    run = viqar_eval.score([{"id": 1, "rationale": "it is dry"}], references, "rouge-l")
    model = f"bertscore:model={home / 'bert'}"
    run = replace(run, measurements=[replace(run.measurements[0], metric=model, signature=f"{model}|layer=9")])
    run = replace(run, notes=[f"{references} has no answers"], reading=Reading(f"read {references} by id", {}))
    for path in paths:
        run.save(path)
    html = write_report(*paths, output=tmp_path / "report.html").path.read_text("utf-8")
    assert ("secrets" in html, tmp_path.name in html) == (False, False)
    for kept in (
        "refs.jsonl has no answers",
        "read refs.jsonl by id",
        "model=bert|layer=9",
        "b/runs/model.run against a/runs/model.run",
    ):
        assert kept in html


def test_option_matching_is_called_accuracy_and_its_options_are_listed_and_searched(report, examples):
    page = report(viqar_eval.vcr_classify(examples / "preds.jsonl", examples / "vcr.jsonl", "rouge-l"))
    assert page.texts("#scores td.words") == ["accuracy by rouge-l", "chance"]
    options = page.texts("article:first-child .answer li")
    [chosen] = (option for option in options if "chosen by" in option)
    assert (len(options), chosen.startswith("✓ person1 is about to take a hot tray")) == (4, True)
    first, wrong = shown_ids(page)[0], next(option for option in options if option != chosen)
    page.fill("#search", f'"{wrong}"')
    assert first in shown_ids(page)

    lines = map(json.loads, (examples / "vcr.jsonl").read_text().splitlines())
    unlabelled = [{key: value for key, value in line.items() if "label" not in key} for line in lines]
    page = report(viqar_eval.vcr_classify(examples / "preds.jsonl", unlabelled, "rouge-l"))
    assert page.text("li:has(.choice)").startswith("person1 is about")
    assert not page.all("#scores")


def test_a_correctness_rule_is_explained_and_no_filtered_score_is_called_best(report):
    references = [{"answer": "yes", "rationale": "it is very wet"}] * 2

    def run(*pairs):
        predictions = [{"answer": answer, "rationale": rationale} for answer, rationale in pairs]
        return viqar_eval.score(predictions, references, "rouge-l", correct="exact-match")

    page = report(run(("yes", "wet"), ("yes", "wet")), run(("yes", "it is very wet"), ("no", "it is very wet")))
    filtered = page.find("#scores .card", "right answers only")
    assert page.js("arguments[0].querySelectorAll('.best').length", filtered) == 0
    assert row(page, "#scores", "items") == ["items", "2", "1"]
    assert page.all("#scores p", "How often the answer is right") and page.all("#scores p", "times task accuracy")
    assert [text[0] for text in page.texts(".answer .score")] == ["✓", "✓", "✓", "✗"]
    page.choose("#column", "scaled rouge-l")
    page.click("#orders button", "Worst")
    assert (shown_ids(page), page.texts(".rationale .score")[1::2]) == (["1", "0"], ["0.000", "1.000"])


def test_a_raw_reply_stands_beside_what_was_taken_from_it(report):
    reference = {"question": "Why?", "answer": "wind", "rationale": "It is bent.", "choices": ["rain", "wind"]}
    replies = ["**Answer:** A\n**Reason:** It is wet.", "I would rather not say."]
    run = viqar_eval.score([{"response": reply} for reply in replies], [reference] * 2)
    page = report(run)
    assert (page.text(".reading"), page.texts(".reply")[0]) == (run.reading.summary, replies[0])
    assert page.text(".rationale .prediction") == "It is wet."
    assert {"choice-accuracy", "meteor"} <= set(page.texts("#scores td.words"))
    assert page.texts("li:has(.choice) .searched") == ["rain"]
    page.click("#problems button", "Unread replies (1)")
    assert (shown_ids(page), page.text(".unread")) == (["1"], "could not be read")


def test_a_metrics_reasons_are_shown_and_its_failures_can_be_filtered(report):
    run = scored([0.25, 0.5, 0.75])
    [measurement] = run.measurements
    rows, reasons = measurement.rows * [[1], [1], [np.nan]], {"0": "it names the dog", "2": "the server refused"}
    page = report(replace(run, measurements=[replace(measurement, rows=rows, item_reasons=reasons)]))
    assert page.texts(".reason") == ["as_given, 0.250: it names the dog", "as_given, unscored: the server refused"]
    page.click("#problems button", "Unscored (1)")
    assert shown_ids(page) == ["2"]


def test_long_names_can_be_told_apart(report, runs):
    page = report(*runs, names=LONG_NAMES)
    assert page.texts("article:first-child .answer .system") == ["…seed1…", "…seed2…"]
    assert page.texts("#scores th")[1:3] == LONG_NAMES
    assert page.js("arguments[0].every((node) => node.scrollWidth <= node.clientWidth)", page.all("#scores th"))


def test_a_table_copies_in_each_format_and_by_selection(report, runs):
    page = report(*runs)
    comparison = viqar_eval.compare(*runs)
    [grid] = difference_grids(comparison.overall)
    for name, expected in {"Markdown": grid.to_markdown(), "LaTeX": grid.to_latex()}.items():
        page.click("#differences button", name)
        page.find("#differences output", name)
        assert page.paste() == expected
    page.click("#differences button", "CSV")
    page.find("#differences output", "CSV")
    records = csv.DictReader(page.paste().splitlines())
    assert [(each[""], each["metric"], float(each["B - A"])) for each in records] == [
        (each.field, each.metric, round(each.difference, 3)) for each in comparison.differences
    ]

    page.js("getSelection().selectAllChildren(document.querySelector('#differences table'))")
    page.press_with_control("c")
    lines = [line.split("\t") for line in page.paste().strip("\n").splitlines()]
    assert [[cell.strip() for cell in line[1:2]] for line in lines] == [
        ["metric"],
        *([row[1].text] for row in grid.cells),
    ]
    assert set(map(len, lines)) == {len(grid.header)}


def test_a_chart_saves_as_svg_with_its_axes_and_its_key(report, tmp_path):
    page = report(scored([0.1, 0.1, 0.9]), scored([0.5] * 3), names=["old", "a & <b>"])
    svg = ElementTree.parse(page.download("#histograms button", "Save as SVG", tmp_path))
    texts = {each.text for each in svg.findall(".//{*}text")}
    assert {"items", "rationale as_given", "0", "3", "0.9", "old", "a & <b>"} <= texts
    once, twice, thrice = sorted(float(each.get("height")) for each in svg.findall(".//{*}rect"))
    assert [twice, thrice] == pytest.approx([2 * once, 3 * once])


def test_on_paper_the_charts_are_drawn_and_no_column_is_cut(report):
    names = [f"system-{number}" for number in range(8)]
    runs = [scored([0.101 + number / 10] * 2) for number in range(8)]
    printed = report(*runs, names=names).printed()
    places = {}

    def note(text, matrix, within, *_):
        places.setdefault(text.strip(), within[4] * matrix[0] + matrix[4])

    printed.pages[0].extract_text(visitor_text=note)
    last = next(left for text, left in places.items() if text.startswith("0.801"))
    assert 0 < last < printed.pages[0].mediabox.width - 40
    everything = " ".join(each.extract_text() for each in printed.pages)
    assert "0.675" in everything  # A number on the histogram's axis.
    assert "Save as SVG" not in everything


def test_on_a_phone_every_number_is_on_the_screen(report, runs):
    page = report(*runs, names=LONG_NAMES, size=PHONE)
    assert not page.is_too_wide()
    edges = "arguments[0].map((cell) => cell.getBoundingClientRect().right)"
    assert max(page.js(edges, page.all("#scores td, #differences td, #slicings td"))) < PHONE[0] - 20
    assert (
        page.js("getComputedStyle(arguments[0], '::before').display", page.find("#differences td:last-child"))
        == "block"
    )


@pytest.fixture
def pictured(tmp_path):
    """Makes a run of twelve items: ten with an image of noise, one with a broken image, and one with none."""
    for number in range(10):
        noise = np.random.default_rng(number).integers(256, size=(150, 200, 3), dtype=np.uint8)
        Image.fromarray(noise).save(tmp_path / f"{number}.jpg")
    (tmp_path / "10.jpg").write_text("not an image")
    references = [{"image": f"{number}.jpg", "rationale": "some words to match"} for number in range(12)]
    return lambda values=(0.5,) * 12: viqar_eval.score(list(map(str, values)), references, as_given)


def test_images_are_embedded_and_those_that_fail_are_named(report, pictured, tmp_path):
    page = report(pictured(), images=tmp_path)
    assert page.js("[...document.images].map((image) => image.naturalWidth)") == [200] * 10
    assert page.all("#notes li", "no image in the folder: 11.jpg") and page.all("#notes li", "not be read: 10.jpg")


def test_images_keep_to_their_budget_and_the_largest_losses_get_theirs(pictured, tmp_path, open_page):
    runs = pictured(), pictured([0.9, 0.5, 0.4, 0.6, 0.5, 0.1, 0.5, 0.3, 0.5, 0.2, 0.5, 0.5])
    bare = write_report(*runs, output=tmp_path / "bare.html", images=tmp_path, image_budget=0)
    tight = write_report(*runs, output=tmp_path / "tight.html", images=tmp_path, image_budget=0.08)
    assert (bare.images, tight.images) == (0, 3)
    assert 50_000 < tight.path.stat().st_size - bare.path.stat().st_size <= 80_500
    assert "3 of 11 images fit in 0.08 MB" in tight.notes[-1]
    assert open_page(tight.path).texts("article:has(img) .id") == ["5", "7", "9"]


@pytest.mark.parametrize(("style", "tie"), [("class", "tie1"), ("overall", "tie4")])
def test_a_picture_enlarges_with_the_boxes_that_its_texts_name(report, tagged_vcr, tmp_path, style, tie):
    tagged_vcr[0]["question"] = ["Why", "does", [1], "wear", [3], "?"]
    run = viqar_eval.score([{"answer": "Person3 asked.", "rationale": "It is late."}], tagged_vcr, "bleu-1", tags=style)
    page = report(run, images=tmp_path)
    assert page.texts(".tagged") == ["person2", "person3", tie]
    page.click("article img")
    image, box = page.box("dialog img"), page.box("dialog .tagged")
    assert image["width"] > 1000
    shares = (box["x"] - image["x"]) / image["width"], box["height"] / image["height"]
    assert shares == pytest.approx((0.25, 0.75), abs=0.01)
    page.press("\n")
    assert not page.all("dialog")


def test_the_command(command, runs, examples, tmp_path):
    saved, other, page = tmp_path / "a.run", tmp_path / "b.run", tmp_path / "report.html"
    runs[0].save(saved)
    viqar_eval.score(["a b c"], ["a b c"]).save(other)
    command("report", saved, "-o", page, "--names", "my model")
    assert "<h1>my model</h1>" in page.read_text(encoding="utf-8")
    for arguments, message in [
        ((saved, "-o", saved), "will not write"),
        ((examples / "preds.jsonl", "-o", page), "not a saved run"),
        ((saved, other, "-o", page), "different items"),
        ((saved, "-o", page, "--images", tmp_path / "absent"), "no such folder"),
        ((saved, "-o", page, "--by", "colour"), "no key 'colour'"),
    ]:
        assert message in command("report", *arguments, exit_code=2).stderr


def test_a_forgotten_page_name_costs_no_saved_run(command, examples, tmp_path):
    runs = tmp_path / "old.run", tmp_path / "new.run"
    for path in runs:
        command("score", examples / "preds.jsonl", examples / "refs.jsonl", "-m", "rouge-l", "-o", path)
    before = runs[0].read_bytes()
    assert "not a page" in command("report", "-o", *runs, exit_code=2).stderr
    assert runs[0].read_bytes() == before
