import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from viqar_eval.metrics.registry import parse_metric

pytestmark = pytest.mark.usefixtures("no_store")


def test_is_the_cosine_of_the_models_vectors(random_use, random_use_table, random_table, item_scores):
    words = list(random_table)
    plain = [row for row, word in enumerate(words) if word.isalpha() and word.islower()]
    rows = np.random.default_rng(0).choice(plain, (2, 150, 4))  # More texts than one batch.
    ours, theirs = random_use_table[rows].sum(axis=2)
    expected = (ours * theirs).sum(axis=1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    predictions, references = ([" ".join(words[row] for row in text) for text in side] for side in rows)
    np.testing.assert_allclose(item_scores(f"use:model={random_use}", predictions, references), expected, atol=1e-5)


def test_any_white_space_is_a_space(random_use, item_scores):
    assert item_scores(f"use:model={random_use}", ["a\nred\xa0dog"], ["a red dog"]) == pytest.approx([1])


def test_the_signature_follows_the_weights(random_use, tmp_path, own_cache):
    copy = shutil.copytree(random_use, tmp_path / "copy")
    signature = parse_metric(f"use:model={random_use}").signature()
    assert parse_metric(f"use:model={copy}").signature() == signature
    next(copy.glob("variables/variables.data*")).write_bytes(b"other weights")
    assert parse_metric(f"use:model={copy}").signature() != signature


def test_a_folder_that_is_no_model(random_use, tmp_path, write, why_missing):
    assert "there is no" in why_missing(f"use:model={tmp_path}")
    write("saved_model.pb", b"not a graph")
    assert f"cannot load {tmp_path}" in why_missing(f"use:model={tmp_path}")


def test_runs_quietly_beside_torch_in_one_command(random_use, random_skipthought, write, own_cache, item_scores):
    names = [f"use:model={random_use}", f"skipthought:model={random_skipthought}"]
    files = write("preds.txt", "a man rides a horse\n"), write("refs.txt", "the man is riding\n")
    expected = item_scores(names, *files)[0]
    options = ["-m", ",".join(names), "--field", "rationale", "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "viqar_eval", "score", *files, *options], capture_output=True)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if not line.startswith((b"Converting", b"Compiling"))] == []
    assert [each["value"] for each in json.loads(done.stdout)["scores"]["rationale"].values()] == pytest.approx(
        expected
    )
