"""A chat model that transformers runs in this process."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
import transformers
from PIL import Image

from viqar_eval.assets.hub import HubModel
from viqar_eval.chat.prompts import CUT, RIVALS, Arrivals, ChatPrompt, Completion, as_messages, digit_rivals, failure
from viqar_eval.encoders.device import has_bf16, in_batches, inference, pick_device
from viqar_eval.encoders.loading import loaded_once
from viqar_eval.encoders.pretrained import load_config, load_model, load_processor, load_tokeniser, quietly
from viqar_eval.errors import InputError

_ON_CPU, _ON_GPU = 8, 32
"""How many prompts make a batch."""


class HubChatModel:
    """Any model with a chat template that transformers loads as a causal or an image-text-to-text model.

    Decoding is greedy. An image is not split into tiles where the processor leaves the choice.
    `options` go to `from_pretrained`; attention weights need `attn_implementation="eager"`.
    """

    def __init__(self, source: HubModel, device: str = "auto", **options: Any) -> None:
        self.source, self.device = source, pick_device(device)
        self.sees = type(load_config(source)) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        self.processor = load_processor(source, do_image_splitting=False) if self.sees else load_tokeniser(source)
        if not self.processor.chat_template:
            raise InputError(f"{source.name} has no chat template: pick an instruction-tuned model")
        self._tokeniser = self.processor.tokenizer if self.sees else self.processor
        self._tokeniser.padding_side = "left"
        self._tokeniser.pad_token = self._tokeniser.pad_token or self._tokeniser.eos_token
        self._control_tokens = [each.content for each in self._tokeniser.added_tokens_decoder.values() if each.special]
        kind = transformers.AutoModelForImageTextToText if self.sees else transformers.AutoModelForCausalLM
        self.model = load_model(source, kind, self.device, **options)

    def conversation(self, turns: Sequence[str], has_image: bool = True) -> str:
        """In the model's own template. The user speaks first, with any image, and then every other turn."""
        texts = map(self._plain, turns)
        messages = as_messages([{"type": "text", "text": text}] if self.sees else text for text in texts)
        if has_image:
            messages[0]["content"].insert(0, {"type": "image"})
        with quietly():
            spelt: str = self.processor.apply_chat_template(
                messages, add_generation_prompt=len(turns) % 2 == 1, tokenize=False
            )
        return spelt

    def inputs(self, conversations: Sequence[Sequence[str]], images: Sequence[Image.Image] = ()) -> Any:
        """For a batch in which every conversation has an image, or none has."""
        if images and not self.sees:
            raise InputError(f"{self.source.name} cannot see images: pick a vision-language model")
        texts = [self.conversation(turns, bool(images)) for turns in conversations]
        options = {"images": [[image] for image in images]} if images else {"return_token_type_ids": False}
        # A tokeniser's template writes the start token itself; some processors' templates do not.
        lacks_start = self.sees and not texts[0].startswith(self._tokeniser.bos_token or "")
        with quietly():
            found = self.processor(
                text=texts, **options, add_special_tokens=lacks_start, padding=True, return_tensors="pt"
            )
        return found.to(self.device)

    def complete(self, prompts: Mapping[str, ChatPrompt], max_tokens: int) -> Arrivals:
        """Prompts of like length share a batch."""
        limit = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        lengths = {
            key: len(self._tokeniser.encode(" ".join(each.turns), verbose=False)) for key, each in prompts.items()
        }
        too_long = {key for key, length in lengths.items() if limit and length >= limit}
        yield [(key, failure(f"the prompt is longer than the model's {limit:,} tokens")) for key in too_long]

        def work(keys: Sequence[str]) -> list[tuple[str, Completion]]:
            return list(zip(keys, self._generate([prompts[key] for key in keys], max_tokens), strict=True))

        order = sorted((bool(prompts[key].image), lengths[key], key) for key in prompts.keys() - too_long)
        for _, alike in groupby(order, lambda each: each[0]):
            yield from in_batches(work, [key for *_, key in alike], _ON_CPU if self.device.type == "cpu" else _ON_GPU)

    def generate(self, inputs: Any, max_tokens: int) -> list[Completion]:
        likeliest = []

        def watch(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            likeliest.append(scores.log_softmax(dim=-1).topk(RIVALS))
            return scores

        with quietly(), inference(self.device):
            output = self.model.generate(
                **inputs,
                max_new_tokens=max_tokens,
                do_sample=False,
                num_beams=1,
                pad_token_id=self._tokeniser.pad_token_id,
                logits_processor=transformers.LogitsProcessorList([watch]),
            )
        end = self.model.generation_config.eos_token_id
        ends = [end] if isinstance(end, int) else end or []
        values, rivals = (torch.stack(each, dim=1).tolist() for each in zip(*likeliest, strict=True))
        completions = []
        for row, tokens in enumerate(output[:, inputs["input_ids"].shape[1] :].tolist()):
            length = next((place for place, token in enumerate(tokens) if token in ends), len(tokens))
            digits = []
            for token, others, logprobs in zip(tokens[:length], rivals[row], values[row], strict=False):
                spelt = zip((self._decode([other]) for other in others), logprobs, strict=True)
                digits += digit_rivals(self._decode([token]), spelt)
            read, problem = int(inputs["attention_mask"][row].sum()), CUT if length == max_tokens else None
            completions.append(Completion(self._decode(tokens[:length]).strip(), problem, digits, read, length))
        return completions

    def _generate(self, prompts: Sequence[ChatPrompt], max_tokens: int) -> list[Completion]:
        images = [prompt.image.load() for prompt in prompts if prompt.image]
        return self.generate(self.inputs([prompt.turns for prompt in prompts], images), max_tokens)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokeniser.decode(tokens, skip_special_tokens=True))

    def _plain(self, text: str) -> str:
        """A control token such as `<image>` in a user's text would be obeyed."""
        for token in self._control_tokens:
            text = text.replace(token, " ")
        return text


@loaded_once
def load_chat_model(source: HubModel, device: str) -> HubChatModel:
    """In the dtype of its files, except on a CPU without 16-bit arithmetic, where float32 is many times faster."""
    chosen = pick_device(device)
    is_slow = chosen.type == "cpu" and not has_bf16(chosen)
    return HubChatModel(source, device, dtype=torch.float32 if is_slow else "auto")
