import shutil
import subprocess
import sys
from types import SimpleNamespace

import huggingface_hub
import pytest

from viqar_eval.assets.hub import cached_file, cached_model, fetch_file, fetch_model
from viqar_eval.errors import MissingError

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
            path.write_text(f"all of {name}")
            self.downloaded.append(name)
        return str(path)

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
    assert hub.downloaded == ["config.json", "model.safetensors", "vocab.txt"]
    assert model.identity == "lab/model@0123456789ab"
    hub.is_online, hub.commit = False, "f" * 32
    assert fetch_model("lab/model") == cached_model("lab/model") == model


def test_a_cut_download_is_finished_later(hub):
    hub.cuts_at = "model.safetensors"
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
    assert fetch_model("lab/model") == model
    assert (model.folder / "model.safetensors").read_text() == "all of model.safetensors"


def test_offline_a_copy_from_another_tool_will_do(hub):
    hub.is_online = False
    with pytest.raises(MissingError, match=r"\(no route to the hub\)"):
        fetch_model("lab/model")
    for name in ["config.json", "model.safetensors"]:
        hub.hf_hub_download("lab/model", name, COMMIT, False)
    assert fetch_model("lab/model").revision == cached_model("lab/model").revision == COMMIT[:12]


def test_a_repository_without_weights_is_refused_before_any_download(hub):
    hub.files = ["config.json", "tf_model.h5"]
    with pytest.raises(MissingError, match="no PyTorch weights"):
        fetch_model("lab/model")
    assert hub.downloaded == []


def test_one_file(hub):
    assert cached_file("lab/model", "onnx/model.onnx") is None
    path, revision = fetch_file("lab/model", "onnx/model.onnx")
    assert (path.read_text(), revision) == ("all of onnx/model.onnx", COMMIT[:12])
    assert cached_file("lab/model", "onnx/model.onnx") == (path, revision)
    assert cached_model("lab/model") is None


def test_a_folder_is_known_by_its_contents(tmp_path, write, hub):
    write("model.safetensors", "weights")
    model = fetch_model(tmp_path)
    copy = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"))
    assert fetch_model(copy).identity == model.identity == f"local@{model.revision}"
    write("model.safetensors", "other weights")
    assert fetch_model(tmp_path).revision != model.revision


def test_a_wrong_path_is_not_sent_to_the_hub(tmp_path, hub):
    with pytest.raises(MissingError, match="holds no model"):
        fetch_model(tmp_path)
    with pytest.raises(MissingError, match="there is no folder"):
        fetch_model(tmp_path / "absent")
    assert hub.downloaded == []


def test_naming_a_metric_imports_no_torch():
    script = (
        "import sys; from viqar_eval.metrics.registry import parse_metric;"
        "[parse_metric(name) for name in ('bertscore', 'sbert')]; sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
