"""Runs with made-up scores, for the tests of the report."""

import viqar_eval


def as_given(prediction, references):
    return float(prediction)


def scored(values, metrics=as_given):
    """Each item's score is its value."""
    return viqar_eval.score(list(map(str, values)), ["one two three"] * len(values), metrics)


def shown_ids(page):
    return page.texts("article .id")
