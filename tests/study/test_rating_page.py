"""A rater's page, in a browser. Every rating here is made up."""

import json

import pytest
from playwright.sync_api import expect

from tests.study.studies import QUALITY, as_spelt, hand_in
from viqar_eval import analyse_study, make_study
from viqar_eval.study.key import load_key


def save(page, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save ratings").first.click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_rater_stops_returns_finishes_and_is_unblinded(turing, open_page):
    study = turing(raters=1, items=5)
    key = load_key(study.key)
    samples = [key.samples[number] for number in key.sheets["rater-1"]]
    page = open_page(study.pages["rater-1"])
    page.get_by_role("button", name="Start").click()
    for sample in samples:
        expect(page.locator("#texts dd")).to_contain_text([sample.item.question, sample.texts["answer"].lower()[:-1]])
        page.keyboard.type(str(QUALITY[sample.system]) * 4 + "9\n")
        expect(page.locator("#next")).to_be_disabled()
        page.reload()
        expect(page.locator("input:checked")).to_have_count(4)
        page.get_by_role("radio", name=str(QUALITY[sample.system])).last.check()
        page.keyboard.press("Enter")
    expect(page.locator("#farewell")).to_be_visible()

    save(page, study.key.parent / "ratings")
    analysis = analyse_study(study.key.parent)
    assert {system: analysis["explains-alone", system, "mean"].value for system in QUALITY} == QUALITY


def test_evidence_is_boxed_and_rated_by_keyboard(xqa, open_page):
    study = xqa(raters=1)
    page = open_page(study.pages["rater-1"])
    page.click("#start")
    page.locator("fieldset").last.hover()
    image, box = page.locator("#picture img").bounding_box(), page.locator(".box").bounding_box()
    shares = [(box["x"] - image["x"]) / image["width"], (box["y"] - image["y"]) / image["height"]]
    shares += [box[side] / image[side] for side in ("width", "height")]
    assert shares == pytest.approx([0.25, 0.25, 0.5, 0.25], abs=0.01)
    for _ in range(2):
        page.keyboard.type("5" + "".join(page.locator("legend").all_text_contents()[1:]) + "\n")
    saved = json.loads(save(page, study.key.parent).read_text())
    assert saved == json.loads((hand_in(study, as_spelt) / "ratings" / "rater-1.json").read_text())


def test_without_storage_a_saved_file_carries_the_progress(turing, open_page, tmp_path):
    study = turing()
    no_storage = "Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied') }})"
    page = open_page(study.pages["rater-1"], before=no_storage)
    expect(page.get_by_role("alert")).to_contain_text("cannot keep your progress")
    page.click("#start")
    page.keyboard.type("12345\n")
    saved = save(page, tmp_path)

    for rater, status, problem in [
        ("rater-2", "0 of 10 done", "not saved from this page"),
        ("rater-1", "1 of 10 done", ""),
    ]:
        page = open_page(study.pages[rater])
        page.set_input_files("#file", saved)
        expect(page.locator("#problem")).to_contain_text(problem)
        expect(page.locator("#status")).to_have_text(status)


def test_a_second_tab_keeps_the_firsts_ratings(turing, open_page):
    path = turing().pages["rater-1"]
    first, second = open_page(path), open_page(path)
    first.click("#start")
    first.keyboard.type("12345")
    expect(second.locator("#status")).to_have_text("1 of 10 done")


def test_hostile_text_stays_text(tmp_path, open_page, hostile):
    line = {"id": hostile, "question": hostile, "answer": hostile, "evidence": [{"text": hostile}]}
    study = make_study([line], design="xqa", output=tmp_path, raters=1, verbatim=True)
    page = open_page(study.pages["rater-1"])
    page.click("#start")
    page.set_viewport_size({"width": 380, "height": 700})
    assert [*page.locator("dd").all_text_contents(), page.locator("legend").last.text_content()] == [hostile] * 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("document.documentElement.scrollWidth") == 380
