import json

import numpy as np
import pytest

import viqar_eval
import viqar_eval.metrics.meteor
import viqar_eval.metrics.word_vectors  # Before a test moves the cache, or the kernels would be compiled afresh.


@pytest.fixture
def item_scores(own_cache):
    """Each item's score under one metric, or a column of them for each of several."""

    def score(metrics, predictions, references, **options):
        names = [metrics] if isinstance(metrics, str) else metrics
        run = viqar_eval.score(predictions, references, names, field="rationale", **options)
        assert [run["rationale"][name].reason for name in names] == [None] * len(names)
        values = np.array([[item[f"rationale.{name}"] for name in names] for item in run.item_scores()])
        return values[:, 0] if isinstance(metrics, str) else values

    return score


@pytest.fixture
def why_missing(own_cache):
    """The reason that a metric gives for having no score."""

    def reason(metric):
        run = viqar_eval.score(["a dog"], ["a cat"], [metric], field="rationale")
        assert run.is_incomplete
        return run["rationale"][metric].reason

    return reason


@pytest.fixture
def check_golden(shared, item_scores):
    """Compares a metric, in which {} is the golden folder, with what the original code gave."""

    def check(key, metric):
        folder = shared / "golden"
        files = folder / "preds.jsonl", folder / "refs.jsonl"
        expected = [json.loads(line)[key] for line in (folder / "expected.jsonl").read_text().splitlines()]
        found = item_scores(metric.replace("{}", str(folder)), *files, protocol="nlg-eval")
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)

    return check
