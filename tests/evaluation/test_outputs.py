"""What `score` prints and saves."""

import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import viqar_eval
from viqar_eval import InputError, load_run, score
from viqar_eval.metrics.registry import metric_names

HOSTILE = "=cmd()<script>[red]\\input{x}|\x1b[31m"


@pytest.fixture
def files(examples):
    return examples / "preds.jsonl", examples / "refs.jsonl"


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def test_json_and_items(command, files, tmp_path):
    result = command(
        "score", *files, "-m", "meteor", "-m", "cider", "--format", "json", "--items", tmp_path / "i.jsonl"
    )
    printed = json.loads(result.stdout)
    assert (list(printed), printed["format"], printed["items"]) == (
        ["format", "items", "scores", "reading", "meta", "notes"],
        1,
        20,
    )
    answer, rationale, mean = (printed["scores"][field]["cider"] for field in ("answer", "rationale", "mean"))
    assert mean["value"] == pytest.approx((answer["value"] + rationale["value"]) / 2)
    assert mean["low"] < mean["value"] < mean["high"]
    assert mean["signature"] == "cider|revision=1|protocol=coco"
    items = [json.loads(line) for line in (tmp_path / "i.jsonl").read_text().splitlines()]
    assert items[0]["id"] == "q1"
    assert sum(item["mean.cider"] for item in items) / 20 == pytest.approx(mean["value"])


@pytest.mark.parametrize("format_name", ["table", "csv", "markdown", "latex"])
def test_every_format_shows_the_score(command, files, format_name):
    value = score(*files, "rouge-l")["answer"]["rouge-l"].value
    spelt = repr(value) if format_name == "csv" else f"{value:.3f}"
    assert spelt in command("score", *files, "-m", "rouge-l", "--format", format_name).stdout


def test_the_library_prints_nothing(files, capfd):
    run = score(*files)
    assert "meteor" in run._repr_html_()
    assert run.to_frame().shape[0] == 21
    assert capfd.readouterr() == ("", "")


def test_a_slice_scores_as_its_items_alone(files):
    run = score(*files, "bleu-4,meteor", by="question_type")
    chosen = [index for index, item in enumerate(run.items) if item.question.startswith("Why")]
    alone = score([run.predictions["answer"][i] for i in chosen], [run.items[i].answer for i in chosen], field="answer")
    part = run.slices["question_type"]["why"]
    assert part.items == len(chosen) == 9
    for name in ("bleu-4", "meteor"):
        assert part.scores["answer"][name].value == pytest.approx(alone["answer"][name].value)
    with pytest.raises(InputError, match="did you mean question_type"):
        score(*files, by="questiontype")


@pytest.mark.parametrize("format_name", ["table", "csv", "markdown", "latex"])
@pytest.mark.parametrize("job", ["score", "compare", "check"])
def test_hostile_text_stays_text(job, format_name, command, write, tmp_path):
    references = write("refs.jsonl", [{"id": HOSTILE, "answer": "a red bus", "kind": HOSTILE}])
    good, bad = (
        write(f"{n}.jsonl", [{"id": HOSTILE, "answer": text}]) for n, text in enumerate(["a red bus", HOSTILE])
    )
    options = ["-m", "rouge-l", "--format", format_name]
    if job == "check":
        for path in (good, bad):
            command("score", path, references, *options, "-o", path.with_suffix(".run"))
        printed = command(job, tmp_path / "1.run", tmp_path / "0.run", *options, exit_code=1).stdout
    else:
        files = [good, references] if job == "score" else [good, bad, "--refs", references, "--names", f"a,{HOSTILE}"]
        printed = command(job, *files, *options, "--by", "kind").stdout

    assert "\x1b" not in printed
    if format_name == "table":
        assert "<script>[red]\\input{x}|\\x1b[31m" in printed
    elif format_name == "csv":
        cells = [cell for row in csv.reader(io.StringIO(printed)) for cell in row if "cmd" in cell]
        assert {cell[:7] for cell in cells} == {"'=cmd()"}
    elif format_name == "markdown":
        assert r"&lt;script&gt;\[red\]\\input{x}\|" in printed
    else:
        assert r"\textbackslash{}input\{x\}" in printed
        assert r"\input" not in printed


def test_a_saved_run_is_whole_and_reproducible(files, tmp_path):
    run = score(*files, by="image_id", correct="rouge-l:threshold=0.5", seed=3)
    run.save(tmp_path / "a.run")
    loaded = load_run(tmp_path / "a.run")
    assert (loaded.to_dict(), loaded.items, loaded.predictions) == (run.to_dict(), run.items, run.predictions)
    loaded.save(tmp_path / "b.run")
    assert (tmp_path / "a.run").read_bytes() == (tmp_path / "b.run").read_bytes()


def test_a_run_of_format_1_still_opens():
    stored = Path(__file__).parent / "stored"
    run = load_run(stored / "format-1.run")
    printed_then = json.loads((stored / "format-1.json").read_text())["scores"]
    for field, scores in printed_then.items():
        for name, then in scores.items():
            assert (run[field][name].value, run[field][name].signature) == (
                pytest.approx(then["value"]),
                then["signature"],
            )
    assert run.items[0].question == "Why is the woman wearing oven gloves?"


def test_damaged_foreign_and_newer_runs_are_refused(files, tmp_path):
    path = tmp_path / "a.run"
    score(*files).save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="damaged"):
        load_run(path)
    with pytest.raises(InputError, match="not a saved run"):
        load_run(files[0])
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("run.json", '{"format": 3}')
    with pytest.raises(InputError, match="upgrade"):
        load_run(path)


def test_an_output_never_replaces_an_input(command, write):
    path = write("preds.jsonl", [{"id": 1, "answer": "a"}])
    before = path.read_bytes()
    assert "will not write" in command("score", path, path, "--items", path, exit_code=2).stderr
    other = write("other.jsonl", [{"id": 1, "answer": "a"}])
    command("score", other, other, "-o", path, exit_code=2)
    command("score", other, other, "-m", f"cider:idf={path}", "--items", path, exit_code=2)
    assert path.read_bytes() == before


def test_a_run_replaces_no_other_kind_of_zip(command, files, tmp_path):
    np.savez(path := tmp_path / "features.npz", rows=np.ones(3))
    for spelling in (path, tmp_path / "absent/../features.npz"):
        assert "not a saved run" in command("score", *files, "-o", spelling, exit_code=2).stderr
    assert np.load(path)["rows"].sum() == 3


def test_a_run_with_a_numpy_seed_can_be_saved_to_an_open_file(files, tmp_path):
    run = score(*files, "exact-match", seed=np.int64(1), resamples=1e2)
    with (tmp_path / "a.run").open("wb") as stream:
        run.save(f"/dev/fd/{stream.fileno()}")
    assert load_run(tmp_path / "a.run").scores == run.scores


@pytest.mark.parametrize("output", ["file/below", "file/far/below", "n" * 300])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(output, command, files, write, tmp_path):
    write("file", "text")
    plugin = write("never.py", "def never(prediction, references):\n    raise SystemExit('the work began')\n")
    refused = command("score", *files, "-m", f"{plugin}::never", "--items", tmp_path / output, exit_code=2)
    assert refused.stderr.startswith("error: cannot write")


def test_a_replaced_file_keeps_its_permissions_and_may_have_a_long_name(command, files, write):
    path = write("n" * 250, '{"id":0,"answer.meteor":0.5}')
    path.chmod(0o600)
    command("score", *files, "-m", "exact-match", "--items", path)
    assert (path.read_text()[:10], path.stat().st_mode & 0o777) == ('{"id":"q1"', 0o600)


def test_an_option_cannot_give_one_name_two_values(command, files):
    assert "two values" in command("score", *files, "--where", "id=1", "--where", "id=2", exit_code=2).stderr
    assert "two values" in command("check", *files, "-t", "0.1", "-t", "0.2", exit_code=2).stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(command, files):
    assert "No space left" in command("score", *files, "-m", "rouge-l", "-o", "/dev/full", exit_code=2).stderr


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("meteo", "did you mean meteor"),
        ("cider:sigma=3", "no option 'sigma'; it has: idf"),
        ("exact-match:normalise=perhaps", "normalise cannot be 'perhaps'"),
        ("cider:idf=absent.jsonl", "No such file"),
        (",", "no metric was named"),
    ],
)
def test_a_wrong_metric_name_is_explained(metric, message, command, files):
    assert message in command("score", *files, "-m", metric, exit_code=2).stderr


def test_metrics_lists_every_metric(command):
    printed = command("metrics").stdout
    assert all(f"\n{name} " in printed for name in metric_names())
    assert all(f"\n-m {name}: " in printed for name in ("lexical", "paper", "hub"))


def test_every_public_name_resolves():
    assert all(callable(getattr(viqar_eval, name)) for name in viqar_eval.__all__)


LOADED = """
import sys
from viqar_eval.cli import cli
cli(sys.argv[1:], standalone_mode=False)
print({"numpy", "numba", "pandas", "torch"} & set(sys.modules), file=sys.stderr)
"""


def test_help_and_lexical_scoring_import_little(files):
    assert python(LOADED, "--help").stderr == "set()\n"
    python(LOADED, "score", *files)  # It may have to compile.
    assert python(LOADED, "score", *files).stderr.splitlines()[-1] == "{'numpy'}"


def test_an_ascii_locale_without_java(files):
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PATH": ""}
    code = "from viqar_eval.cli import main; main()"
    assert (
        json.loads(python(code, "score", *files, "--format", "json", **environment).stdout) == score(*files).to_dict()
    )
    assert "Is the café open?" in python(code, "score", *files, "--by", "question", **environment).stdout


def test_a_closed_pipe_is_quiet(files):
    command = [sys.executable, "-m", "viqar_eval", "score", *files, "-m", "exact-match"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_ctrl_c_is_not_a_failed_gate(command, files, write):
    plugin = write("stop.py", "def stop(prediction, references):\n    raise KeyboardInterrupt\n")
    assert command("score", *files, "-m", f"{plugin}::stop", exit_code=130).output == ""


def test_running_out_of_memory_is_not_a_failed_gate(command, monkeypatch):
    monkeypatch.setattr("viqar_eval.evaluation.gate.load_run", lambda _: bytes(1 << 60))
    assert command("check", "new.run", "old.run", exit_code=2).stderr == "error: out of memory\n"
