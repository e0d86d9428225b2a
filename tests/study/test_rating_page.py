"""A rater's page, in a browser. Every rating here is made up."""

import json
import time

import pytest
from selenium.webdriver import Keys

from tests.fixtures.browser import PHONE, PHONE_ON_ITS_SIDE
from tests.study.studies import QUALITY, as_spelt, hand_in
from viqar_eval import analyse_study, make_study
from viqar_eval.study.key import load_key

NO_STORAGE = "Object.defineProperty(window, 'localStorage', {value: undefined})"


@pytest.fixture
def start(open_page):
    def open_first_screen(study, **options):
        page = open_page(study.pages["rater-1"], **options)
        page.click("#start")
        return page

    return open_first_screen


def save(page, folder):
    return page.download(".save", "", folder)


def given(page):
    return "".join(page.texts("[aria-pressed=true]"))


def look_first():
    """As a person does. A click on a screen that has only just appeared is ignored."""
    time.sleep(0.55)


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def outlined(page):
    """The box, as shares of the image."""
    image, box = page.box("#picture img"), page.box(".box")
    shares = [(box["x"] - image["x"]) / image["width"], (box["y"] - image["y"]) / image["height"]]
    return pytest.approx([*shares, box["width"] / image["width"], box["height"] / image["height"]], abs=0.01)


def test_a_rater_stops_returns_finishes_and_is_unblinded(turing, start):
    study = turing(raters=1, items=3, truth=0.3)
    key, page = load_key(study.key), start(study)
    for sample in (key.samples[number] for number in key.sheets["rater-1"]):
        question, answer, _ = page.texts("#texts dd")
        assert (question, answer[:8]) == (sample.item.question, sample.texts["answer"].lower()[:8])
        rating = str(QUALITY[sample.system])
        page.press(rating * 4 + "9\n")
        assert not page.find("#next").is_enabled()
        page.driver.refresh()
        assert given(page) == rating * 4
        look_first()
        page.click("fieldset:last-child button", rating)
        page.press(Keys.ENTER)
    assert page.text("h1") == "All done"

    save(page, study.key.parent / "ratings")
    analysis = analyse_study(study.key.parent)
    assert {system: analysis["explains-alone", system, "mean"].value for system in QUALITY} == QUALITY


def test_evidence_is_rated_by_keyboard(xqa, start):
    study = xqa(raters=1)
    page = start(study)
    for _ in range(2):
        page.press("5" + "".join(page.texts("legend")[1:]) + "\n")
    saved = json.loads(save(page, study.key.parent).read_text())
    expected = json.loads((hand_in(study, as_spelt) / "ratings" / "rater-1.json").read_text())
    assert saved == expected | {"changed": saved["changed"]}


def test_an_earlier_file_undoes_no_correction_unasked(turing, start):
    study = turing(raters=1, items=1)
    page, folder = start(study), study.key.parent / "ratings"
    page.press("11111")
    earlier = save(page, folder).rename(folder / "z.json")
    page.driver.refresh()
    page.click("#steps button")
    page.press("5")
    later = save(page, folder)
    assert json.loads(later.read_text())["changed"] > json.loads(earlier.read_text())["changed"]
    assert analyse_study(study.key).to_records()[0]["value"] == 5

    for answer, expected in {"Keep this page's": "51111", "Take the file's": "11111"}.items():
        page.upload("#file", earlier)
        assert page.text("dialog p") == "The file and this page differ in 1 rating. The file is older."
        look_first()
        page.click("dialog button", answer)
        page.click("#steps button")
        assert given(page) == expected


def test_without_storage_a_saved_file_carries_the_progress(turing, start, open_page, tmp_path):
    study = turing()
    page = start(study, before=NO_STORAGE)
    page.press("12345\n")
    assert "cannot keep your progress" in page.text("[role=alert]")
    saved = save(page, tmp_path)

    page = open_page(study.pages["rater-2"])
    page.upload("#file", saved)
    assert "not saved from this page" in page.text("[role=alert]")
    page.click("#start")
    assert (page.all("[role=alert]"), page.text("#status")) == ([], "0 of 10 done")

    as_first_released = {name: value for name, value in json.loads(saved.read_text()).items() if name != "changed"}
    saved.write_text(json.dumps(as_first_released))
    page = open_page(study.pages["rater-1"])
    page.upload("#file", saved)
    page.find("#status", "1 of 10 done")


def test_a_second_tab_keeps_the_firsts_ratings(turing, start, open_page):
    study = turing()
    first, second = start(study), open_page(study.pages["rater-1"])
    first.press("12345")
    second.find("#status", "1 of 10 done")


def test_a_rater_starts_over_only_after_saying_so(turing, start):
    page = start(turing())
    page.press("12345")
    page.click("#help")
    page.click("#start-over")
    page.press(Keys.ENTER)
    assert page.text("#status") == "1 of 10 done"
    page.click("#start-over")
    look_first()
    page.click("dialog button", "Remove them")
    page.find("#status", "0 of 10 done")
    page.driver.refresh()
    assert page.text("#start") == "Start"


def test_a_double_tap_and_the_arrow_keys_give_no_rating(turing, start):
    page = start(turing(), size=PHONE)
    page.press("12345")
    # The second tap is sent from the page, so that it comes at once however busy this computer is.
    second_tap = "document.querySelector('.scale button').dispatchEvent(new MouseEvent('click', {detail: 1}))"
    page.js(f"document.getElementById('next').addEventListener('click', () => {second_tap})")
    page.tap(*middle(page.box(page.reveal("#next"))))
    page.find("#place", "2 of 10")
    assert given(page) == ""

    look_first()
    page.click(".scale button", "3")
    top = page.js("scrollY")
    page.press(Keys.RIGHT, Keys.DOWN, Keys.DOWN)
    page.until(lambda: page.js("scrollY") > top)
    assert given(page) == "3"


def test_from_the_end_a_rater_goes_back_by_keyboard_and_is_told_what_is_saved(turing, start, tmp_path):
    page = start(turing(items=2), size=PHONE)
    page.press("12345\n54321\n")
    assert min(page.box("#steps button")[side] for side in ("width", "height")) >= 44
    page.find("p", "One step is left")
    page.find("p", save(page, tmp_path).name)
    assert not page.all("p", "One step is left")

    page.js("document.querySelector('#overview .save').focus()")
    page.press(Keys.TAB, Keys.ENTER, "3")
    page.click("#help")
    page.click("#start")
    assert (page.text("#place"), given(page)) == ("1 of 2", "32345")
    page.click("#all")
    page.find("p", "One step is left")


@pytest.fixture
def boxed(xqa, tmp_path):
    """Ten pieces of evidence. Each names the tenth of the image's width that its box covers."""
    line = {"id": 1, "question": "Where?", "answer": "Home", "image": str(tmp_path / "room.png")}
    pieces = [{"text": str(tenth), "box": [144 * tenth, 180, 144, 360]} for tenth in range(10)]
    systems = [line | {"evidence": pieces[:5]}], [line | {"evidence": pieces[5:]}]
    return make_study(*systems, design="xqa", output=tmp_path / "boxed", raters=1)


def test_the_highlighted_phrase_is_the_one_whose_box_is_outlined(boxed, start):
    page = start(boxed)
    page.press("3")
    page.hover(page.all("legend")[4])
    assert page.texts("fieldset:focus-within legend") == [phrase := page.texts("legend")[4]]
    assert outlined(page) == [int(phrase) / 10, 0.25, 0.1, 0.5]


@pytest.mark.parametrize("size", [PHONE, PHONE_ON_ITS_SIDE])
def test_on_a_phone_each_box_is_in_view_with_its_phrase(boxed, start, size):
    page = start(boxed, size=size)
    for phrase in page.all("legend")[1:]:
        page.press("3")
        assert page.shows(phrase)
        assert page.shows(".box")
    assert not page.is_too_wide()


def test_a_finger_is_shown_the_next_box_before_it_rates(boxed, start):
    page = start(boxed, size=PHONE)
    look_first()
    page.tap(*middle(page.box(page.reveal(".scale button"))))
    page.until(lambda: given(page) == "1")
    assert outlined(page) == [int(page.texts("legend")[1]) / 10, 0.25, 0.1, 0.5]


@pytest.mark.parametrize("size", [PHONE_ON_ITS_SIDE, (1000, 600)])
def test_a_long_rationale_is_reached_by_scrolling_the_page(tagged_vcr, tmp_path, start, size):
    predictions = [{"answer": "He waits.", "rationale": "It is late. " * 40}]
    study = make_study(predictions, refs=tagged_vcr, images=tmp_path, output=tmp_path / "study", raters=1)
    page = start(study, size=size)
    hiding = "[...document.querySelectorAll('main *')].filter((node) => node.scrollHeight > node.clientHeight + 2)"
    assert page.js(f"{hiding}.filter((node) => node.clientHeight).length") == 0
    page.js("scrollBy(0, arguments[0])", page.box("dd:last-child")["bottom"] - size[1] + 20)
    assert page.shows("dd:last-child")


def test_the_people_that_a_screen_names_are_marked(tagged_vcr, tmp_path, start):
    predictions = [{"answer": "Person3 waits.", "rationale": "It is late."}]
    page = start(make_study(predictions, refs=tagged_vcr, images=tmp_path, output=tmp_path / "study", raters=1))
    assert page.texts(".tagged") == ["person2", "person3"]
    image, box = page.box("#picture img"), page.box(".tagged")
    assert (box["x"] - image["x"]) / image["width"] == pytest.approx(0.25, abs=0.01)


def test_raters_are_told_what_blinding_changed(turing, open_page):
    for name, verbatim in {"plain": False, "verbatim": True}.items():
        page = open_page(turing(name, verbatim=verbatim).pages["rater-1"])
        assert ("lower case" in page.text("#welcome")) != verbatim


def test_hostile_text_stays_text(tmp_path, start, hostile):
    line = {"id": hostile, "question": hostile, "answer": hostile, "evidence": [{"text": hostile}]}
    page = start(make_study([line], design="xqa", output=tmp_path, raters=1, verbatim=True), size=PHONE)
    assert [*page.texts("dd"), page.texts("legend")[-1]] == [hostile] * 3
    assert page.js("[document.images.length, document.scripts.length]") == [0, 2]
    assert not page.is_too_wide()
