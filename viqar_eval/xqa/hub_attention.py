"""The attention of a pretrained vision-language model, which needs no training.

Such a model parks much of its attention on a few patches, whatever it is asked. The heat map is therefore what the
answer pays each patch beyond the most that the answer to any of four empty questions pays it. With the default model,
that lowered the correlation between the maps of different questions from 0.50 to 0.11 on four images of Visual
Genome, and from 0.90 to 0.25 on two of GQA (benchmarks/attention_shift.py).
"""

import math
import operator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
import transformers
from packaging.version import Version
from PIL import Image

from viqar_eval.data.values import BadValueError
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.pretrained import quietly
from viqar_eval.errors import InputError, MissingError
from viqar_eval.metrics.base import Floats
from viqar_eval.model.vlm import VisionLanguageModel
from viqar_eval.xqa.attention import Asked, Look

BRIEFLY = "{question} Answer briefly."
_LONGEST_ANSWER = 24
_LONGEST_SIDE = 2048
_MOST_TOKENS = 1024
"""Every layer's attention weights are held at once, and grow with the square of this."""
_EMPTY_QUESTIONS = (
    ("Describe the image.", "A picture."),
    ("What is this?", "Something."),
    ("Is this a picture?", "Yes."),
    ("What is the thing like?", "It is a thing."),
)


class HubAttention:
    def __init__(self, name: str, device: str = "auto") -> None:
        if Version(transformers.__version__) < Version("5.24"):  # We use its newer interface to a model's cache.
            raise MissingError(f"the attention of {name} needs a newer library: run `pip install 'transformers>=5.24'`")
        # Only the text model's weights are read, so the image encoder keeps its fused kernel.
        self._vlm = VisionLanguageModel(name, device, attn_implementation={"text_config": "eager"})
        with_fast_linears(self._vlm.model)
        self.name = f"hf:{self._vlm.source.name}"
        self._last: tuple[Image.Image, Viewing, Floats] | None = None

    def look(self, asked: Asked) -> Look:
        viewing, resting = self.view(asked.picture)
        answer = asked.answer or viewing.answer(asked.question)
        excess = (viewing.attention(asked.question, answer) - resting).clip(min=0)
        return Look(answer, excess if excess.any() else np.ones_like(excess))

    def view(self, picture: Image.Image) -> tuple["Viewing", Floats]:
        """The picture, encoded, and where attention rests on it unasked. Both serve all questions about it."""
        if self._last is None or self._last[0] != picture:
            viewing = Viewing.of(self._vlm, picture)
            self._last = picture, viewing, np.max([viewing.attention(*each) for each in _EMPTY_QUESTIONS], axis=0)
        return self._last[1:]


@dataclass(frozen=True)
class Viewing:
    """A conversation up to the end of its picture, from which each question carries on."""

    vlm: VisionLanguageModel
    patches: list[int]
    """The places of the picture's tokens, row by row."""
    cache: Any
    opening: list[int]
    """The conversation's first tokens, with the picture's in place."""
    bare_length: int
    """How many tokens the opening has where a placeholder stands for the picture."""

    @classmethod
    @torch.inference_mode()
    def of(cls, vlm: VisionLanguageModel, picture: Image.Image) -> "Viewing":
        side = min(max(picture.size), _LONGEST_SIDE)
        inputs = vlm.inputs([["?"]], [picture.resize((side, side))])  # Square, so that no processor crops or pads it.
        tokens = inputs["input_ids"]
        patches = (tokens[0] == vlm.model.config.image_token_id).nonzero()[:, 0].tolist()
        if not patches or math.isqrt(len(patches)) ** 2 != len(patches):
            raise InputError(f"{vlm.source.name} gives no heat map: its {len(patches)} image tokens are no square grid")
        start = {
            key: each[:, : patches[-1] + 1] if each.shape == tokens.shape else each for key, each in inputs.items()
        }
        whole, bare = tokens[0].tolist(), _bare_tokens(vlm, ["?"])
        ending = sum(takewhile(bool, map(operator.eq, whole[::-1], bare[::-1])))  # The tokens that both end in.
        with quietly():
            cache = vlm.model.base_model(**start, use_cache=True).cache
        return cls(vlm, patches, cache, whole[:-ending], len(bare) - ending)

    @torch.inference_mode()
    def answer(self, question: str) -> str:
        tokens = self._tokens(question)
        with quietly():
            written = self.vlm.model.generate(
                input_ids=tokens,
                attention_mask=torch.ones_like(tokens),
                cache=self._rewound(),
                max_new_tokens=_LONGEST_ANSWER,
                do_sample=False,
            )[0, tokens.shape[1] :]
        return " ".join(self.vlm.processor.decode(written, skip_special_tokens=True).split())

    @torch.inference_mode()
    def attention(self, question: str, answer: str) -> Floats:
        """Each patch's share of raw attention from the prompt's last token and the answer's, in the later layers."""
        first = self._tokens(question).shape[1] - 1
        stop = first + 1 + len(self.vlm.processor.tokenizer.tokenize(f" {answer}"))
        known = self.patches[-1] + 1
        with quietly():
            layers = self.vlm.model.base_model(
                input_ids=self._tokens(question, answer)[:, known:stop], cache=self._rewound(), output_attentions=True
            ).attentions
        weights = torch.cat(layers[len(layers) // 2 :])[:, :, first - known :, self.patches].mean(dim=(0, 1, 2))
        shares: Floats = (weights / weights.sum()).cpu().double().numpy()
        return shares.reshape(math.isqrt(len(shares)), -1)

    def _tokens(self, question: str, *answer: str) -> torch.Tensor:
        """What the processor would give, without its preparing the pixels again, which costs more than the model."""
        bare = _bare_tokens(self.vlm, [BRIEFLY.format(question=question), *answer])
        if len(bare) > _MOST_TOKENS:
            raise BadValueError(f"the question and the answer make {len(bare):,} tokens; the limit is {_MOST_TOKENS:,}")
        return torch.tensor([self.opening + bare[self.bare_length :]], device=self.vlm.device)

    def _rewound(self) -> Any:
        if later := self.cache.get_seq_length() - self.patches[-1] - 1:
            self.cache.crop(-later)
        return self.cache


def _bare_tokens(vlm: VisionLanguageModel, turns: list[str]) -> list[int]:
    tokens: list[int] = vlm.processor.tokenizer.encode(vlm.conversation(turns), add_special_tokens=False)
    return tokens
