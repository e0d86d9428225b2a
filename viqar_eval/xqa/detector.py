"""A scene graph for an image that has none: a detector's objects, and relations guessed from their boxes."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import torch
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from viqar_eval.assets.hub import HubModel, fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.data.values import BadValueError
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.pretrained import load_config, load_model, load_processor, quietly
from viqar_eval.xqa.graph import Box, Relation, SceneGraph, SceneObject
from viqar_eval.xqa.graph_formats import tidy

CONFIDENCE = 0.7

_THINNEST = 500
"""An aspect ratio. Much beyond it, the processor reduces the shorter side to nothing."""

_SAME_OBJECT = 0.7
"""The intersection over union from which two detections are taken for one object."""


class Detector:
    """Any model that transformers loads with `AutoModelForObjectDetection`."""

    def __init__(self, name: str, device: str = "auto") -> None:
        self.device = pick_device(device)
        self.source = fetch_model(name.removeprefix(HUB_PREFIX))
        self.processor = load_processor(self.source, AutoImageProcessor)
        kind = transformers.AutoModelForObjectDetection
        model = load_model(self.source, kind, self.device, **_without_timm(self.source))
        self.model = model.to(memory_format=torch.channels_last)  # Else each convolution reorders its input.
        self._last: tuple[Image.Image, SceneGraph] | None = None

    def graph(self, image: Image.Image) -> SceneGraph:
        if max(image.size) > _THINNEST * min(image.size):
            raise BadValueError("an image of {}×{} is too thin for the detector".format(*image.size))
        if self._last is None or self._last[0] != image:
            things = self._detect(image)
            self._last = image, SceneGraph((), tuple(things), tuple(relate(things)), image.size)
        return self._last[1]

    @torch.inference_mode()
    def _detect(self, image: Image.Image) -> list[SceneObject]:
        with quietly():
            outputs = self.model(**self.processor(images=image, return_tensors="pt").to(self.device))
            (found,) = self.processor.post_process_object_detection(outputs, CONFIDENCE, [image.size[::-1]])
        things: list[SceneObject] = []
        for index in found["scores"].argsort(descending=True).tolist():
            box = Box.between(*found["boxes"][index].round().tolist()) & Box(0, 0, *image.size)
            name = self.model.config.id2label[int(found["labels"][index])]
            if box.area and name != "N/A" and not any(_coincide(box, thing.box) for thing in things):
                things.append(SceneObject(str(index), tidy(name), box))
        return things


def _coincide(first: Box, second: Box) -> bool:
    shared = (first & second).area
    return shared >= _SAME_OBJECT * (first.area + second.area - shared)


def _without_timm(source: HubModel) -> dict[str, Any]:
    """DETR asks for timm's ResNet-50, and timm needs torchvision. transformers' own is that network, renamed."""
    config = load_config(source)
    backbone = getattr(config, "backbone_config", None)
    if getattr(backbone, "backbone", None) != "resnet50" or getattr(config, "dilation", False):
        return {}
    config.backbone_config = transformers.ResNetConfig(out_indices=config.backbone_config.out_indices)
    renamed = {r"\.model\.conv1\.": ".model.embedder.embedder.convolution."}
    renamed[r"\.model\.bn1\."] = ".model.embedder.embedder.normalization."
    parts = {r"downsample\.0": "shortcut.convolution", r"downsample\.1": "shortcut.normalization"}
    for layer in range(3):
        parts |= {f"conv{layer + 1}": f"layer.{layer}.convolution", f"bn{layer + 1}": f"layer.{layer}.normalization"}
    for stage in range(4):
        for theirs, ours in parts.items():
            renamed[rf"\.model\.layer{stage + 1}\.(\d+)\.{theirs}\."] = (
                rf".model.encoder.stages.{stage}.layers.\1.{ours}."
            )
    return {"config": config, "key_mapping": renamed}


_MOSTLY = 0.7
_ALIGNED = 0.5
_NEAR = 0.5
"""The widest gap between related boxes, in sides of the smaller."""
_SAME_BASE = 0.1
"""Boxes whose lower edges are this close, in heights of the larger, stand on the same ground."""


def relate(things: Sequence[SceneObject]) -> list[Relation]:
    """At most one relation for each pair. The smaller object is the subject, as in "cup on table"."""
    pairs = combinations(sorted(things, key=lambda thing: thing.box.area), 2)
    relations = [Relation(small, name, large) for small, large in pairs if (name := predicate(small.box, large.box))]
    # A table on a table is one table, found twice.
    return [each for each in relations if each.predicate == "next to" or each.subject.text != each.object.text]


def predicate(small: Box, large: Box) -> str | None:
    """
    >>> table = Box(0, 50, 100, 50)
    >>> [predicate(Box(x, y, 10, 10), table) for x, y in [(40, 42), (40, 36), (40, 92), (103, 80), (300, 80)]]
    ['on', 'above', 'in front of', 'next to', None]
    """
    # A negative overlap is a gap.
    across = (min(small.right, large.right) - max(small.x, large.x)) / small.width
    down = (min(small.bottom, large.bottom) - max(small.y, large.y)) / small.height
    if across >= _MOSTLY and down >= 0:
        if small.bottom < large.bottom - _SAME_BASE * large.height:
            return "on"
        return "in front of" if down >= _ALIGNED else "below"
    if across >= _ALIGNED and -_NEAR <= down < 0:
        return "above" if small.y < large.y else "below"
    return "next to" if down >= _ALIGNED and across >= -_NEAR else None
