"""What every registered metric must do. The cases come from the catalogue, `metrics/*/cases.toml`."""

import pickle
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import viqar_eval
from viqar_eval.data.records import Choices, Item
from viqar_eval.metrics.base import Rows, Settings
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.registry import metric_names, parse_metric

CATALOGUE = Path(__file__).parents[2] / "metrics"
CASES = [
    {"folder": path.parent, "tolerance": 1e-9, "protocol": "coco", **case}
    for path in sorted(CATALOGUE.glob("*/cases.toml"))
    for case in tomllib.loads(path.read_text(encoding="utf-8"))["case"]
]

PREDICTIONS = [
    "A man is riding a brown horse on the beach.",
    "two dogs play in the snow",
    "She can't open the door because her hands are full.",
    "red",
    "The children are waiting for a bus, in the rain.",
]
REFERENCES = [
    ["A man rides a horse along the shore.", "Someone is riding a brown horse."],
    ["two dogs play in the snow"],
    ["Her hands are full, so the door stays shut.", "She is carrying boxes.", "The woman cannot open it."],
    ["red", "dark red", "red", "red"],
    ["A cat sleeps on a warm laptop."],
]


def spell(template, request):
    """`{name}` in a case stands for the value of the pytest fixture of that name, such as a small model."""
    return re.sub(r"\{(\w+)\}", lambda match: str(request.getfixturevalue(match[1])), template)


def cases_of(name):
    return [(case, each) for case in CASES for each in case["expected"] if each.partition(":")[0] == name]


@pytest.fixture(params=metric_names())
def spelling(request):
    """Each registered metric, with the options of its first case."""
    assert cases_of(request.param), f"{request.param} needs a case in the catalogue"
    return spell(cases_of(request.param)[0][1], request)


@pytest.fixture
def tolerance(spelling):
    return 1e-5 if parse_metric(spelling).extra else 0


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 48), colour).save(folder / f"{colour}.png")
    return folder


@pytest.fixture
def metric(spelling, images):
    return parse_metric(spelling, Settings(images=str(images)))


def batch_of(predictions, references):
    items = [Item("1", image="red.png", choices={"rationale": Choices((each[0], "a bird"), 0)}) for each in references]
    return Batch.of(predictions, references, items)


def rows_of(metric, predictions, references):
    context = metric.prepare(batch_of(PREDICTIONS, REFERENCES))
    return Rows.of(metric.measure(batch_of(predictions, references), context)).values


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['folder'].name}: {case['name']}")
def test_catalogue_case(case, request, images):
    expected = {spell(template, request): values for template, values in case["expected"].items()}
    options = {"protocol": case["protocol"], "field": "rationale", "images": images}
    run = viqar_eval.score(case["predictions"], case["references"], list(expected), **options)
    for name, values in expected.items():
        found = [item[f"rationale.{name}"] for item in run.item_scores()]
        assert found == pytest.approx(values, abs=case["tolerance"]), name
    for template, value in case.get("corpus", {}).items():
        assert run["rationale"][spell(template, request)].value == pytest.approx(value, abs=case["tolerance"])


@pytest.mark.parametrize("name", metric_names())
def test_has_a_page(name):
    assert any(f"`{name}`" in (case["folder"] / "README.md").read_text("utf-8") for case, _ in cases_of(name))


def test_blank_predictions_score_zero(metric):
    assert metric.finalize(rows_of(metric, ["", "  ", "?!", "🙂", "..."], REFERENCES)).tolist() == [0] * 5


def test_scores_are_in_range_and_tell_right_from_wrong(metric):
    rows = rows_of(metric, PREDICTIONS, REFERENCES)
    assert rows.dtype == np.float64
    scores = np.append(metric.finalize(rows), metric.finalize(rows.sum(axis=0)))
    assert np.all((scores >= metric.bounds[0] - 1e-6) & (scores <= metric.bounds[1] + 1e-6))
    assert max(scores[1], scores[3]) > scores[4]


def test_rows_do_not_depend_on_order_or_shards(metric, tolerance):
    whole = rows_of(metric, PREDICTIONS, REFERENCES)
    backwards = rows_of(metric, PREDICTIONS[::-1], REFERENCES[::-1])[::-1]
    alone = np.concatenate([rows_of(metric, [p], [r]) for p, r in zip(PREDICTIONS, REFERENCES, strict=True)])
    np.testing.assert_allclose(backwards, whole, rtol=0, atol=tolerance)
    np.testing.assert_allclose(alone, whole, rtol=0, atol=tolerance)


def test_travels_to_another_process(metric, tolerance):
    batch = batch_of(PREDICTIONS, REFERENCES)
    context = metric.prepare(batch)
    copy, copied_batch, copied_context = pickle.loads(pickle.dumps((metric, batch, context)))
    assert (copy, copy.signature()) == (metric, metric.signature())
    there, here = Rows.of(copy.measure(copied_batch, copied_context)), Rows.of(metric.measure(batch, context))
    np.testing.assert_allclose(there.values, here.values, 0, tolerance)


def test_signature_holds_no_package_version_or_path(spelling, tmp_path_factory):
    signature = parse_metric(spelling).signature()
    assert signature.startswith(f"{spelling.partition(':')[0]}|revision=")
    assert viqar_eval.__version__ not in signature
    assert str(tmp_path_factory.getbasetemp()) not in signature
