"""A vision-language model from the hub: it answers, gives its reason, and writes captions."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from PIL import Image

from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.pretrained import load_model, load_processor, quietly

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

_ANSWER = "{question} Answer briefly."
_REASON = "Why do you think so? Explain in a full sentence what you see in the image that shows it."
_CAPTION = "Describe the image in one short sentence."
PROMPTS = _ANSWER, _REASON


class VisionLanguageModel:
    """Any chat model that transformers loads with `AutoModelForImageTextToText`. Decoding is greedy.

    An image is shown whole, at the model's own resolution, and is never split into tiles.
    `options` go to `from_pretrained`; attention weights need `attn_implementation="eager"`.
    """

    def __init__(self, name: str = DEFAULT_VLM, device: str = "auto", **options: Any) -> None:
        self.device = pick_device(device)
        self.source = fetch_model(name.removeprefix(HUB_PREFIX))
        self.processor = load_processor(self.source, do_image_splitting=False)
        self.model = load_model(self.source, transformers.AutoModelForImageTextToText, self.device, **options)

    def conversation(self, turns: Sequence[str]) -> str:
        """In the model's own template. The user speaks first, with the image, and then every other turn."""
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": [{"type": "text", "text": self._plain(text)}]}
            for index, text in enumerate(turns)
        ]
        messages[0]["content"] = [{"type": "image"}, *messages[0]["content"]]
        with quietly():
            text: str = self.processor.apply_chat_template(messages, add_generation_prompt=len(turns) % 2 == 1)
        return text

    def prompt(self, image: Image.Image, turns: Sequence[str]) -> Any:
        """The model's inputs for a conversation about the image."""
        with quietly():
            return self.processor(text=self.conversation(turns), images=[image], return_tensors="pt").to(self.device)

    def reply(self, image: Image.Image, text: str, max_tokens: int = 40) -> str:
        return self._generate(self.prompt(image, [text]), max_tokens)[0]

    def caption(self, image: Image.Image) -> str:
        return self.reply(image, _CAPTION)

    def answer_and_reason(self, image: Image.Image, question: str, max_tokens: int = 40) -> tuple[str, str]:
        """Two turns of one conversation. The second continues from the first, so the image is encoded once."""
        asked = _ANSWER.format(question=question)
        first = self.prompt(image, [asked])
        answer, cache = self._generate(first, max_tokens)
        second = self.prompt(image, [asked, answer, _REASON])
        # The prompt's last token may merge with the answer's first, so it is read again.
        cache.crop(first["input_ids"].shape[1] - 1 - cache.get_seq_length())
        text_only = {key: second[key] for key in ("input_ids", "attention_mask")}
        return answer, self._generate(text_only | {"past_key_values": cache}, max_tokens)[0]

    @torch.inference_mode()
    def _generate(self, inputs: Any, max_tokens: int) -> tuple[str, Any]:
        with quietly():
            output = self.model.generate(
                **inputs, max_new_tokens=max_tokens, do_sample=False, return_dict_in_generate=True
            )
            cache = output.past_key_values
        written = output.sequences[0, inputs["input_ids"].shape[1] :]
        return " ".join(self.processor.decode(written, skip_special_tokens=True).split()), cache

    def _plain(self, text: str) -> str:
        """A control token such as `<image>` in a user's text would be obeyed."""
        for token in self.processor.tokenizer.all_special_tokens:
            text = text.replace(token, " ")
        return text
