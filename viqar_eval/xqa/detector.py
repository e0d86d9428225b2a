"""A scene graph for a picture that has none, from an object detector of the hub."""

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
from viqar_eval.xqa.geometry import relate
from viqar_eval.xqa.graph import Box, SceneGraph, Thing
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

    def graph(self, picture: Image.Image) -> SceneGraph:
        if max(picture.size) > _THINNEST * min(picture.size):
            raise BadValueError("a picture of {}×{} is too thin for the detector".format(*picture.size))
        if self._last is None or self._last[0] != picture:
            things = self._detect(picture)
            self._last = picture, SceneGraph((), tuple(things), tuple(relate(things)), picture.size)
        return self._last[1]

    @torch.inference_mode()
    def _detect(self, picture: Image.Image) -> list[Thing]:
        with quietly():
            outputs = self.model(**self.processor(images=picture, return_tensors="pt").to(self.device))
            (found,) = self.processor.post_process_object_detection(outputs, CONFIDENCE, [picture.size[::-1]])
        things: list[Thing] = []
        for index in found["scores"].argsort(descending=True).tolist():
            box = Box.between(*found["boxes"][index].round().tolist()) & Box(0, 0, *picture.size)
            name = self.model.config.id2label[int(found["labels"][index])]
            if box.area and name != "N/A" and not any(_coincide(box, thing.box) for thing in things):
                things.append(Thing(str(index), tidy(name), box))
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
