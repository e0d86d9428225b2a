"""Finding items in the report, and finding the way back."""

import pytest
from selenium.webdriver import Keys

import viqar_eval
from tests.report.reports import as_given, scored, shown_ids


def focus(page, selector, text=""):
    page.js("arguments[0].focus()", page.find(selector, text))


def test_items_sort_by_the_chosen_score_and_system(report, runs):
    page = report(*runs)
    baseline, better = (run.to_frame(items=True).set_index("id")["answer.cider"] for run in runs)
    page.choose("#column", "answer cider")
    orders = {"Best": -better, "Worst": better, "Gains": baseline - better, "Losses": better - baseline}
    for button, keys in orders.items():
        page.click("#orders button", button)
        assert keys[shown_ids(page)].tolist() == pytest.approx(sorted(keys), abs=2e-6)
    page.choose("#system", "baseline")
    page.click("#orders button", "Best")
    assert shown_ids(page)[0] == baseline.idxmax()


def test_search_finds_whole_words_and_marks_them(report):
    texts = {"a": "A red bus", "b": "a bus that is red", "112": "a cat's 12 toys", "12": "it indicates cattle"}
    page = report(viqar_eval.score(texts | {"z": "一只猫在睡觉"}, dict.fromkeys([*texts, "z"], "a red one"), "meteor"))
    page.press("/", "BUS that")
    assert shown_ids(page) == ["b"]
    for query, (ids, hits) in {
        '"red bus"': (["a"], "red bus"),
        "cat": (["112"], "cat"),
        "cat*": (["112", "12"], "catcattle"),
        "12": (["12", "112"], "1212"),
        "猫": (["z"], "猫"),
        "(.* - \\": ([], ""),
    }.items():
        page.js(
            "arguments[0].value = arguments[1], arguments[0].dispatchEvent(new Event('input'))",
            page.find("#search"),
            query,
        )
        assert (shown_ids(page), page.js("arguments[0].map((hit) => hit.textContent).join('')", page.all(".hit"))) == (
            ids,
            hits,
        )
    assert page.text("#cards") == "No item matches."


def test_a_bar_leads_to_its_own_systems_items(report):
    page = report(scored([0.35, 0.35, 0.39, 1]), scored([0.35, 0.4, 0.1, 0.1]), names=["old", "new"])
    page.fill("#search", "nothing")
    page.click(".target", "old, 0.35 to 0.4: 3 items")
    assert (shown_ids(page), page.text("#filters .tag")) == (["0", "1", "2"], "old, rationale as_given: 0.35 to 0.4 ×")
    focus(page, ".target", "new, 0.35 to 0.4: 1 item")
    page.press(Keys.ENTER)
    assert shown_ids(page) == ["0"]


def test_items_are_counted_as_won_tied_and_lost(report):
    page = report(scored([0.5] * 6), scored([0.50002, 0.9, 0.5, 0.4, 0.3, 0.2]))
    assert page.texts("#outcomes button") == ["won 2", "tied 1", "lost 3"]
    page.click("#outcomes button", "lost")
    assert shown_ids(page) == ["3", "4", "5"]


def test_a_slice_leads_to_its_items_and_takes_the_keyboard_along(report, runs):
    page = report(runs[1], by="question_type")
    why = runs[1].sliced("question_type")["why"].scores["rationale"]["meteor"]
    assert page.all("#slicings td", f"{why.value:.3f} [{why.low:.3f}, {why.high:.3f}]")
    focus(page, "#slicings button", "why")
    page.press(Keys.ENTER, Keys.TAB, "is")
    assert page.js("document.activeElement.value") == "is"
    asking_why = {item.id for item in runs[1].items if item.question.startswith("Why")}
    assert set() < set(shown_ids(page)) <= asking_why
    page.click("#filters button", "Clear all")
    assert (page.text("#count"), page.find("#search").get_property("value")) == ("20 items", "")


def test_back_forward_and_reload_keep_the_controls_and_the_items_together(report, runs):
    page = report(*runs)

    def state():
        controls = page.js("['column', 'system', 'search'].map((id) => document.getElementById(id).value)")
        return controls, page.texts("#orders [aria-pressed=true], #filters .tag"), shown_ids(page)

    states = [state()]
    for step in (
        lambda: page.choose("#column", "answer cider"),
        lambda: page.click("#slicings td button"),
        lambda: page.click("#orders button", "Worst"),
        lambda: page.fill("#search", "the"),
    ):
        step()
        states.append(state())
        assert states[-1] != states[-2]
    page.click("nav a", "Scores")
    page.driver.refresh()
    assert state() == states[-1]
    for move, expected in [*(("back", each) for each in states[-2::-1]), *(("forward", each) for each in states[1:])]:
        page.js(f"history.{move}()")
        page.until(lambda expected=expected: state() == expected)


def test_an_item_has_a_link_and_a_wrong_address_does_no_harm(report, runs, open_page):
    page = report(*runs)
    wanted, link = shown_ids(page)[7], page.all("a.id")[7].get_property("href")
    other = open_page(link)
    assert shown_ids(other) == [wanted]
    assert other.shows("article h3")
    wrong = "#score=x&system=y&order=constructor&bar=99.9.9&slice=z&only=toString&page=-3"
    assert len(shown_ids(open_page(link.partition("#")[0] + wrong))) == 20


def test_the_item_on_which_metrics_disagree_is_one_click_away(report):
    def contrary(prediction, references):
        return -1.0 if prediction == "43" else float(prediction)

    page = report(scored(range(45), [as_given, contrary]))
    page.click("#show-disagreement")
    assert page.shows("article")
    assert (shown_ids(page)[0], page.text(".placing")) == ("43", "rationale: percentile 97 by as_given, 1 by contrary")


def test_any_page_can_be_reached_and_the_keyboard_follows(report):
    page = report(scored(range(85)))
    focus(page, "#next")
    page.press(Keys.ENTER)
    assert shown_ids(page) == list(map(str, range(20, 40)))
    assert page.shows(page.js("document.activeElement"))
    page.click("#last")
    assert (shown_ids(page)[0], page.find("#next").is_enabled()) == ("80", False)
    focus(page, "#page")
    page.press_with_control("a")
    page.press("3\n")
    assert shown_ids(page)[0] == "40"
