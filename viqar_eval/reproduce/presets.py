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
    controls: tuple[str, ...]
    metrics: str
    held_out: float
    """The share of the training images that picks each model's best epoch, so that the test questions do not."""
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
            "epochs": 6,
            "learning_rate": 0.015,
            "decay": 0.8,
        },
        side_by_side=True,
    ),
    "small": Preset(
        ("q+i",),
        controls=(MOST_FREQUENT,),
        metrics="lexical,sbert",
        held_out=0.05,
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
    "paper": Preset(
        _SEVEN,
        controls=(),
        metrics="paper",
        held_out=0.01,
        protocol="nlg-eval",
        extraction={"regions": "boxes"},
        settings={"bare_words": True},
    ),
}
