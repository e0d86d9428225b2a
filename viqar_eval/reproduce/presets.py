"""The recipes that `reproduce` follows."""

from dataclasses import dataclass, field
from typing import Any

from viqar_eval.metrics.base import Protocol

FULL_MODEL = "q+i+c"
SHUFFLED, MOST_FREQUENT = "shuffled", "most-frequent"

_SEVEN = ("q+i+c", "refine-2", "q+i", "q+c", "refine-0", "baseline", "vqa-baseline")
"""The slow ones first, so that processes working side by side finish together."""


@dataclass(frozen=True)
class Preset:
    variants: tuple[str, ...]
    """The first reads every input that the data has."""
    controls: tuple[str, ...]
    metrics: str | None
    """None leaves them to the dataset."""
    needs: tuple[str, ...]
    allows: tuple[str, ...]
    """The options that name its data: those that it must have, and those that it may."""
    held_out: float
    """The share of the training images that picks each model's best epoch, so that the test questions do not."""
    lacks: tuple[str, ...] = ()
    """The inputs that its data does not have."""
    protocol: Protocol = "coco"
    extraction: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    side_by_side: bool = False
    """The models are too small to keep several cores busy, so on a CPU each trains on a core of its own."""


PRESETS = {
    "demo": Preset(
        _SEVEN,
        controls=(SHUFFLED,),
        metrics="lexical,use-distilled,sbert",
        needs=(),
        allows=(),
        held_out=0.03,
        extraction={"regions": "boxes", "stage": 2, "image_size": 128},
        settings={
            "hidden": 64,
            "attention": 64,
            "embedding": 32,
            "components": 32,
            "box_geometry": True,
            "dropout": 0,
            "bare_words": True,
            "epochs": 4,
            "learning_rate": 0.015,
            "decay": 0.6,
        },
        side_by_side=True,
    ),
    "small": Preset(
        ("q+i",),
        controls=(MOST_FREQUENT,),
        metrics="lexical,sbert",
        needs=("items",),
        allows=("images", "bottom_up", "dataset"),
        held_out=0.05,
        lacks=("caption",),
        settings={
            "hidden": 128,
            "attention": 64,
            "embedding": 64,
            "components": 64,
            "min_count": 2,
            "dropout": 0.3,
            "epochs": 15,
            "batch_size": 32,
            "learning_rate": 0.004,
            "decay": 0.95,
        },
    ),
    "e-snli-ve": Preset(
        ("q+c", "q"),
        controls=(MOST_FREQUENT,),
        metrics=None,
        needs=("items", "captions"),
        allows=("images", "dataset"),
        held_out=0.1,
        lacks=("image",),
        extraction={"regions": "none", "text_encoder": "sentence-transformers/all-MiniLM-L6-v2"},
        settings={
            "hidden": 128,
            "embedding": 64,
            "min_count": 10,
            "dropout": 0.1,
            "bare_words": True,
            "loss_weights": (1, 0.2, 1, 0.2),  # Or the rationale's many words drown the answer's one.
            "epochs": 4,
            "learning_rate": 0.004,
            "decay": 0.6,
        },
        side_by_side=True,
    ),
    "paper": Preset(
        _SEVEN,
        controls=(),
        metrics="paper",
        needs=("vcr",),
        allows=("images", "bottom_up", "captions", "dataset"),
        held_out=0.01,
        protocol="nlg-eval",
        extraction={"regions": "boxes"},
        settings={"bare_words": True},
    ),
}
