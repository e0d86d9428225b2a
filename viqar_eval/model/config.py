"""One config describes every model and how it is trained. The defaults are the paper's."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, TypeVar

import msgspec
from msgspec import Meta

from viqar_eval.errors import InputError, did_you_mean

Size = Annotated[int, Meta(ge=1, le=16_384)]
Share = Annotated[float, Meta(ge=0, le=1)]
Wiring = Literal["chained", "parallel", "separate", "classifier"]
Settings = TypeVar("Settings", bound=msgspec.Struct)


class Config(msgspec.Struct, frozen=True):
    wiring: Wiring = "chained"
    """Each decoder hands its state to the next; or two share an encoder; or two share nothing; or there are none."""
    refinements: Annotated[int, Meta(ge=0, le=8)] = 1
    explains: bool = False
    """The classifier also writes a rationale, as VQA-E's model does in the paper's section S3."""
    image: bool = True
    caption: bool = True
    box_geometry: bool = False
    """Append each region's box to its features."""
    components: Size | None = None
    """Reduce each input to this many whitened principal components, which a small model learns from much faster."""

    hidden: Size = 1024
    attention: Size = 512
    embedding: Size = 512
    dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.5

    min_count: Size = 3
    """Rarer words are left out of the vocabulary."""
    bare_words: bool = False
    """Learn from lower-case words without punctuation, as the paper's examples are written."""
    answers: Size = 3000
    """How many of the commonest answers the classifier chooses among."""
    word_vectors: str | None = None
    """GloVe or word2vec vectors that the classifier's embeddings start from."""

    epochs: Size = 20
    batch_size: Size = 64
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 4e-4
    decay: Annotated[float, Meta(gt=0, le=1)] = 0.9
    """Multiplies the learning rate after each epoch."""
    clip: Annotated[float, Meta(gt=0)] = 10.0
    """The greatest norm of the gradient."""
    seed: Annotated[int, Meta(ge=0, le=2**32)] = 0
    val_metric: str = "cider"
    """Its mean over answer and rationale picks the best epoch."""
    loss_weights: tuple[Share, Share, Share, Share] = (1, 1, 1, 1)
    """Of equation 9's terms: answer, rationale, refined answer and refined rationale."""

    # Beyond the paper: what a later decoder follows in training, where the default is the reference sentence.
    own_drafts: Share = 0
    """The share of questions for which it follows what the earlier decoders themselves write."""
    warm_epochs: Annotated[int, Meta(ge=0)] = 0
    """So many first epochs use no own drafts, which would still be nonsense."""
    draft_noise: Share = 0
    """The share of the followed words that are swapped for those of another question."""
    stop_gradient: bool = False
    """Its loss does not train the decoder that it follows."""

    def __post_init__(self) -> None:
        if self.explains and (self.wiring != "classifier" or self.refinements > 1):
            raise InputError("explains is for the classifier, which may then have one refinement module")
        terms = 1 + self.explains + self.refinements if self.wiring == "classifier" else 2 + 2 * self.refinements
        if not any(self.loss_weights[:terms]):
            raise InputError("loss_weights gives no term of this model any weight")
        if self.wiring != "chained" and self.refinements and not self.explains:
            raise InputError(f"{self.wiring} wiring has no refinement modules")
        if self.wiring == "classifier" and (self.caption or not self.image):
            raise InputError("the classifier reads the image and no caption")
        if self.word_vectors and self.wiring != "classifier":
            raise InputError("word_vectors is for the xqa-vqa variant; the others read the question through BERT")

    @property
    def idle_settings(self) -> dict[str, str]:
        """Those that can have no effect on this model, and why."""
        if self.wiring != "chained" and not self.refinements:
            names = "own_drafts", "warm_epochs", "draft_noise", "stop_gradient"
            return dict.fromkeys(names, "no decoder hands its state on")
        return {} if self.own_drafts else {"warm_epochs": "own_drafts is 0"}


class ConfigChanges(TypedDict, total=False):
    """The fields of `Config` as keyword arguments, so that an editor can offer them."""

    wiring: Wiring
    refinements: int
    explains: bool
    image: bool
    caption: bool
    box_geometry: bool
    components: int | None
    hidden: int
    attention: int
    embedding: int
    dropout: float
    min_count: int
    bare_words: bool
    answers: int
    word_vectors: str | None
    epochs: int
    batch_size: int
    learning_rate: float
    decay: float
    clip: float
    seed: int
    val_metric: str
    loss_weights: tuple[float, float, float, float]
    own_drafts: float
    warm_epochs: int
    draft_noise: float
    stop_gradient: bool


class Extraction(msgspec.Struct, frozen=True):
    """How features are made. A checkpoint keeps it, to treat a new image as its training images were."""

    regions: Literal["grid", "boxes", "bottom-up", "none"] = "grid"
    backbone: str = "microsoft/resnet-50"
    stage: Annotated[int, Meta(ge=1)] = 4
    image_size: Annotated[int, Meta(ge=32, le=1024)] = 224
    text_encoder: str = "google-bert/bert-base-uncased"
    captioner: str | None = None


class Widths(NamedTuple):
    region: int  # D
    text: int  # B


IMAGE_SETTINGS = ("regions", "backbone", "stage", "image_size")

_CLASSIFIER = {
    "wiring": "classifier",
    "refinements": 0,
    "caption": False,
    "embedding": 300,
    "val_metric": "exact-match",
}
VARIANTS: dict[str, dict[str, Any]] = {
    "q+i+c": {},
    "q+i": {"caption": False},
    "q+c": {"image": False},
    "q": {"image": False, "caption": False},
    "refine-0": {"refinements": 0},
    "refine-2": {"refinements": 2},
    "baseline": {"wiring": "separate", "refinements": 0},
    "vqa-baseline": {"wiring": "parallel", "refinements": 0},
    "xqa-vqa": _CLASSIFIER,
    "vqa-e": _CLASSIFIER | {"explains": True},
    "vqa-e-refined": _CLASSIFIER | {"explains": True, "refinements": 1},
}


def configure(variant: str = "q+i+c", shared: Mapping[str, Any] | None = None, /, **changes: Any) -> Config:
    """Of the settings that are `shared` with other variants, it takes those that can have an effect on it.

    >>> configure("q+i", hidden="256").hidden, configure("baseline", {"own_drafts": 1}).own_drafts
    (256, 0)
    """
    if variant.lower() not in VARIANTS:
        raise InputError(f"there is no variant {variant!r}; there are: {', '.join(VARIANTS)}")
    values = {**VARIANTS[variant.lower()], **(shared or {}), **changes}
    idle = parse(Config, values).idle_settings
    if refused := [name for name in changes if name in idle]:
        raise InputError(f"{refused[0]} would have no effect on {variant}: {idle[refused[0]]}")
    return parse(Config, {name: value for name, value in values.items() if name not in idle})


def parse(kind: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Settings from values that may be text, as on the command line."""
    for name in values:
        if name not in kind.__struct_fields__:
            raise InputError(f"there is no setting {name!r}{did_you_mean(name, kind.__struct_fields__)}")
    try:
        return msgspec.convert({name: _as_json(name, each) for name, each in values.items()}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}".replace("`$.", "`")) from error


def _as_json(name: str, value: Any) -> Any:
    """msgspec reads numbers as JSON spells them, which rules out ".5"."""
    if not isinstance(value, str):
        return value
    if name == "loss_weights":
        return [_as_json("", each.strip()) for each in value.split(",")]
    return re.sub(r"^(?=\.\d+$)", "0", value)


def differences(old: msgspec.Struct, new: msgspec.Struct, ignoring: tuple[str, ...] = ()) -> str:
    """
    >>> differences(Config(), Config(hidden=64))
    'hidden=1024, not 64'
    """
    pairs = ((name, getattr(old, name), getattr(new, name)) for name in old.__struct_fields__ if name not in ignoring)
    return "; ".join(f"{name}={was}, not {now}" for name, was, now in pairs if was != now)
