"""A vision-language model from the hub in float32: it writes captions, and the explainer reads its attention."""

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

    def caption(self, image: Image.Image) -> str:
        (completion,) = self.generate(self.inputs([[_CAPTION]], [image]), _CAPTION_TOKENS)
        return " ".join(completion.text.split())
