"""Files written at format 1, of made-up features and a model two numbers wide. They are never to be made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from viqar_eval.generation import generate
from viqar_eval.model.features.folder import Features
from viqar_eval.model.training.setup import train

STORED = Path(__file__).parent / "stored" / "format-1"


def test_features_still_open():
    features = Features(STORED / "features")
    assert features.regions["2.jpg"].tolist() == [[2, 0, 0, 0, 1, 1], [0.5, -2, 0.5, 0, 1, 0.5]]
    assert features.caption("2.jpg") == "sun" and features.texts["sun"].shape == (4,)


def test_a_checkpoint_still_says_what_it_said():
    now = generate(STORED / "questions.jsonl", STORED / "run", STORED / "features").responses
    for then in map(json.loads, (STORED / "predictions.jsonl").read_text().splitlines()):
        for field, sentence in now[then["id"]].final.items():
            assert sentence.text == then[field]
            np.testing.assert_allclose(sentence.attention, then["attention"][field]["weights"], atol=1e-4)


def test_a_run_still_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("viqar_eval.model.training.history.History.draw", lambda *_: None)
    settings = dict.fromkeys(("hidden", "attention", "embedding"), 2)
    settings |= {"min_count": 1, "dropout": 0, "batch_size": 1, "learning_rate": 0.5, "epochs": 4}
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    history = train(STORED / "questions.jsonl", STORED / "features", run, variant="refine-0", **settings)
    assert history.to_records()[3]["loss"] == pytest.approx(6.21799, rel=1e-3)
