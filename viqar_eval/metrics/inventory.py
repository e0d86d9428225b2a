"""The files behind the metrics' defaults: who needs them, how large they are, and on what terms."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from viqar_eval.assets import meteor_files, sources, spice_files
from viqar_eval.assets.cache import State, stored_state
from viqar_eval.assets.hub import HubRepository
from viqar_eval.errors import InputError, did_you_mean, first_few
from viqar_eval.metrics.registry import SETS, metric_names


class AssetFiles(Protocol):
    @property
    def source(self) -> str: ...

    def state(self, thorough: bool = False) -> State:
        """By the files' sizes, or if `thorough` by their checksums. It never uses the network."""

    def fetch(self) -> None:
        """Get whatever is absent or damaged."""


class Users(NamedTuple):
    """The metrics that need an asset."""

    label: str
    names: tuple[str, ...]


class Asset(NamedTuple):
    name: str
    files: AssetFiles
    users: Users = Users("", ())
    megabytes: int | None = None
    """Roughly, before any conversion."""
    licence: str = "see its page"


class _MeteorIndex:
    source = "built from pycocoevalcap"

    def state(self, thorough: bool = False) -> State:
        return stored_state(meteor_files.INDEX, thorough)

    def fetch(self) -> None:
        from viqar_eval.metrics.meteor.lexicon import Lexicon

        self.state(thorough=True)  # Discards a damaged index.
        Lexicon()


def _used_by(*names: str) -> Users:
    return Users(", ".join(names), names)


def _hub_model(repo: str, users: Users, megabytes: int, licence: str) -> Asset:
    return Asset(repo.rpartition("/")[2], HubRepository(repo), users, megabytes, licence)


_WORD_VECTORS = Users("word vectors", ("embedding-average", "vector-extrema", "greedy-matching"))
_HUB_WORD_VECTORS = Users("word vectors in hub", tuple(name for name in SETS["hub"] if ":vectors=" in name))
_BERTSCORE = Users("bertscore", ("bertscore", "bertscore-p", "bertscore-r"))
_INFERSENT_1 = Users("infersent", ("infersent", "infersent:version=1"))
_INFERSENT_2 = _used_by("infersent:version=2")

ASSETS = [
    Asset("meteor-index", _MeteorIndex(), _used_by("meteor", "e-vil-auto"), 110, "LGPL"),
    Asset("glove.6B", sources.GLOVE_6B, _WORD_VECTORS, 860, "PDDL 1.0"),
    _hub_model("google-bert/bert-base-uncased", _HUB_WORD_VECTORS, 440, "Apache 2.0"),
    _hub_model("FacebookAI/roberta-large", _BERTSCORE, 1400, "MIT"),
    _hub_model("sentence-transformers/all-MiniLM-L6-v2", _used_by("sbert"), 90, "Apache 2.0"),
    _hub_model(
        "sentence-transformers/distiluse-base-multilingual-cased-v1", _used_by("use-distilled"), 540, "Apache 2.0"
    ),
    _hub_model("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", _used_by("support"), 380, "MIT"),
    _hub_model("openai/clip-vit-base-patch32", Users("clipscore", ("clipscore", "refclipscore")), 600, "MIT"),
    _hub_model("distilbert/distilbert-base-uncased", _used_by("e-vil-auto"), 270, "Apache 2.0"),
    Asset("use", sources.tensorflow_hub_model(sources.USE_HANDLE), _used_by("use"), 960, "Apache 2.0"),
    Asset("infersent-1", sources.INFERSENT[1], _INFERSENT_1, 150, "CC BY-NC 4.0"),
    Asset("glove.840B", sources.GLOVE_840B, _INFERSENT_1, 2200, "PDDL 1.0"),
    Asset("infersent-2", sources.INFERSENT[2], _INFERSENT_2, 150, "CC BY-NC 4.0"),
    Asset(sources.CRAWL.name, sources.CRAWL, _INFERSENT_2, 1500, "CC BY-SA 3.0"),
    Asset("skipthought", sources.SKIPTHOUGHT, _used_by("skipthought"), 5600, "Apache 2.0"),
    Asset("spice", spice_files.CORENLP, _used_by("spice", "e-vil-auto"), 390, "GPL 3"),
]


def find_assets(names: Sequence[str]) -> list[Asset]:
    """The assets behind names of assets, metrics or sets, `hf:MODEL`, or TensorFlow Hub handles. No names means all.

    >>> [asset.name for asset in find_assets(["lexical,infersent:version=2", "infersent-2"])]
    ['meteor-index', 'infersent-2', 'crawl-300d-2M']
    """
    if not names:
        return ASSETS
    listed = (name.strip() for each in names for name in each.split(","))
    spelt = (member for name in filter(None, listed) for member in SETS.get(name.lower(), [name]))
    return list({asset.name: asset for name in spelt for asset in _assets_behind(name)}.values())


def _assets_behind(name: str) -> list[Asset]:
    if files := _files_at(name):
        return [asset for asset in ASSETS if asset.files == files] or [Asset(name, files)]
    found = [asset for asset in ASSETS if name == asset.name or name.lower() in asset.users.names]
    if found or name.lower() in metric_names():
        return found
    if (metric := name.partition(":")[0]) in metric_names():
        raise InputError(f"name {metric} without options, for its default files; any other hub model is hf:MODEL")
    hint = did_you_mean(name, [*(asset.name for asset in ASSETS), *SETS, *metric_names()])
    raise InputError(
        f"there is no asset {first_few([repr(name)])}{hint}; "
        "`viqar-eval assets list` names them, and any hub model is hf:OWNER/MODEL"
    )


def _files_at(address: str) -> AssetFiles | None:
    if address.startswith(sources.HUB_PREFIX):
        return HubRepository.named(address.removeprefix(sources.HUB_PREFIX))
    return sources.tensorflow_hub_model(address) if sources.is_handle(address) else None
