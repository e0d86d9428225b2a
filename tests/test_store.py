"""The store itself: bounded, shared between processes, and harmless when it is broken."""

import hashlib
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from viqar_eval import InputError
from viqar_eval.store import Store, file_digest, store_contents, store_off, store_path

TEXTS = Store("texts", str)
BLOBS = Store("blobs", bytes)

WRITER = """
import itertools, sys
from viqar_eval.store import Store

for block in range(int(sys.argv[2])):
    Store("texts", str).put_many(((sys.argv[1], block, n), f"{block}-{n}" * 200) for n in range(50))
    print(block, flush=True)
"""


def writer(name, blocks):
    return subprocess.Popen([sys.executable, "-c", WRITER, name, str(blocks)], stdout=subprocess.PIPE)


def has_block(name, block):
    found = TEXTS.get_many((name, block, n) for n in range(50))
    assert found in ([None] * 50, [f"{block}-{n}" * 200 for n in range(50)])
    return found[0] is not None


def test_keys_that_differ_are_kept_apart():
    keys = [1, "1", 1.5, None, ["a", "b"], ["ab"], [["a"], "b"], {"a": "b"}, b"1", np.ones(2), np.ones((1, 2))]
    TEXTS.put_many((key, repr(key)) for key in keys)
    assert TEXTS.get_many(keys) == list(map(repr, keys))
    assert Store("others", str).get(1) is None


def test_arrays_come_back_exactly():
    arrays, value = Store("arrays", dict[str, np.ndarray]), np.random.default_rng(0).random((3, 4), np.float32).T
    arrays.put("key", {"vectors": value})
    np.testing.assert_array_equal(arrays.get("key")["vectors"], value, strict=True)


def test_only_what_is_lacking_is_made():
    TEXTS.put("b", "")
    assert TEXTS.find_or_make("abc", lambda positions: map(str, positions)) == ["0", "", "2"]
    assert TEXTS.find_or_make("ca", pytest.fail) == ["2", "0"]


def test_the_largest_kind_loses_what_was_used_least_lately(monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_STORE_GB", "0.001")
    TEXTS.put("reply", "it cost money")
    for hour in range(30):
        monkeypatch.setattr("time.time", lambda hour=hour: 4e9 + 3600 * hour)
        BLOBS.put_many(((hour, n), os.urandom(10_000)) for n in range(10))
        assert BLOBS.get((0, 0))
        assert store_path().stat().st_size <= 1e6
    assert [bool(each) for each in BLOBS.get_many([(0, 1), (10, 0), (29, 0)])] == [False, False, True]
    assert TEXTS.get("reply") == "it cost money"

    BLOBS.put("too large", bytes(2_000_000))
    assert BLOBS.get((29, 0))


@pytest.mark.parametrize("limit", ["big", "0", "-1", "nan", "inf"])
def test_a_limit_must_be_a_size(limit, monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_STORE_GB", limit)
    with pytest.raises(InputError, match="VIQAR_EVAL_STORE_GB"):
        TEXTS.get("a")


def test_parallel_writers_lose_nothing_and_a_killed_one_leaves_whole_blocks():
    with writer("a", 20) as first, writer("b", 20) as second:
        assert first.wait() == second.wait() == 0
    with writer("killed", 10_000) as third:
        for _ in range(5):
            third.stdout.readline()
        third.kill()
    assert all(has_block(name, block) for name in "ab" for block in range(20))
    assert [has_block("killed", block) for block in range(100)][:5] == [True] * 5


@pytest.mark.parametrize("seed", range(60))
def test_damage_gives_no_error_and_no_wrong_value(seed):
    random, values = np.random.default_rng(seed), [f"value {n}" * 20 for n in range(200)]
    TEXTS.put_many(enumerate(values))
    data = bytearray(store_path().read_bytes())
    for place in random.integers(len(data), size=[3, 30, 3000][seed % 3]):
        data[place] = random.integers(256)
    store_path().write_bytes(data[: random.integers(len(data))] if seed % 10 == 0 else data)

    assert all(found in (None, value) for found, value in zip(TEXTS.get_many(range(200)), values, strict=True))
    store_contents()
    for _ in range(2):
        TEXTS.put_many(enumerate(values))
    assert TEXTS.get_many(range(200)) == values


def test_a_store_that_cannot_be_written_still_answers(monkeypatch):
    TEXTS.put("old", "kept")
    monkeypatch.setattr("time.time", lambda: 4e9)  # The time of last use is due to be written.
    monkeypatch.setattr("viqar_eval.store._LOCK_SECONDS", 0)
    with closing(sqlite3.connect(store_path())) as other:  # Permissions would not stop root.
        other.execute("BEGIN IMMEDIATE")
        TEXTS.put("new", "lost")
        assert TEXTS.get_many(["old", "new"]) == ["kept", None]
    assert TEXTS.get("old") == "kept"


def test_a_store_that_cannot_be_made_keeps_nothing(write, monkeypatch):
    monkeypatch.setenv("VIQAR_EVAL_STORE", str(write("a-file", "mine") / "store"))
    TEXTS.put("a", "b")
    assert TEXTS.get("a") is None


def test_it_can_be_turned_off(monkeypatch):
    TEXTS.put("old", "kept")
    with store_off():
        TEXTS.put("new", "lost")
        assert TEXTS.get("old") is None
    assert TEXTS.get_many(["old", "new"]) == ["kept", None]
    monkeypatch.setenv("VIQAR_EVAL_STORE", "off")
    assert TEXTS.get("old") is None


def test_it_can_be_shown_and_cleared(command):
    def shown():
        kinds = json.loads(command("store", "show", "--format", "json").stdout)["kinds"]
        return {each["kind"]: each["entries"] for each in kinds}

    TEXTS.put_many([(1, "a"), (2, "b")])
    BLOBS.put(1, os.urandom(1_000_000))
    assert shown() == {"texts": 2, "blobs": 1}
    assert str(store_path()) in command("store", "show").stdout
    assert "it has: blobs, texts" in command("store", "clear", "blob", exit_code=2).stderr
    command("store", "clear", "blobs")
    assert shown() == {"texts": 2}
    assert store_path().stat().st_size < 100_000
    command("store", "clear")
    assert shown() == {}


def test_a_files_digest_is_that_of_its_content(write):
    assert file_digest(write("a.jpg", b"pixels")) == hashlib.sha256(b"pixels").hexdigest()
