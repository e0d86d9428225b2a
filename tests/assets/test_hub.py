import hashlib
import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest

import viqar_eval
from viqar_eval.assets import digests
from viqar_eval.assets.hub import cached_model, fetch_file, fetch_model
from viqar_eval.errors import InputError, MissingError

COMMIT = "0123456789abcdef" * 2


class FakeHub:
    """Stands in for the hub's client, with one repository."""

    def __init__(self, cache):
        self.cache, self.commit, self.downloaded, self.is_online, self.cuts_at = cache, COMMIT, [], True, None
        self.files = ["config.json", "model.safetensors", "pytorch_model.bin", "onnx/model.onnx", "vocab.txt"]

    def model_info(self, repo, revision, timeout):
        if not self.is_online:
            raise ConnectionError("no route to the hub\nand more")
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in self.files])

    def hf_hub_download(self, repo, name, revision, force_download):
        if name == self.cuts_at:
            raise ConnectionError("cut off")
        path = self.cache / (revision or self.commit) / name
        if force_download or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            self.store(path, f"all of {name}".encode())
            self.downloaded.append(name)
        return str(path)

    def store(self, path, content):
        """As the client does: a link to a blob named by its checksum, which for a large file is another link."""
        if path.suffix in (".json", ".txt"):
            blob = self.cache / hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
        else:
            blob = self.cache / hashlib.sha256(content).hexdigest()
            blob.unlink(missing_ok=True)
            blob.symlink_to(self.cache / hashlib.blake2s(content).hexdigest())
        blob.write_bytes(content)
        path.unlink(missing_ok=True)
        path.symlink_to(blob)

    def try_to_load_from_cache(self, repo, name):
        return str(path) if (path := self.cache / self.commit / name).exists() else None


@pytest.fixture
def hub(tmp_path, monkeypatch):
    fake = FakeHub(tmp_path / "hub")
    monkeypatch.setenv("VIQAR_EVAL_CACHE", str(tmp_path / "cache"))
    for name in ["model_info", "hf_hub_download", "try_to_load_from_cache"]:
        monkeypatch.setattr(huggingface_hub, name, getattr(fake, name))
    return fake


def test_downloads_only_what_is_needed_and_only_once(hub):
    assert cached_model("lab/model") is None
    model = fetch_model("lab/model")
    assert hub.downloaded == ["config.json", "vocab.txt", "model.safetensors"]
    assert model.identity == "lab/model@0123456789ab"
    hub.is_online, hub.commit = False, "f" * 32
    assert fetch_model("lab/model") == cached_model("lab/model") == model


@pytest.mark.parametrize("name", ["model.safetensors", "vocab.txt"])
def test_a_cut_download_is_finished_later(name, hub):
    hub.cuts_at = name
    hub.files.append("2_Dense/model.safetensors")
    with pytest.raises(MissingError, match=r"\(cut off\).*hf download lab/model"):
        fetch_model("lab/model")
    assert cached_model("lab/model") is None
    hub.cuts_at = None
    assert (fetch_model("lab/model").folder / "vocab.txt").is_file()


def test_a_damaged_file_is_fetched_again_at_the_same_revision(hub):
    model = fetch_model("lab/model")
    (model.folder / "model.safetensors").write_text("half")
    hub.commit = "f" * 32
    assert cached_model("lab/model") is None
    assert viqar_eval.list_assets("hf:lab/model").named("damaged") == ["hf:lab/model"]
    assert fetch_model("lab/model") == model
    assert (model.folder / "model.safetensors").read_text() == "all of model.safetensors"


def test_offline_a_copy_from_another_tool_will_do(hub):
    hub.is_online = False
    with pytest.raises(MissingError, match=r"\(no route to the hub\)"):
        fetch_model("lab/model")
    for name in ["config.json", "model.safetensors"]:
        hub.hf_hub_download("lab/model", name, COMMIT, False)
    assert fetch_model("lab/model").revision == cached_model("lab/model").revision == COMMIT[:12]


def test_a_copy_from_another_tool_gets_no_guessed_pooling_and_is_completed_by_fetch(hub):
    hub.files.append("modules.json")
    for name in ["config.json", "model.safetensors"]:
        hub.hf_hub_download("lab/model", name, COMMIT, False)
    hub.is_online = False
    run = viqar_eval.score(["a dog"], ["a cat"], "sbert:model=lab/model", field="rationale")
    reason = run["rationale"]["sbert:model=lab/model"].reason
    assert "no modules.json" in reason
    assert "`viqar-eval assets fetch hf:lab/model`" in reason
    hub.is_online = True
    viqar_eval.fetch_assets("hf:lab/model")
    assert not (model := fetch_model("lab/model")).is_borrowed
    assert (model.folder / "modules.json").is_file()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
def test_files_are_checked_against_the_names_of_their_blobs(name, hub):
    def state():
        return viqar_eval.verify_assets("hf:lab/model").assets[0].state

    path = fetch_model("lab/model").folder / name
    assert state() == "ready"
    path.write_bytes(path.read_bytes()[::-1])
    assert state() == "damaged"
    hub.downloaded.clear()
    viqar_eval.fetch_assets("hf:lab/model")
    assert (state(), hub.downloaded) == ("ready", [name])
    shutil.rmtree(hub.cache)
    assert state() == "absent"


def test_a_repository_without_weights_is_refused_before_any_download(hub):
    hub.files = ["config.json", "tf_model.h5"]
    with pytest.raises(MissingError, match="no PyTorch weights"):
        fetch_model("lab/model")
    assert hub.downloaded == []


def test_one_file(hub):
    path = fetch_file("lab/model", "onnx/model.onnx")
    assert path.read_text() == "all of onnx/model.onnx"
    hub.is_online = False
    assert fetch_file("lab/model", "onnx/model.onnx") == path
    with pytest.raises(MissingError, match=r"hf download lab/model vocab\.txt --local-dir"):
        fetch_file("lab/model", "vocab.txt")
    assert cached_model("lab/model") is None


def test_a_folder_is_known_by_its_contents(tmp_path, write, hub):
    write("model.safetensors", "weights")
    model = fetch_model(tmp_path)
    copy = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"))
    assert fetch_model(copy).identity == model.identity == f"local@{model.revision}"
    write("model.safetensors", "other weights")
    assert fetch_model(tmp_path).revision != model.revision


def test_a_folder_is_read_for_its_digest_only_once(tmp_path, write, hub, monkeypatch):
    write("model.safetensors", "weights")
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
        *("support:judge=", "greedy-matching:vectors=", "greedy-matching:vectors=hf:"),
    ],
)
def test_an_impossible_path_is_the_users_mistake(option, name, hub):
    with pytest.raises(InputError, match="cannot look for"):
        viqar_eval.score(["a dog"], ["a cat"], option + name, field="rationale")


def test_naming_a_metric_imports_no_torch():
    script = (
        "import sys; from viqar_eval.metrics.registry import parse_metric;"
        "[parse_metric(name) for name in ('bertscore', 'sbert')]; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
