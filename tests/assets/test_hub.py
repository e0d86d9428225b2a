"""The hub's own client, against a made-up hub on the loopback interface."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import huggingface_hub.utils
import pytest
from huggingface_hub import constants, file_download

import viqar_eval
from viqar_eval.assets import digests
from viqar_eval.assets.hub import PINNED, HubRepository, fetch_model, weight_files
from viqar_eval.errors import InputError, MissingError
from viqar_eval.metrics.inventory import ASSETS

COMMIT, LATER = "0123456789" * 4, "f" * 40
FILES = ["config.json", "model.safetensors", "pytorch_model.bin", "onnx/model.onnx", "vocab.txt", "modules.json"]
API = "/api/models/lab/model"

# A session has read the proxy settings, and before version 1 the offline mode too.
forget_session = getattr(huggingface_hub, "close_session", None) or huggingface_hub.utils.reset_sessions


class FakeHub:
    def __init__(self, server, monkeypatch):
        self.server, self.monkeypatch = server, monkeypatch

    def publish(self, files=FILES, commit=COMMIT, ref="main"):
        """`files` are names, or contents by name."""
        contents = files if isinstance(files, dict) else {name: f"{name} of {commit}".encode() for name in files}
        for name, content in contents.items():
            checksum = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            if not name.endswith((".json", ".txt")):
                checksum = hashlib.sha256(content).hexdigest()
            for revision in (commit, commit[:12], ref):
                self.server.files[path := f"/lab/model/resolve/{revision}/{name}"] = content
                self.server.headers[path] = {"ETag": f'"{checksum}"', "X-Repo-Commit": commit}
        info = json.dumps({"id": "lab/model", "sha": commit, "siblings": [{"rfilename": name} for name in contents]})
        self.server.files |= {f"{API}/revision/{revision}": info.encode() for revision in (commit, commit[:12], ref)}

    def set_online(self, is_online):
        self.monkeypatch.setattr(constants, "HF_HUB_OFFLINE", not is_online)
        forget_session()

    @property
    def downloaded(self):
        return [path.split("/", 5)[-1] for path in self.server.asked if "/resolve/" in path]


@pytest.fixture
def hub(server, own_cache, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    for module in (constants, file_download):  # Before version 1, the second has a copy.
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    forget_session()
    (fake := FakeHub(server, monkeypatch)).publish()
    yield fake
    forget_session()


def state(name="hf:lab/model"):
    return viqar_eval.verify_assets(name).assets[0].state


def test_downloads_only_what_is_needed_and_only_once(hub, server):
    assert state() == "absent"
    model = fetch_model("lab/model")
    assert sorted(hub.downloaded) == ["config.json", "model.safetensors", "modules.json", "vocab.txt"]
    assert model.identity == "lab/model@012345678901"
    hub.publish(commit=LATER)
    server.asked.clear()
    viqar_eval.fetch_assets("hf:lab/model")
    assert (fetch_model("lab/model"), state(), server.asked) == (model, "ready", [])


def test_a_pinned_model_does_not_follow_the_hub(hub, monkeypatch):
    monkeypatch.setitem(PINNED, "lab/model", COMMIT)
    hub.publish(commit=LATER)
    assert fetch_model("lab/model@main").revision == LATER[:12]
    assert fetch_model("lab/model").revision == COMMIT[:12]


def test_every_model_that_the_source_names_is_pinned():
    owners = "|".join({repo.partition("/")[0] for repo in PINNED})
    source = "".join(path.read_text() for path in Path(viqar_eval.__file__).parent.rglob("*.py"))
    named = set(re.findall(rf' = "(?:hf:)?((?:{owners})/[\w.-]+)"', source))
    listed = {each.files.repo for each in ASSETS if isinstance(each.files, HubRepository) and not each.files.filename}
    assert "openai-community/gpt2" in named
    assert named | listed <= PINNED.keys()


@pytest.mark.parametrize("revision", [COMMIT, COMMIT[:12], "v1.0"])
def test_a_revision_can_be_named(revision, hub):
    hub.publish(ref="v1.0")
    hub.publish(commit=LATER)
    model = fetch_model(f"lab/model@{revision}")
    assert model.identity == f"lab/model@{COMMIT[:12]}"
    hub.set_online(False)
    assert fetch_model(f"lab/model@{revision}") == fetch_model(model.identity) == model
    assert (state(f"hf:lab/model@{revision}"), state()) == ("ready", "absent")


def test_an_unknown_revision_is_not_replaced_by_another(hub):
    fetch_model("lab/model")
    with pytest.raises(MissingError, match="404"):
        fetch_model("lab/model@abcdef012345")


@pytest.mark.parametrize("name", ["model.safetensors", "vocab.txt"])
def test_a_cut_download_is_finished_later(name, hub, server):
    del server.files[f"/lab/model/resolve/{COMMIT}/{name}"]
    for _ in range(2):
        with pytest.raises(MissingError, match=r"404.*hf download lab/model"):
            fetch_model(f"lab/model@{COMMIT}")
    hub.publish()
    assert (fetch_model("lab/model").folder / name).is_file()


@pytest.mark.parametrize("path", [f"{API}/revision/main", "/lab/model/resolve/main/vocab.txt"])
def test_a_rate_limit_is_waited_out(path, hub, server, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _seconds: None)
    server.refusals[path] = [(429, {})] * 2
    fetch_model("lab/model")
    assert (state(), server.refusals[path]) == ("ready", [])


def test_a_gated_model_asks_for_a_token(hub, server):
    server.refusals["/lab/model/resolve/main/config.json"] = [(401, {"X-Error-Code": "GatedRepo"})] * 9
    with pytest.raises(MissingError, match=r"gated.*huggingface\.co/lab/model.*HF_TOKEN"):
        fetch_model("lab/model")


def test_a_moved_cache_works_offline(hub, tmp_path, monkeypatch):
    identity = fetch_model("lab/model").identity
    monkeypatch.setattr(constants, "HF_HUB_CACHE", shutil.move(constants.HF_HUB_CACHE, tmp_path / "moved"))
    hub.set_online(False)
    model = fetch_model("lab/model")
    assert (model.identity, model.may_be_partial, state()) == (identity, False, "ready")


def test_shards_are_those_that_the_index_names(hub, tmp_path):
    shards = ["model.safetensors-00001-of-00002.safetensors", "part[2].safetensors"]
    index = json.dumps({"weight_map": dict(zip("ab", shards, strict=True))}).encode()
    others = {name: name.encode() for name in [*shards, "config.json", "consolidated.safetensors"]}
    hub.publish({"model.safetensors.index.json": index, **others})
    hub.server.files |= {path.replace("[2]", "%5B2%5D"): each for path, each in hub.server.files.items()}
    hub.server.headers |= {path.replace("[2]", "%5B2%5D"): each for path, each in hub.server.headers.items()}
    folder = fetch_model("lab/model").folder
    assert "consolidated.safetensors" not in hub.downloaded
    for each in (folder, fetch_model(shutil.copytree(folder, tmp_path / "copy")).folder):
        assert [path.name for path in weight_files(each)] == shards


def test_a_damaged_file_is_fetched_again_at_the_same_revision(hub):
    model = fetch_model("lab/model")
    (model.folder / "model.safetensors").write_text("half")
    hub.publish(commit=LATER)
    assert viqar_eval.list_assets("hf:lab/model").named("damaged") == ["hf:lab/model"]
    hub.set_online(False)
    with pytest.raises(MissingError, match="offline"):
        fetch_model("lab/model")
    hub.set_online(True)
    assert fetch_model("lab/model") == model
    assert (model.folder / "model.safetensors").read_text() == f"model.safetensors of {COMMIT}"


def test_offline_a_copy_from_another_tool_will_do_but_gets_no_guessed_pooling(hub):
    for name in ["config.json", "model.safetensors"]:
        huggingface_hub.hf_hub_download("lab/model", name)
    hub.set_online(False)
    assert (fetch_model("lab/model").revision, state()) == (COMMIT[:12], "unchecked")
    run = viqar_eval.score(["a dog"], ["a cat"], "sbert:model=lab/model", field="rationale")
    reason = run["rationale"]["sbert:model=lab/model"].reason
    assert "no modules.json" in reason
    assert f"`viqar-eval assets fetch hf:lab/model@{COMMIT[:12]}`" in reason
    hub.set_online(True)
    viqar_eval.fetch_assets(f"hf:lab/model@{COMMIT[:12]}")
    assert not (model := fetch_model("lab/model")).may_be_partial
    assert (model.folder / "modules.json").is_file()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_files_are_checked_offline_against_the_hubs_checksums(name, hub, server):
    path = fetch_model("lab/model").folder / name
    path.write_bytes(path.read_bytes()[::-1])
    server.asked.clear()
    assert (state(), server.asked) == ("damaged", [])
    viqar_eval.fetch_assets("hf:lab/model")
    assert (state(), hub.downloaded) == ("ready", [name])


def test_a_cache_that_was_copied_without_its_links_is_checked_and_mended(hub, tmp_path, monkeypatch):
    fetch_model("lab/model")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(shutil.copytree(constants.HF_HUB_CACHE, tmp_path / "copy")))
    path = fetch_model("lab/model").folder / "config.json"
    assert (path.is_symlink(), state()) == (False, "ready")
    path.write_bytes((content := path.read_bytes())[::-1])
    assert state() == "damaged"
    viqar_eval.fetch_assets("hf:lab/model")
    assert (state(), path.read_bytes()) == ("ready", content)


def test_another_tools_damaged_copy_is_mended(hub):
    (path := Path(huggingface_hub.hf_hub_download("lab/model", "model.safetensors"))).write_text("half")
    fetch_model("lab/model")
    assert (state(), path.read_text()) == ("ready", f"model.safetensors of {COMMIT}")


def test_a_repository_without_weights_is_refused_before_any_download(hub):
    hub.publish(["config.json", "tf_model.h5"])
    with pytest.raises(MissingError, match="no PyTorch weights"):
        fetch_model("lab/model")
    assert hub.downloaded == []


def test_one_file(hub):
    one = HubRepository("lab/model", "onnx/model.onnx")
    folder, _ = one.require()
    assert hub.downloaded == ["onnx/model.onnx"]
    hub.set_online(False)
    assert one.require() == (folder, False)
    with pytest.raises(MissingError, match=r"hf download lab/model vocab\.txt --local-dir"):
        HubRepository("lab/model", "vocab.txt").require()
    assert state() == "absent"


def test_a_folder_is_known_by_its_contents(tmp_path, write, hub):
    write("model.safetensors", "weights")
    model = fetch_model(tmp_path)
    copy = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"))
    assert fetch_model(copy).identity == model.identity == f"local@{model.revision}"
    write("model.safetensors", "other weights")
    assert fetch_model(tmp_path).revision != model.revision


def test_a_folder_is_read_for_its_digest_only_once(tmp_path, write, hub, monkeypatch):
    write("model.safetensors", "weights" * 1_000_000)
    model = fetch_model(tmp_path)
    assert len(list((tmp_path / "cache" / "digests-1").iterdir())) == 1
    monkeypatch.delattr(digests, "sha256")
    assert fetch_model(tmp_path) == model


def test_a_wrong_path_is_not_sent_to_the_hub(tmp_path, hub):
    with pytest.raises(MissingError, match="holds no model"):
        fetch_model(tmp_path)
    with pytest.raises(MissingError, match="there is no folder"):
        fetch_model(tmp_path / "absent")
    assert hub.downloaded == []


@pytest.mark.parametrize("name", ["x" * 300, "~no-such-user/x", "a\0b"], ids=range(3))
@pytest.mark.parametrize(
    "option",
    [
        *(f"{metric}:model=" for metric in ["bertscore", "sbert", "infersent", "skipthought"]),
        *("greedy-matching:vectors=", "greedy-matching:vectors=hf:"),
    ],
)
def test_an_impossible_path_is_the_users_mistake(option, name, hub):
    with pytest.raises(InputError, match="cannot look for"):
        viqar_eval.score(["a dog"], ["a cat"], option + name, field="rationale")
