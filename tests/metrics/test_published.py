"""Values that the models' makers published. Opt in with `-m slow`, after `viqar-eval assets fetch use infersent`."""

import pytest

import viqar_eval
from viqar_eval.metrics.registry import parse_metric

pytestmark = pytest.mark.slow


def require(metric):
    if wanting := viqar_eval.list_assets(metric).named("absent", "damaged"):
        pytest.skip(f"run `viqar-eval assets fetch {' '.join(wanting)}`")


def test_use_4():
    require("use")
    (vector,) = parse_metric("use").encode(["The quick brown fox jumps over the lazy dog."]).vectors
    assert len(vector) == 512
    assert vector[:3] == pytest.approx([-0.03133016, -0.06338634, -0.01607501], abs=1e-5)


def test_infersent_1():
    require("infersent")
    run = viqar_eval.score(["the cat eats."], ["the cat drinks."], "infersent", field="rationale")
    assert run["rationale"]["infersent"].value == pytest.approx(0.81652409, abs=1e-4)
