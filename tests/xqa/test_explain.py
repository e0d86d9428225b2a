import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from numpy.lib.stride_tricks import sliding_window_view
from PIL import ExifTags, Image

import viqar_eval
from tests.fixtures.browser import PHONE
from viqar_eval import InputError
from viqar_eval.xqa.attention import Look

LEFT, RIGHT = [[1, 0]], [[0, 1]]
SOFA, DOOR = "The picture shows: a red sofa.", "The picture shows: a blue door."


class Redness:
    name = "redness"

    def look(self, asked):
        return Look("something red", np.asarray(asked.picture)[..., 0])


@pytest.fixture
def explain(room, room_graph, tiny_language_model):
    given = {"image": room, "question": "What room is this?", "answer": "A lounge", "scene_graph": room_graph}
    return partial(viqar_eval.explain, **given, language_model=tiny_language_model)


def test_the_heat_map_picks_the_region(explain):
    assert explain(heatmap=LEFT).rationale == SOFA
    explanation = explain(heatmap=[[1, 99]])
    assert explanation.rationale == DOOR
    frame = explanation.to_frame()
    assert list(frame.attention) == [0.99, 0.01]
    assert list(frame.score) == pytest.approx(frame.attention * frame.language * frame.length * frame.tightness, 1e-4)


def test_the_baseline_differs_only_in_attention(explain):
    alone, both = (sorted(each.evidence) for each in (explain(attention="none"), explain(heatmap=LEFT)))
    assert alone == [each._replace(attention=1) for each in both]


def test_a_graph_without_regions_is_described(explain, room_graph):
    explanation = explain(scene_graph=room_graph | {"regions": []}, heatmap=LEFT)
    assert (explanation.method, explanation.rationale) == ("graph", "The picture shows sofa next to door.")
    assert explanation.evidence[0].box == (0, 0, 80, 40)


def test_attention_orders_the_description(explain, room_graph):
    unrelated = partial(explain, scene_graph=room_graph | {"relations": []}, method="graph")
    assert unrelated(heatmap=LEFT).description == "sofa, door"
    assert unrelated(heatmap=RIGHT).description == "door, sofa"
    assert unrelated(heatmap=RIGHT, top=1).description == "door"


def test_an_attention_of_ones_own_answers_too(explain):
    explanation = explain(answer=None, attention=Redness())
    assert (explanation.answer, explanation.rationale, explanation.notes) == ("something red", SOFA, [])
    assert "its own answer" in explain(attention=Redness()).notes[0]


def test_running_out_of_memory_is_a_message(explain):
    class Greedy(Redness):
        def look(self, asked):
            return torch.empty(1 << 50)

    with pytest.raises(InputError, match="out of memory"):
        explain(attention=Greedy())


def test_an_accent_may_be_typed_either_way(explain):
    class Decomposing:
        name = "decomposing"

        def look(self, asked):
            return Look("Cafe\u0301.", [[1, 2]])

    def about(*words):
        regions = [{"text": f"a {word}", "box": [0, 0, 9, 9]} for word in words]
        asked = {"question": f"Which {words[0]}?", "answer": words[0], "scene_graph": {"regions": regions}}
        return explain(**asked, attention=Decomposing())

    mixed, plain = about("cafe\u0301", "café"), about("café")
    assert (mixed.to_dict(), mixed.notes) == (plain.to_dict(), [])


@pytest.mark.parametrize("top", [1, 2, 3, 4])
def test_the_best_regions_are_the_start_of_the_whole_ranking(explain, top):
    places = {"a sofa": 0, "A SOFA": 9, "a lamp": 35, "a door": 50, "a rug": 60}
    regions = [{"text": text, "box": [x, 0, 9, 9]} for text, x in places.items()]
    ranked = partial(explain, scene_graph={"regions": regions}, heatmap=LEFT)
    assert [each.text for each in ranked(top=top).evidence] == [each.text for each in ranked(top=9).evidence[:top]]


def test_a_heat_map_may_be_of_any_size_or_kind(explain, tmp_path):
    grid = np.array([[1, 3], [1, 3]], np.uint8)
    np.save(tmp_path / "heat.npy", grid[None] * 1e-30)
    (tmp_path / "heat.json").write_text(json.dumps(grid.tolist()))
    Image.fromarray(grid.repeat(50, 1)).convert("RGB").save(tmp_path / "heat.png")
    Image.fromarray(grid * np.uint16(20_000)).save(tmp_path / "heat16.png")
    tensor = torch.tensor(grid, dtype=torch.bfloat16, requires_grad=True)
    for heatmap in [*tmp_path.glob("heat*"), tensor, grid.repeat(112, 0).repeat(112, 1)]:
        assert sorted(each.attention for each in explain(heatmap=heatmap).evidence) == pytest.approx([0.25, 0.75])


def test_a_flat_heat_map_is_the_baseline_and_says_so(explain):
    flat = explain(heatmap=np.full((7, 7), 0.3))
    assert (flat.evidence, flat.attention) == (explain(attention="none").evidence, None)
    assert "flat" in flat.notes[0]


def test_boxes_are_cut_to_the_picture_or_left_out(explain):
    boxes = {"cut": [70, -5, 50, 15], "dot": [3, 3, 1, 1], "out": [90, 0, 5, 5], "line": [5, 5, 0, 9]}
    regions = [{"text": text, "box": box} for text, box in (boxes | {"inverted": [9, 9, -4, -4]}).items()]
    explanation = explain(scene_graph={"regions": regions}, heatmap=[[1, 2]])
    assert {each.text: each.box for each in explanation.evidence} == {"cut": (70, 0, 10, 10), "dot": (3, 3, 1, 1)}
    assert explanation.notes == ["3 boxes are left out, having no area or lying outside the image"]


def test_boxes_follow_a_reduced_picture_and_may_be_fractions(explain):
    assert explain(image=Image.new("RGB", (40, 20)), heatmap=RIGHT).evidence[0].box == (20, 0, 20, 20)
    graph = {"width": 1, "height": 1, "regions": [{"text": "a door", "box": np.array([0.5, 0, 0.5, 1])}]}
    assert explain(scene_graph=graph, heatmap=RIGHT).evidence[0].box == (40, 0, 40, 40)


@pytest.mark.parametrize("kind", ["rotated", "greyscale", "palette", "transparent"])
def test_images_are_seen_as_a_person_sees_them(explain, room, kind):
    picture, exif = Image.open(room), Image.Exif()
    if kind == "rotated":
        picture, exif[ExifTags.Base.Orientation] = picture.transpose(Image.Transpose.ROTATE_90), 6
    elif kind == "transparent":
        picture = Image.new("RGBA", picture.size, "black")
        picture.paste((0, 0, 0, 0), (0, 0, 40, 40))
    else:
        picture = picture.convert("L" if kind == "greyscale" else "P")
    picture.save(room, exif=exif)
    explanation = explain(attention=Redness())
    assert max(explanation.evidence, key=lambda each: each.attention).text == "a red sofa"
    assert explanation.to_image().width == 1160


def test_annotations_alone_are_ranked_by_language(explain, room_graph, write):
    graphs = write("graphs.jsonl", [{"image_id": number, **room_graph} for number in (3, 4)])
    explanation = explain(image=3, scene_graph=graphs)
    assert explanation.evidence == explain(attention="none").evidence
    assert explanation.notes == ["there is no image, so the language model ranks alone"]
    with pytest.raises(InputError, match="give the id, 3"):
        explain(image="images/3.jpg", scene_graph=graphs)
    with pytest.raises(InputError, match="no file"):
        explain(image=3, scene_graph=graphs, answer=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"heatmap": np.zeros((7, 7))}, "all zero"),
        ({"heatmap": [[1, np.nan]]}, "NaN"),
        ({"heatmap": [[1, -1]]}, "negative"),
        ({"heatmap": np.ones(49)}, r"shape \(49,\)"),
        ({"heatmap": [[1, 2], [3]]}, "grid of numbers"),
        ({"heatmap": np.ones((80, 40))}, "transposed"),
        ({"heatmap": Image.new("RGB", (4, 4), "red")}, "in colour"),
        ({"heatmap": "absent.npy"}, "No such file"),
        ({"heatmap": LEFT, "answer": None}, "give the answer"),
        ({"heatmap": LEFT, "attention": "none"}, "not both"),
        ({"scene_graph": {}}, "graph is empty"),
        ({"scene_graph": {"regions": [{"text": "a", "box": [99, 99, 5, 5]}]}}, "empty; 1 box is left out"),
        ({"scene_graph": {"regions": [{"text": "a", "box": [0, 0, 0.5, 0.5]}]}}, "fractions"),
        ({"scene_graph": {"regions": [{"text": "a" * 1001, "box": [0, 0, 5, 5]}]}}, "1,001 characters"),
        ({"scene_graph": {"regions": [{"text": "a", "box": [0, 0, 5, 5]}]}, "method": "graph"}, "no objects"),
        ({"scene_graph": None, "method": "regions"}, "a detector gives no region"),
        ({"image": Image.new("RGB", (40, 80))}, "rotated"),
        ({"image": Image.new("RGB", (50, 50))}, "cropped"),
        ({"image": np.zeros((4, 4, 3))}, "not ndarray"),
        ({"question": " ? "}, "question is empty"),
        ({"attention": "smolvlm"}, "hf:NAME"),
        ({"method": "story"}, "one of auto, regions, graph"),
        ({"top": 0}, "at least 1"),
        ({"top": 2.5}, "whole number"),
        ({"methd": "graph"}, "did you mean method"),
    ],
)
def test_mistakes_are_refused_before_a_model_loads(explain, changes, message):
    with pytest.raises(InputError, match=message):
        explain(**changes, language_model="no/such-model")


def test_the_picture_has_the_box_and_the_heat_in_place(explain, tmp_path):
    explain(image=Image.new("RGB", (80, 40)), heatmap=RIGHT, top=1).save(tmp_path / "why.png")
    picture = Image.open(tmp_path / "why.png")
    assert picture.getpixel((361, 200)) == (0, 224, 255)
    assert sum(picture.getpixel((20, 200))) < 10 < 200 < sum(picture.getpixel((700, 200)))


def test_a_word_longer_than_a_line_stays_inside_the_picture(explain):
    picture = explain(question="w" * 200, heatmap=LEFT).to_image()
    assert np.asarray(picture)[:, -20:].min() == 255


@pytest.fixture
def font_of_a_cat(tmp_path):
    """Its only letter is 猫, which it draws as a filled square."""
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in [(0, 800), (800, 800), (800, 0)]:
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "cat"])
    builder.setupCharacterMap({ord("猫"): "cat"})
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "cat": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "cat": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.save(path := str(tmp_path / "cats.ttf"))
    return path


def test_the_picture_takes_other_letters_from_an_installed_font_or_says_that_none_has_them(
    explain, font_of_a_cat, write, monkeypatch
):
    def panel(answer, *fonts):
        monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: list(map(str, fonts)))
        drawn = replace(explanation, answer=answer).to_image()
        return np.asarray(drawn.convert("L"))[:, 720:] < 64, np.asarray(drawn)[:, 720:].min(axis=(1, 2)) < 255

    def has_a_square(ink):
        return sliding_window_view(ink, (12, 12)).all(axis=(2, 3)).any()

    explanation = explain(heatmap=LEFT)
    (_, latin), (ink, rows) = panel("a cat"), panel("a 猫", write("bad.ttf", "no font"), font_of_a_cat)
    assert has_a_square(ink) and np.flatnonzero(rows)[-1] == np.flatnonzero(latin)[-1]
    ink, rows = panel("a 猫")
    assert not has_a_square(ink) and np.flatnonzero(rows)[-1] > np.flatnonzero(latin)[-1]


def test_the_image_is_never_written_over(explain, room):
    with pytest.raises(InputError, match="will not write"):
        explain(heatmap=LEFT).save(room)


def test_the_page_shows_text_as_text_and_one_box_on_demand(explain, room_graph, hostile, open_page, tmp_path):
    room_graph["regions"][0]["text"] = hostile
    explanation = explain(question=hostile, answer=hostile, heatmap=LEFT)
    assert "<script" not in explanation._repr_html_()
    explanation.save(tmp_path / "why.html")
    page = open_page(tmp_path / "why.html")
    assert page.text("h2") == page.texts("tbody td")[1] == hostile
    assert len(page.all(".box")) == 2
    page.hover(page.all("tbody tr")[1])
    figure, box = page.box("figure"), page.box(".box")
    assert box["x"] == pytest.approx(figure["x"] + figure["width"] / 2, abs=1)
    assert page.all(".heat-key img")
    assert page.texts("#factors dt") == ["score", "attention", "language", "length", "tightness"]
    page.click("#show-heat")
    assert not page.all(".glow, .heat-key")


def test_the_page_is_whole_on_a_phone_and_on_paper(explain, room_graph, open_page, tmp_path):
    room_graph["regions"] = [{"text": f"a long phrase about thing {n}", "box": [70, 30, 10, 10]} for n in range(5)]
    explain(heatmap=[[1, 3]]).save(tmp_path / "why.html")
    page = open_page(tmp_path / "why.html", size=PHONE)
    assert all(page.shows(badge) for badge in page.all("figure .badge"))
    assert max(page.box(each)["right"] for each in page.all("section p, td")) < page.box("article")["right"]
    assert any(each.image.width >= 720 for each in page.printed().pages[0].images)


def test_the_command(command, room, room_graph, write, tiny_language_model, tmp_path):
    room_graph["regions"][1]["text"] = "a \x1b[31m[red] door"
    arguments = ["explain", room, "Where?", "--answer", "Home", "--language-model", tiny_language_model]
    arguments += ["--scene-graph", write("graph.json", json.dumps(room_graph)), "--heatmap", write("h.json", "[[0,1]]")]
    printed = command(*arguments, "-o", tmp_path / "why.jpg").stdout
    assert printed.startswith("Home\nThe picture shows: a \\x1b[31m[red] door.\n")
    assert Image.open(tmp_path / "why.jpg").format == "JPEG"
    assert json.loads(command(*arguments, "--format", "json").stdout)["evidence"][0]["box"] == [40, 0, 40, 40]
    assert "must end in" in command(*arguments, "-o", tmp_path / "why.gif", exit_code=2).stderr
    assert "needs --batch" in command(*arguments, "--limit", "1", exit_code=2).stderr
    assert "IMAGE and QUESTION" in command("explain", room, exit_code=2).stderr
