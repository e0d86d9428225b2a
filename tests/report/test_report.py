import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import viqar_eval
from viqar_eval import InputError, write_report


@pytest.fixture(scope="module")
def runs(examples):
    return [viqar_eval.score(examples / f"{name}.jsonl", examples / "refs.jsonl") for name in ("baseline", "preds")]


@pytest.fixture
def report(tmp_path, open_page):
    return lambda *runs, **options: open_page(write_report(*runs, output=tmp_path / "report.html", **options).path)


def shown_ids(page):
    return page.locator("article .id").all_text_contents()


def marks(locator):
    return locator.locator("mark").evaluate_all("marks => marks.map(mark => [mark.className, mark.textContent])")


def test_the_tables_hold_the_runs_scores_and_compares_differences(report, runs):
    page = report(*runs)
    scores = [run["rationale"]["cider"] for run in runs]
    row = page.locator("#scores .card", has_text="rationale").locator("tr", has_text="cider")
    expect(row.locator("td")).to_have_text(["cider", *(f"{s.value:.3f} [{s.low:.3f}, {s.high:.3f}]" for s in scores)])
    expect(row.locator(".best")).to_contain_text(f"{max(score.value for score in scores):.3f}")
    differences = viqar_eval.compare(*runs).differences
    expect(page.locator("#differences tbody td:nth-child(5)")).to_have_text(
        [f"{each.difference:+.3f} [{each.low:+.3f}, {each.high:+.3f}]" for each in differences]
    )


def test_items_sort_by_the_chosen_score_and_system(report, runs):
    page = report(*runs)
    baseline, better = (run.to_frame(items=True).set_index("id")["answer.cider"] for run in runs)
    page.select_option("#column", label="answer cider")
    for button, keys in {
        "Best": -better,
        "Worst": better,
        "Gains": baseline - better,
        "Losses": better - baseline,
    }.items():
        page.get_by_role("button", name=button).click()
        assert keys[shown_ids(page)].tolist() == pytest.approx(sorted(keys), abs=2e-4)
    page.select_option("#system", label="baseline")
    page.get_by_role("button", name="Best").click()
    assert shown_ids(page)[0] == baseline.idxmax()


def test_search_takes_words_in_any_order_and_quoted_phrases(report):
    page = report(viqar_eval.score(["A red bus", "a bus that is red", "a cat"], ["one", "two", "the Third"], "bleu-1"))
    page.keyboard.press("/")
    page.keyboard.type("RED bus")
    assert shown_ids(page) == ["0", "1"]
    for query, expected in {'"red bus"': ["0"], "third": ["2"], "(.*": []}.items():
        page.fill("#search", query)
        assert shown_ids(page) == expected
    expect(page.locator("#cards")).to_have_text("No item matches.")


def test_a_slice_and_a_bar_lead_to_their_items(report, runs):
    page = report(runs[1], by="question_type")
    why = runs[1].sliced("question_type")["why"]
    row = page.locator("#slicings tr", has_text="why")
    expect(row.locator("td")).to_have_text(
        ["why", str(why.items), f"{why.scores['rationale']['meteor'].value:.3f}", ""]
    )
    row.get_by_role("button").click()
    assert shown_ids(page) == [item.id for item in runs[1].items if item.question.startswith("Why")]
    page.locator("#filters button").click()

    bar = page.locator("#histograms figure", has_text="rouge-l").locator("button:enabled").first
    low, _, high, count, _ = bar.get_attribute("title").replace(":", "").split()
    bar.click()
    scores = runs[1].to_frame(items=True).set_index("id")["rationale.rouge-l"]
    assert shown_ids(page) == scores.index[scores.between(float(low), float(high), inclusive="left")].tolist()
    assert len(shown_ids(page)) == int(count)


def test_the_item_on_which_metrics_disagree_is_one_click_away(report):
    def plain(prediction, references):
        return float(prediction)

    def contrary(prediction, references):
        return -1.0 if prediction == "43" else float(prediction)

    page = report(viqar_eval.score(list(map(str, range(45))), ["one two three"] * 45, [plain, contrary]))
    page.get_by_role("button", name="Where metrics disagree most").click()
    expect(page.locator("article").first).to_be_in_viewport()
    assert shown_ids(page)[0] == "43"
    expect(page.locator(".reason").first).to_have_text("rationale: percentile 97 by plain, 1 by contrary")

    seen = shown_ids(page)
    while page.locator("#next").is_enabled():
        page.click("#next")
        seen += shown_ids(page)
    assert sorted(map(int, seen)) == list(range(45))


@pytest.mark.parametrize("protocol", ["coco", "nlg-eval"])
def test_meteors_matches_lie_on_the_text_as_written(report, protocol):
    text = "😀 İzmir’s (big) CONNECTIONS, zzz can't see U.S. sofa"
    references = [["nothing alike here", "qqq connected www can't yyy lounge"]]
    card = report(viqar_eval.score([text], references, "meteor", protocol=protocol)).locator("article")
    expect(card.locator(".prediction")).to_have_text(text)
    assert marks(card.locator(".prediction")) == [["stem", "CONNECTIONS"], ["exact", "can't"], ["synonym", "sofa"]]
    assert marks(card.locator(".reference")) == [["stem", "connected"], ["exact", "can't"], ["synonym", "lounge"]]


def test_the_reference_shows_the_matches_of_the_system_under_the_pointer(report):
    page = report(*(viqar_eval.score([text], ["zebra and violin"], "meteor") for text in ("zebra", "violin")))
    assert marks(page.locator(".reference")) == [["exact", "violin"]]
    page.locator(".prediction").first.hover()
    assert marks(page.locator(".reference")) == [["exact", "zebra"]]


def test_highlights_do_not_depend_on_how_many_texts_are_aligned_at_once(report, runs, monkeypatch):
    whole = marks(report(*runs).locator("#cards"))
    monkeypatch.setattr("viqar_eval.report.html.texts._CHARACTERS_AT_ONCE", 1000)
    assert marks(report(*runs).locator("#cards")) == whole != []


def test_short_answers_show_their_own_score_and_a_blank_text_is_shown_as_written(report):
    references = [{"answer": "yes", "rationale": "it is very wet"}] * 2
    predictions = [{"answer": "yes", "rationale": "... 🙂"}, {"answer": "no", "rationale": ""}]
    page = report(viqar_eval.score(predictions, references))
    assert page.locator(".answer .score").all_text_contents() == ["1.000", "0.000"]
    assert page.locator(".rationale .prediction").all_text_contents() == ["... 🙂", "(empty)"]


def test_a_page_too_large_for_a_browser_is_refused(tmp_path):
    run = viqar_eval.score(["a" * 50_000] * 400, ["one two three"] * 400, "exact-match")
    with pytest.raises(InputError, match=r"about 480 MB.* fewer runs"):
        write_report(*[run] * 12, output=tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == []


def test_runs_in_different_orders_are_lined_up(report):
    references = {"a": "the first text", "b": "the second text"}
    ordered = viqar_eval.score(references, references, "bleu-1")
    backwards = viqar_eval.score(references, dict(reversed(references.items())), "bleu-1")
    assert report(ordered, backwards).locator("article .prediction").all_text_contents()[:2] == ["the first text"] * 2


def test_hostile_text_stays_text(report, hostile):
    references = [{"id": hostile + n, "question": hostile, "rationale": hostile, hostile: hostile + n} for n in "12"]
    run = viqar_eval.score([{"id": hostile + n, "rationale": hostile} for n in "12"], references, "meteor,bleu-1")
    page = report(run, run, names=[hostile, "other"], title=hostile, by=hostile)
    assert page.title() == hostile
    for selector in ("h1", "article h3", ".reference", ".prediction", ".system", "#scores th:nth-child(2)"):
        assert page.locator(selector).first.text_content() == hostile
    assert shown_ids(page) == page.locator("#slicings button").all_text_contents() == [hostile + "1", hostile + "2"]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_option_matching_shows_each_choice_even_without_labels(report, examples):
    page = report(viqar_eval.vcr_classify(examples / "preds.jsonl", examples / "vcr.jsonl", "rouge-l"))
    expect(page.locator(".choice").first).to_contain_text("✓ chooses: person1 is about to take a hot tray")
    expect(page.locator("#scores")).to_contain_text("chance")

    lines = map(json.loads, (examples / "vcr.jsonl").read_text().splitlines())
    unlabelled = [{key: value for key, value in line.items() if "label" not in key} for line in lines]
    page = report(viqar_eval.vcr_classify(examples / "preds.jsonl", unlabelled, "rouge-l"))
    assert page.locator(".choice").first.text_content().startswith("chooses: person1")
    expect(page.locator("#scores")).to_be_hidden()


def test_a_correctness_rule_marks_the_answers(report):
    references = [{"answer": "yes", "rationale": "it is very wet"}] * 2
    run = viqar_eval.score(["yes because wet", "no because dry"], references, "rouge-l", correct="exact-match")
    page = report(run)
    assert [text[0] for text in page.locator(".answer .score").all_text_contents()] == ["✓", "✗"]
    page.select_option("#column", label="filtered rouge-l")
    page.get_by_role("button", name="Worst").click()
    assert shown_ids(page) == ["0", "1"]


@pytest.fixture
def pictured(tmp_path):
    """A run of twelve items: ten with an image of noise, one with a broken image, and one with none."""
    for number in range(10):
        noise = np.random.default_rng(number).integers(256, size=(300, 400, 3), dtype=np.uint8)
        Image.fromarray(noise).save(tmp_path / f"{number}.jpg")
    (tmp_path / "10.jpg").write_text("not an image")
    references = [{"image": f"{number}.jpg", "rationale": "some words to match"} for number in range(12)]
    return viqar_eval.score(["words"] * 12, references, "bleu-1")


def test_images_are_embedded_and_those_that_fail_are_named(report, pictured, tmp_path):
    page = report(pictured, images=tmp_path)
    assert page.locator("article img").evaluate_all("all => all.map(image => image.naturalWidth)") == [280] * 10
    expect(page.locator("#notes li")).to_contain_text(["no image in the folder: 11.jpg", "could not be read: 10.jpg"])


def test_images_keep_to_their_budget(pictured, tmp_path):
    bare = write_report(pictured, output=tmp_path / "bare.html", images=tmp_path, image_budget=0)
    tight = write_report(pictured, output=tmp_path / "tight.html", images=tmp_path, image_budget=0.1)
    assert 0 == bare.images < tight.images < 10
    assert 50_000 < tight.path.stat().st_size - bare.path.stat().st_size <= 100_000
    assert f"{tight.images} of 11 images fit in 0.1 MB" in tight.notes[-1]


def test_a_narrow_screen_needs_no_sideways_scrolling(report, runs):
    page = report(*runs)
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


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
