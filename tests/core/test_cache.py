"""A damaged cache is noticed and rebuilt."""

import json
import os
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


def test_damaged_kernels_are_compiled_again(examples, tmp_path):
    def run():
        arguments = ["score", examples / "preds.jsonl", examples / "refs.jsonl", "-m", "rouge-l", "--format", "json"]
        environment = os.environ | {"VIQAR_EVAL_CACHE": str(tmp_path)}
        done = subprocess.run([sys.executable, "-m", "viqar_eval", *arguments], capture_output=True, env=environment)
        return json.loads(done.stdout), b"Compiling" in done.stderr

    expected, compiled = run()
    assert compiled
    (code,) = tmp_path.rglob("rouge.*.nbc")
    data = code.read_bytes()
    code.write_bytes(data[:2000] + bytes(200) + data[2200:])
    assert run() == (expected, True)
    (index,) = tmp_path.rglob("rouge.*.nbi")
    index.write_bytes(index.read_bytes()[:50])
    assert run() == (expected, True)
    assert run() == (expected, False)
