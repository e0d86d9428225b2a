"""An instruction-tuned T5, such as Flan-T5, asked questions to which the reply is yes or no.

Nothing is generated: the first step of the decoder gives the logit of each reply. With one position, that step is
far cheaper than the general one.
"""

from typing import Any

import torch
import transformers
from torch import Tensor, nn

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.pretrained import load_config, load_model, load_tokeniser, loaded_once
from viqar_eval.encoders.subwords import load_subwords
from viqar_eval.encoders.transformer import Classifier
from viqar_eval.errors import InputError

_REPLIES = ["yes", "no"]


class _FirstStep(nn.Module):
    """One block of the decoder, at its first position."""

    def __init__(self, block: Any, heads: int) -> None:
        super().__init__()
        own, cross, self.feed_forward = block.layer
        # A lone position attends only to itself, so needs neither query nor key.
        self.attend_to_self = nn.Sequential(own.layer_norm, own.SelfAttention.v, own.SelfAttention.o)
        self.query = nn.Sequential(cross.layer_norm, cross.EncDecAttention.q)
        self.keys: Tensor = cross.EncDecAttention.k.weight.unflatten(0, (heads, -1))
        self.values: Tensor = cross.EncDecAttention.v.weight.unflatten(0, (heads, -1))
        self.output = cross.EncDecAttention.o

    def forward(self, state: Tensor, prompt: Tensor, padding: Tensor) -> Tensor:
        state = state + self.attend_to_self(state)
        # Projecting the one query, rather than every token of the prompt, saves a seventh of the model's work.
        query = self.query(state).unflatten(1, (len(self.keys), -1))
        sought = torch.einsum("bhk,hkd->bhd", query, self.keys)
        attention = (sought @ prompt.mT).masked_fill(padding, -torch.inf).softmax(dim=-1)
        found = torch.einsum("bhd,hkd->bhk", attention @ prompt, self.values)
        following: Tensor = self.feed_forward(state + self.output(found.flatten(1)))
        return following


class _Judge(nn.Module):
    def __init__(self, model: Any, reply_ids: list[int]) -> None:
        super().__init__()
        self.config, self.encoder, self.norm = model.config, model.encoder, model.decoder.final_layer_norm
        self.config.id2label = dict(enumerate(_REPLIES))
        self.steps = nn.ModuleList(_FirstStep(block, self.config.num_heads) for block in model.decoder.block)
        self.start: Tensor = model.decoder.embed_tokens.weight[self.config.decoder_start_token_id]
        # transformers 4 has no such setting, and scales when the embeddings are tied.
        is_scaled = getattr(self.config, "scale_decoder_outputs", self.config.tie_word_embeddings)
        scale = self.config.d_model**-0.5 if is_scaled else 1
        self.replies: Tensor = model.lm_head.weight[reply_ids] * scale

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        prompt = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        state, padding = self.start.expand(len(prompt), -1), attention_mask[:, None] == 0
        for step in self.steps:
            state = step(state, prompt, padding)
        return (self.norm(state) @ self.replies.T,)


@loaded_once
def load_judge(source: HubModel, device: str = "auto", precision: str = "fp32") -> Classifier:
    """A classifier of prompts, whose labels are yes and no."""
    if (kind := load_config(source).model_type) != "t5":
        raise InputError(f"the judge must be a T5 model, such as google/flan-t5-base; {source.name} is of type {kind}")
    chosen = pick_device(device)
    model = load_model(source, transformers.AutoModelForSeq2SeqLM, chosen, unused=())
    replies = load_tokeniser(source)(_REPLIES, add_special_tokens=False).input_ids
    return Classifier(_Judge(model, [ids[0] for ids in replies]), load_subwords(source), chosen, precision)
