"""A damaged cache is noticed and rebuilt."""

import json
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from viqar_eval.assets.cache import cached_arrays

DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "one byte changed": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "emptied": lambda data: b"",
}


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path))
    return []


def load(builds):
    def build():
        builds.append(1)
        time.sleep(0.05)
        return {"numbers": np.arange(1000)}

    return cached_arrays("table", build, "Building")["numbers"].tolist()


@pytest.mark.parametrize("file", ["numbers.npy", "manifest.json"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_arrays_are_rebuilt(damage, file, builds, tmp_path):
    assert (load(builds), load(builds), len(builds)) == (list(range(1000)), list(range(1000)), 1)
    path = tmp_path / "table" / file
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    os.utime(tmp_path / "table" / "numbers.npy", (0, 0))
    assert (load(builds), len(builds)) == (list(range(1000)), 2)


def test_two_first_runs_at_once_build_once(builds):
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(load, [builds] * 2)) == [list(range(1000))] * 2
    assert len(builds) == 1


def test_kernels_are_compiled_again_if_damaged_and_run_even_if_they_cannot_be_saved(examples, tmp_path):
    def run(**options):
        files = examples / "preds.jsonl", examples / "refs.jsonl"
        command = [sys.executable, "-m", "viqar_eval", "score", *files, "-m", "exact-match", "--format", "json"]
        done = subprocess.run(
            command, capture_output=True, env=os.environ | {"VIQAR_EVAL_CACHE": str(tmp_path)}, **options
        )
        return json.loads(done.stdout), b"Compiling" in done.stderr

    expected, compiled = run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert compiled
    assert run() == (expected, True)
    (code,) = tmp_path.glob("kernels/*")
    code.write_bytes(DAMAGE["one byte changed"](code.read_bytes()))
    assert run() == (expected, True)
    assert run() == (expected, False)
