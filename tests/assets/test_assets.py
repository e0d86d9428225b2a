"""`assets list|fetch|verify`, against a server on the loopback interface."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

import viqar_eval
from viqar_eval import progress
from viqar_eval.assets import downloads, meteor_files, sources
from viqar_eval.assets.downloads import Download, RemoteFile
from viqar_eval.metrics import inventory
from viqar_eval.metrics.registry import SETS, metric_names, parse_metric

pytestmark = pytest.mark.usefixtures("own_cache", "server")

CONTENT = bytes(range(256)) * 5000


@pytest.fixture
def offer(server, monkeypatch):
    """Serves files, and makes them the only assets."""
    assets = []
    monkeypatch.setattr(inventory, "ASSETS", assets)

    def add(name, files, published=True):
        server.files |= {f"/{file}": content for file, content in files.items()}
        remote = (
            RemoteFile(file, f"{server.url}/{file}", hashlib.sha256(content).hexdigest() if published else None)
            for file, content in files.items()
        )
        assets.append(inventory.Asset(name, Download(name, name, tuple(remote))))
        return assets[-1].files

    return add


def states(result):
    return {asset["name"]: asset["state"] for asset in json.loads(result.stdout)["assets"]}


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_list_gives_size_licence_source_and_state(command):
    row = next(line for line in command("assets", "list").stdout.splitlines() if line.startswith("infersent-1"))
    assert row.split() == "infersent-1 absent infersent CC BY-NC 4.0 dl.fbaipublicfiles.com 150 MB".split()
    assets = viqar_eval.list_assets()
    assert assets.to_frame().notna().all(axis=None)
    assert "glove.6B" in assets._repr_html_()


@pytest.mark.parametrize("name", sorted({*SETS["hub"], *metric_names()} - {"judge"}))
def test_every_metric_has_its_default_models_listed(name):
    metric, listed = parse_metric(name), viqar_eval.list_assets(name).assets
    assert bool(listed) == bool(metric.extra or "vectors" in metric.options or name == "meteor")
    for default in (str(value).removeprefix("hf:") for value in metric.options.values() if "/" in str(value)):
        assert any(default in asset.source for asset in listed), f"add {default} to metrics/inventory.py"


def test_names(command):
    assert states(command("assets", "list", "hf:FacebookAI/roberta-large", "--format", "json")).keys() == {
        "roberta-large"
    }
    assert "did you mean skipthought" in command("assets", "fetch", "skipthoughts", exit_code=2).stderr
    command("assets", "fetch", exit_code=2)
    assert viqar_eval.list_assets(*metric_names()).named("ready") == []


def test_scoring_contacts_no_other_host_and_scores_the_rest(command, write):
    files = write("preds.txt", "a dog runs\n"), write("refs.txt", "a dog runs\n")
    metrics = "rouge-l,skipthought,infersent:version=2"
    result = command("score", *files, "-m", metrics, "--field", "rationale", "--format", "json", exit_code=3)
    scores = json.loads(result.stdout)["scores"]["rationale"]
    assert scores["rouge-l"]["value"] == 1
    assert "`viqar-eval assets fetch skipthought`" in scores["skipthought"]["reason"]
    assert "`viqar-eval assets fetch infersent:version=2`" in scores["infersent:version=2"]["reason"]


def test_fetches_once_with_progress(offer, server, command):
    download, seen = offer("model", {"a.bin": CONTENT, "b.bin": b"second"}), {}

    @contextmanager
    def display(description, total):
        yield (steps := []).append
        seen[description] = sum(steps), total

    with progress.shown_on(display):
        assert viqar_eval.fetch_assets("model").named("ready") == ["model"]
    assert seen["Downloading a.bin"] == (pytest.approx(len(CONTENT), rel=0.05), len(CONTENT))
    assert (download.folder / "a.bin").stat().st_mode == (download.folder / "receipt.json").stat().st_mode
    assert (download.folder / "a.bin").read_bytes() == CONTENT
    assert states(command("assets", "fetch", "model", "--format", "json")) == {"model": "ready"}
    assert server.asked == ["/a.bin", "/b.bin"]


@pytest.mark.parametrize(
    ("published", "served", "cut_at", "cause"),
    [
        (True, CONTENT[::-1], None, "does not match the known hash"),
        (False, CONTENT, 1000, "IncompleteRead"),
        (False, None, None, "404"),
        (False, b"<html>Please sign in", None, "web page"),
    ],
    ids=["wrong checksum", "cut short", "gone", "a portal"],
)
def test_a_failed_download_leaves_nothing_and_can_be_redone(published, served, cut_at, cause, offer, server, command):
    download = offer("model", {"a.bin": CONTENT}, published)
    server.files["/a.bin"], server.cut_at = served, cut_at
    assert cause in command("assets", "fetch", "model", exit_code=3).stderr
    assert download.state() == "absent"
    assert {path.name for path in download.folder.iterdir()} <= {"lock"}
    server.files["/a.bin"], server.cut_at = CONTENT, None
    command("assets", "fetch", "model")
    assert download.state(thorough=True) == "ready"


def test_one_failure_does_not_stop_the_others(offer, server, command):
    first, second = offer("first", {"a.bin": b"a", "gone.bin": b"g"}), offer("second", {"b.bin": b"b"})
    del server.files["/gone.bin"]
    command("assets", "fetch", "first", "second", exit_code=3)
    assert (first.state(), second.state()) == ("absent", "ready")
    command("assets", "fetch", "first", exit_code=3)
    assert server.asked.count("/a.bin") == 1


@pytest.mark.parametrize(
    ("damage", "listed"), [(CONTENT[:-1], "damaged"), (CONTENT[::-1], "ready")], ids=["cut", "same size"]
)
def test_verify_finds_damage_and_fetch_mends_it(damage, listed, offer, server, command):
    download = offer("model", {"a.bin": CONTENT, "b.bin": b"second"}, published=False)
    command("assets", "verify")
    command("assets", "verify", "model", exit_code=3)
    command("assets", "fetch", "model")
    (download.folder / "a.bin").write_bytes(damage)
    assert states(command("assets", "list", "--format", "json")) == {"model": listed}
    assert "`viqar-eval assets fetch model`" in command("assets", "verify", exit_code=3).stderr
    command("assets", "fetch", "model")
    command("assets", "verify", "model")
    assert server.asked == ["/a.bin", "/b.bin", "/a.bin"]


def test_two_fetches_at_once_after_a_kill(offer, server):
    download = offer("model", {"a.bin": CONTENT})
    (download.folder / "partial").mkdir(parents=True)
    (download.folder / "partial" / "a.bin").write_bytes(CONTENT[:100])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(viqar_eval.fetch_assets, ["model"] * 2))
    assert (server.asked, download.state(thorough=True)) == (["/a.bin"], "ready")


def test_fetched_files_are_the_metrics_defaults(
    offer, monkeypatch, random_skipthought, random_infersent, random_vectors, item_scores
):
    tables = {file.name: (random_skipthought / file.name).read_bytes() for file in sources.SKIPTHOUGHT.files}
    monkeypatch.setattr(sources, "SKIPTHOUGHT", offer("skipthought", tables))
    monkeypatch.setitem(sources.INFERSENT, 2, offer("infersent-2", {"infersent2.pkl": random_infersent.read_bytes()}))
    monkeypatch.setattr(sources, "CRAWL", offer("crawl-300d-2M", {"crawl.vec": random_vectors.read_bytes()}))
    viqar_eval.fetch_assets("skipthought", "infersent-2", "crawl-300d-2M")
    local = [
        f"skipthought:model={random_skipthought}",
        f"infersent:version=2:model={random_infersent}:vectors={random_vectors}",
    ]
    (scores,) = item_scores(["skipthought", "infersent:version=2", *local], ["a man rides"], ["the red dog"])
    assert scores[:2].tolist() == scores[2:].tolist()


def test_a_tensorflow_hub_handle(server, random_use, command, item_scores, why_missing):
    handle = f"{server.url}/google/encoder/4"
    files = {f"./{path.relative_to(random_use)}": path.read_bytes() for path in random_use.rglob("*") if path.is_file()}
    server.files["/google/encoder/4?tf-hub-format=compressed"] = tarred(files)
    assert f"`viqar-eval assets fetch {handle}`" in why_missing(f"use:model={handle}")
    assert server.asked == []
    command("assets", "fetch", handle)
    ((fetched, local),) = item_scores([f"use:model={handle}", f"use:model={random_use}"], ["a dog"], ["a red dog"])
    assert fetched == local


def test_an_archive_cannot_write_outside_its_folder(server, command, tmp_path):
    server.files["/model?tf-hub-format=compressed"] = tarred({"../../../escaped": b"x"})
    assert "not a plain file inside it" in command("assets", "fetch", f"{server.url}/model", exit_code=3).stderr
    assert list(tmp_path.rglob("escaped")) == []


def test_a_full_disk_is_one_assets_failure(offer, monkeypatch):
    def fill_the_disk(_file, _path):
        raise OSError(28, "No space left on device")

    offer("weights", {"weights.bin": CONTENT})
    monkeypatch.setattr(downloads, "_retrieve", fill_the_disk)
    with pytest.raises(viqar_eval.MissingError, match=r"weights: cannot download.*No space left"):
        viqar_eval.fetch_assets("weights")
    assert viqar_eval.list_assets("weights").named("absent") == ["weights"]


def test_meteors_index_is_built_by_fetch(monkeypatch):
    monkeypatch.setattr(meteor_files, "paraphrase_blocks", lambda: [([b"a dog"], [b"a hound"])])
    assert viqar_eval.list_assets("lexical").named("absent") == ["meteor-index"]
    viqar_eval.fetch_assets("lexical")
    assert viqar_eval.verify_assets("meteor").named("ready") == ["meteor-index"]


@pytest.mark.parametrize("name", ["meteor-1.5.jar", "data/paraphrase-en.gz"])
def test_a_cut_or_foreign_file_of_meteors_is_named_and_the_rest_is_scored(name, tmp_path, write):
    (installed,) = find_spec("pycocoevalcap").submodule_search_locations
    copy = tmp_path / "pycocoevalcap"
    shutil.copytree(Path(installed, "meteor"), copy / "meteor", copy_function=os.symlink)
    (copy / "__init__.py").touch()
    (spoilt := copy / "meteor" / name).unlink()
    if name.endswith(".gz"):
        spoilt.write_bytes(Path(installed, "meteor", name).read_bytes()[:100_000])
    else:
        zipfile.ZipFile(spoilt, "w").close()
    files = write("preds.txt", "a dog runs\n"), write("refs.txt", "a dog runs\n")
    arguments = ["score", *files, "-m", "meteor,exact-match", "--field", "answer", "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "viqar_eval", *arguments], cwd=tmp_path, capture_output=True)
    assert done.returncode == 3, done.stderr.decode()
    meteor, other = json.loads(done.stdout)["scores"]["answer"].values()
    assert other["value"] == 1
    assert f"{name} is damaged, or is not the file of METEOR 1.5" in meteor["reason"]


@pytest.mark.parametrize("action", ["list", "fetch", "verify"])
def test_a_metric_without_files_is_said_to_need_none(action, command):
    result = command("assets", action, "rouge-l")
    assert (result.stdout.strip(), result.stderr) == ("", "note: no model file is needed for that\n")


@pytest.mark.parametrize("name", ["hf:", "hf:./folder", "hf:" + "x" * 300, "https://[x", "sbert:model=x"], ids=range(5))
def test_a_name_that_can_be_no_asset_is_refused(name, command):
    assert "hub model is hf:" in command("assets", "list", name, exit_code=2).stderr
