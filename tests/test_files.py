"""No output costs the user a file, and what is written can be read."""

import io
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from PIL import Image

from viqar_eval import score
from viqar_eval.files import PREDICTIONS_FILE, atomic_write, write_text


@pytest.fixture
def commands(examples, tmp_path, write):
    """For each output option, a name that suits it and the command that ends in it."""
    preds, refs, vcr = (examples / f"{name}.jsonl" for name in ("preds", "refs", "vcr"))
    score(preds, refs, "rouge-l").save(run := tmp_path / "input.run")
    rated = write("rated.jsonl", [{"prediction": "a b c"[:n], "reference": "a b c", "rating": n} for n in (1, 3, 5)])
    scoring, plotting = ["score", preds, refs, "-m", "rouge-l"], ["correlate", rated, "-m", "rouge-l", "--plot"]
    return {
        "run": [*scoring, "-o"],
        "jsonl": [*scoring, "--items"],
        "csv": ["vcr-classify", preds, vcr, "-m", "rouge-l", "--leaderboard"],
        "xml": ["check", run, run, "--junit"],
        "txt": ["check", run, run, "--summary"],
        "html": ["report", run, "-o"],
        **dict.fromkeys(["png", "svg", "pdf"], plotting),
    }


@pytest.mark.parametrize("suffix", ["run", "jsonl", "csv", "xml", "txt", "html", "png", "svg", "pdf"])
def test_an_output_replaces_its_own_kind_and_no_other(suffix, commands, command, examples, tmp_path):
    Image.new("RGB", (4, 4)).save(photograph := io.BytesIO(), "png")
    others = [
        (examples / "baseline.jsonl").read_bytes(),
        b'{"id":1,"answer":"yes","rationale":"it is"}\n',
        b"id,answer\n1,yes\n",
        b"<!doctype html><title>My page</title>",
        b"%PDF-1.5\n",
        photograph.getvalue(),
        *[(tmp_path / "input.run").read_bytes()] * (suffix != "run"),
    ]
    path = tmp_path / f"output.{suffix}"
    for content in others:
        path.write_bytes(content)
        assert "will not write" in command(*commands[suffix], path, exit_code=2).stderr
        assert path.read_bytes() == content
    path.write_bytes(b"")
    for _ in range(2):
        command(*commands[suffix], path)
    assert path.stat().st_size


def test_generated_predictions_are_told_from_references(examples, write):
    assert PREDICTIONS_FILE.describes(examples.parent / "tests/model/stored/format-1/predictions.jsonl")
    for references in ('{"id":1,"answer":["yes"]}', '{"id":1,"answer":"yes","question":"Is it?"}'):
        assert not PREDICTIONS_FILE.describes(write("refs.jsonl", references))


def test_a_summary_is_added_to_text_but_not_to_data(commands, command, write, tmp_path):
    command(*commands["txt"], path := write("step_summary_1", "# An earlier step\n"))
    assert path.read_text().startswith("# An earlier step\n**Passed")
    for content in (b'[{"id": 1}]', (tmp_path / "input.run").read_bytes()):
        command(*commands["txt"], write("no_suffix", content), exit_code=2)


def test_a_kill_keeps_the_old_file_and_the_next_write_clears_up(write):
    path = write("kept[1]", "old")
    code = """
import os, signal, sys
from viqar_eval.files import atomic_write
with atomic_write(sys.argv[1]) as stream:
    stream.write(b"new"); stream.flush(); os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", code, path], check=False).returncode == -signal.SIGKILL
    assert (path.read_text(), len(list(path.parent.iterdir()))) == ("old", 2)
    write_text(path, "newer")
    assert list(path.parent.iterdir()) == [path]


def test_writers_of_one_file_leave_each_other_alone(tmp_path):
    path = tmp_path / "shared"
    with atomic_write(path) as slow, ThreadPoolExecutor(4) as pool:
        slow.write(b"slow")
        list(pool.map(write_text, [path] * 100, ["quick"] * 100))
    assert (path.read_text(), list(tmp_path.iterdir())) == ("slow", [path])


def test_junit_is_valid_xml_for_any_text(command, tmp_path):
    odd = "".join(map(chr, [*range(32), 0x7F, 0xFFFE, 0xFFFF, 0x10FFFF])) + "]]><&"
    for name, text in (("old", "a red bus"), ("new", f"x{odd}")):
        score({"\uffff": text}, {"\uffff": "a red bus"}, "rouge-l").save(tmp_path / name)
    command("check", tmp_path / "new", tmp_path / "old", "--junit", tmp_path / "junit.xml", exit_code=1)
    assert "]]><&" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text


@pytest.mark.parametrize("format_name", ["csv", "json"])
def test_standard_output_is_utf_8_in_any_locale(format_name, write):
    refs = write("refs.jsonl", [{"id": 1, "answer": "a dog", "kind": "犬\x9b"}])
    preds = write("preds.jsonl", [{"id": 1, "answer": "a cat"}])
    arguments = ["score", preds, refs, "-m", "exact-match", "--by", "kind", "--format", format_name]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.check_output([sys.executable, "-m", "viqar_eval", *arguments], env=environment).decode()
    assert "犬" in printed and "\x9b" not in printed
    assert format_name == "csv" or list(json.loads(printed)["slices"]["kind"]) == ["犬\x9b"]
