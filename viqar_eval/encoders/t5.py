"""An instruction-tuned T5, such as Flan-T5, asked questions to which the reply is yes or no.

Nothing is generated: the first step of the decoder gives the logit of each reply. With one position, that step is
far cheaper than the general one. The encoder before it runs on packed tokens.
"""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.device import pick_device, pick_dtype
from viqar_eval.encoders.linear import with_fast_linears
from viqar_eval.encoders.loading import loaded_once
from viqar_eval.encoders.network import Network, Packing
from viqar_eval.encoders.pretrained import load_config, load_model, load_tokeniser
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.transformer import Classifier, load_subwords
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


class _YesOrNo(nn.Module):
    def __init__(self, model: Any, reply_ids: list[int]) -> None:
        super().__init__()
        config = model.config
        self.heads, self.encoder, self.norm = config.num_heads, model.encoder, model.decoder.final_layer_norm
        self.steps = nn.ModuleList(_FirstStep(block, self.heads) for block in model.decoder.block)
        self.start: Tensor = model.decoder.embed_tokens.weight[config.decoder_start_token_id]
        scale = config.d_model**-0.5 if config.scale_decoder_outputs else 1
        self.replies: Tensor = model.lm_head.weight[reply_ids] * scale
        if config.dense_act_fn == "gelu_new":  # The same function, which transformers spells in eight passes.
            for block in model.encoder.block:
                block.layer[-1].DenseReluDense.act = nn.GELU("tanh")

    def forward(self, batch: Sequence[Subwords]) -> list[Tensor]:
        lengths = [len(tokens.ids) for tokens in batch]
        prompt = pad_sequence(list(self._read(Packing.of(batch)).split(lengths)), batch_first=True)
        padding = (torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None, None]).to(prompt.device)
        state = self.start.expand(len(batch), -1)
        for step in self.steps:
            state = step(state, prompt, padding)
        return [self.norm(state) @ self.replies.T]

    def _read(self, packing: Packing) -> Tensor:
        tokens = self.encoder.embed_tokens(packing.pack(self.start.device))
        bias = self.encoder.block[0].layer[0].SelfAttention.compute_bias(packing.longest, packing.longest)
        for own, feed_forward in (block.layer for block in self.encoder.block):
            attention, normed = own.SelfAttention, own.layer_norm(tokens)
            projected = attention.q(normed), attention.k(normed), attention.v(normed)
            tokens = feed_forward(tokens.add_(attention.o(packing.attend(projected, self.heads, bias, scale=1))))
        prompt: Tensor = self.encoder.final_layer_norm(tokens)
        return prompt


@loaded_once
def load_judge(source: HubModel, device: str = "auto", precision: str = "fp32") -> Classifier:
    """A classifier of prompts, whose labels are yes and no."""
    if (kind := load_config(source).model_type) != "t5":
        raise InputError(f"the judge must be a T5 model, such as google/flan-t5-base; {source.name} is of type {kind}")
    chosen = pick_device(device)
    model = load_model(source, transformers.AutoModelForSeq2SeqLM, chosen, unused=())
    replies = load_tokeniser(source)(_REPLIES, add_special_tokens=False).input_ids
    judge = with_fast_linears(_YesOrNo(model, [ids[0] for ids in replies]), pick_dtype(precision, chosen))
    network = Network(judge, chosen, mixes_lengths=True)
    return Classifier(load_subwords(source, split_special_tokens=True), network, _REPLIES)
