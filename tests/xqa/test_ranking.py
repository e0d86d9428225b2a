import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viqar_eval.xqa.description import describe, phrase
from viqar_eval.xqa.detector import relate
from viqar_eval.xqa.graph import Box, Region, Relation, SceneObject
from viqar_eval.xqa.heat import coarsened, share_in
from viqar_eval.xqa.ranking import ScoredPhrase, rank_regions

BOX = Box(0, 0, 10, 10)


def told(relations, objects="", terms=10):
    """Relations are written `subject predicate object`; digits tell objects of one name apart."""

    def thing(name):
        return SceneObject(name, name.rstrip("0123456789"), BOX)

    triples = [each.split() for each in relations.split(", ") if each]
    edges = [Relation(thing(first), " ".join(middle), thing(last)) for first, *middle, last in triples]
    return phrase(describe(edges, list(map(thing, objects.split())), terms))


def test_equation_1():
    evidence = ScoredPhrase.of(Region("a red and silver tennis racket", Box(5, 5, 40, 25)), 0.3, 0.02)
    assert evidence.score == pytest.approx(0.3 * 0.02 * math.sqrt(6) / math.log(1000))


@pytest.mark.parametrize("side", [0.01, 1, 1.2])
def test_a_tiny_box_has_a_bounded_positive_factor(side):
    assert ScoredPhrase.of(Region("dot", Box(0, 0, side, side)), 1, 1).tightness == 1


def test_a_repeated_description_keeps_its_best_box_and_unattended_ones_go_by_language():
    other = Box(1, 1, 10, 10)
    rows = [("a cat", BOX, 0.1, 1), ("a dog", BOX, 0, 1), ("a cow", BOX, 0, 2), ("a Cat", other, 0.2, 1)]
    ranked = rank_regions([ScoredPhrase.of(Region(text, box), *factors) for text, box, *factors in rows])
    assert [(each.text, each.box) for each in ranked] == [("a Cat", other), ("a cow", BOX), ("a dog", BOX)]


@given(st.integers(1, 9), st.integers(1, 9), st.data())
def test_the_share_in_a_box_is_the_sum_of_the_enlarged_maps_pixels(rows, columns, data):
    heat = np.random.default_rng(rows).random((rows, columns))
    pixels = np.kron(heat, np.ones((5, 3))) / 15
    left, right = sorted(data.draw(st.tuples(*[st.integers(0, 3 * columns)] * 2)))
    top, bottom = sorted(data.draw(st.tuples(*[st.integers(0, 5 * rows)] * 2)))
    (share,) = share_in(heat, [Box.between(left, top, right, bottom)], (3 * columns, 5 * rows))
    assert share == pytest.approx(pixels[top:bottom, left:right].sum(), abs=1e-9)


def test_a_large_map_is_kept_small_with_its_heat_in_place():
    heat = np.zeros((480, 30))
    heat[:240] = 1
    assert coarsened(heat).shape == (64, 30)
    assert coarsened(heat)[:32].sum() == pytest.approx(heat.sum())


def test_the_papers_figure_7():
    relations = (
        "crosswalk on road, crosswalk in front of man, car1 parked on road, car2 parked on road, tree1 next to road, "
        "tree1 along road, tree2 along road, sign next to road, man at crosswalk, bike next to car1, "
        "building has window1, building has window2"
    )
    assert told(relations, "road window2 walk-sign tree2") == (
        "crosswalk on road and in front of man, car parked on road, tree next to road, sign next to road, "
        "bike next to car, building with window, walk-sign"
    )


@pytest.mark.parametrize(
    ("relations", "objects", "terms", "expected"),
    [
        ("cup on desk, cat on mat, desk near wall", "", 10, "cup on desk, desk near wall, cat on mat"),
        ("a on b, b on c, c on a, a near a", "a b c", 10, "a on b, b on c, c on a"),
        ("a on b, a on c, a on d", "a b c d", 10, "a on b and on c, d"),
        ("a on b, c on d", "e f", 3, "a on b, c on d, e"),
        ("", "cup1 cup2 pan", 10, "cup, pan"),
        ("", "", 10, ""),
    ],
)
def test_descriptions(relations, objects, terms, expected):
    assert told(relations, objects, terms) == expected


def test_a_long_chain_needs_no_recursion():
    things = [SceneObject(str(n), f"link {n}", BOX) for n in range(5000)]
    chain = [Relation(first, "on", second) for first, second in zip(things, things[1:] + things[:1], strict=True)]
    assert describe(chain, things, 10_000) == chain


@given(st.lists(st.tuples(st.integers(0, 7), st.sampled_from(["on", "has"]), st.integers(0, 7))), st.integers(1, 12))
def test_no_description_repeats_itself_or_passes_its_limit(triples, limit):
    things = [SceneObject(str(n), "abcde"[n % 5], BOX) for n in range(8)]
    relations = [Relation(things[first], predicate, things[second]) for first, predicate, second in triples]
    terms = describe(relations, things, limit)
    assert 0 < len({term.text for term in terms}) == len(terms) <= limit
    assert set(terms) <= {*relations, *things}


def test_relations_from_boxes():
    boxes = [("table", 0, 50, 100, 50), ("cup", 40, 42, 10, 10), ("chair", 105, 50, 30, 50), ("kite", 400, 0, 9, 9)]
    things = [
        SceneObject(str(n), name, Box(*box)) for n, (name, *box) in enumerate([*boxes, ("table", 60, 55, 20, 20)])
    ]
    assert {each.text for each in relate(things)} == {"cup on table", "chair next to table"}
