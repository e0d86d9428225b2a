"""A vision-language model from the hub in float32: it writes captions, and the explainer reads its attention."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.chat.hub_model import HubChatModel

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

_CAPTION = "Describe the image in one short sentence."
_CAPTION_TOKENS = 40


class VisionLanguageModel(HubChatModel):
    def __init__(self, name: str = DEFAULT_VLM, device: str = "auto", **options: Any) -> None:
        super().__init__(fetch_model(name.removeprefix(HUB_PREFIX)), device, **options)

    def captions(self, images: Sequence[Image.Image]) -> list[str]:
        completions = self.generate(self.inputs([[_CAPTION]] * len(images), images), _CAPTION_TOKENS)
        return [" ".join(each.text.split()) for each in completions]
