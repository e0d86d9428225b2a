"""How well phrases follow a prompt, by any causal language model.

The prompt is encoded once. The phrases then go through together as one prefix tree, in which a token attends to the
prompt and to its own ancestors only. So there is no padding, and words that phrases start with are encoded once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from viqar_eval.assets.hub import fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.data.values import BadValueError
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.linear import FastLinear, with_fast_linears
from viqar_eval.encoders.pretrained import load_model, load_tokeniser, quietly
from viqar_eval.errors import InputError
from viqar_eval.metrics.base import Floats

Tokens = tuple[int, ...]

_TOKENS_AT_ONCE = 256
"""Prompt and tree together. GPT-Neo's local attention, which counts places in the input, sees no further."""

_SMALLEST_TREE = 64


@dataclass
class _Tree:
    nodes: dict[Tokens, int] = field(default_factory=dict)
    """The place in the input of each distinct start of a phrase."""
    phrases: list[Tokens] = field(default_factory=list)

    def add(self, phrase: Tokens) -> None:
        self.phrases.append(phrase)
        for length in range(len(phrase)):  # The last token is predicted, and never read.
            self.nodes.setdefault(phrase[:length], len(self.nodes))

    def ancestry(self) -> Tensor:
        """For each node, which nodes it may attend to."""
        visible = np.eye(len(self.nodes), dtype=bool)
        for start, place in self.nodes.items():
            visible[place] |= visible[self.nodes[start[:-1]]]
        return torch.from_numpy(visible)


class LanguageModel:
    def __init__(self, name: str, device: str = "auto") -> None:
        self.device = pick_device(device)
        self.source = fetch_model(name.removeprefix(HUB_PREFIX))
        self.tokeniser = load_tokeniser(self.source)
        self.model = _sped_up(load_model(self.source, transformers.AutoModelForCausalLM, self.device))
        self._limit = getattr(self.model.config, "max_position_embeddings", None) or np.inf
        self._check_causal()
        self.reads_trees = self._can_read_trees()

    def mean_log_probabilities(self, prompt: str, phrases: Sequence[str]) -> Floats:
        """For each phrase, the mean over its tokens of ln P(token | prompt, the tokens before it)."""
        context, continuations = self.encode(prompt, phrases)
        distinct = sorted(set(continuations))  # Sorted, so that phrases which start alike share a tree.
        totals = (self._as_trees if self.reads_trees else self._one_by_one)(context, distinct)
        total_of = dict(zip(distinct, totals, strict=True))
        return np.array([total_of[tokens] / len(tokens) for tokens in continuations])

    def encode(self, prompt: str, phrases: Sequence[str]) -> tuple[Tokens, list[Tokens]]:
        """The prompt's tokens, and each phrase's as they are after a space inside a text."""
        anchor = prompt.rpartition(" ")[2]
        texts = [prompt, anchor, *(f"{anchor} {phrase}" for phrase in phrases)]
        with quietly():
            encoded = self.tokeniser(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        start = [] if self.tokeniser.bos_token_id is None else [self.tokeniser.bos_token_id]
        context = (*start, *encoded[0])
        continuations = [tuple(tokens[len(encoded[1]) :]) for tokens in encoded[2:]]
        if (longest := len(context) + max(map(len, continuations), default=0)) > self._limit:
            raise BadValueError(
                f"the question, the answer and the longest phrase make {longest:,} tokens; "
                f"{self.source.name} reads at most {self._limit:,}"
            )
        return context, continuations

    @torch.inference_mode()
    def _as_trees(self, context: Tokens, phrases: Sequence[Tokens]) -> list[float]:
        # The prompt's last token is the root of each tree.
        *before, root = context
        cache = self.model.base_model(self._tensor([before]), use_cache=True).cache
        totals: list[float] = []
        for tree in _trees(phrases, max(_SMALLEST_TREE, _TOKENS_AT_ONCE - len(before))):
            hidden = nn.functional.pad(~tree.ancestry(), (len(before), 0)).to(self.device)
            logits = self.model(
                self._tensor([[start[-1] if start else root for start in tree.nodes]]),
                position_ids=self._tensor([[len(before) + len(start) for start in tree.nodes]]),
                attention_mask=hidden[None, None] * torch.finfo(torch.float32).min,
                cache=cache,
            ).logits[0]
            cache.crop(-len(tree.nodes))
            places = [tree.nodes[phrase[:length]] for phrase in tree.phrases for length in range(len(phrase))]
            chosen = logits.log_softmax(-1)[places, [token for phrase in tree.phrases for token in phrase]]
            totals += [float(each.sum()) for each in chosen.cpu().split(list(map(len, tree.phrases)))]
        return totals

    def _one_by_one(self, context: Tokens, phrases: Sequence[Tokens]) -> list[float]:
        def total(phrase: Tokens) -> float:
            logits = self._logits(context + phrase[:-1])[-len(phrase) :]
            return float(logits.log_softmax(-1)[range(len(phrase)), list(phrase)].sum())

        return list(map(total, phrases))

    def _check_causal(self) -> None:
        """transformers loads BERT and its kin as causal models too, and they then see the words that they predict."""
        first, second = (self._logits((*range(10, 14), last))[0] for last in (20, 30))
        if not torch.allclose(first, second, atol=1e-4):
            raise InputError(f"{self.source.name} is not a causal language model; give one that is, as GPT-2 is")

    def _can_read_trees(self) -> bool:
        """Recurrent models, and those that take positions from the mask (ALiBi), fail or give other numbers."""
        context, phrases = (10, 11, 12), [(20, 21, 22), (20, 23, 24), (30, 31, 32)]
        try:
            with quietly():
                totals = self._as_trees(context, phrases)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return False
        return np.allclose(totals, self._one_by_one(context, phrases), rtol=0, atol=1e-3)

    @torch.inference_mode()
    def _logits(self, tokens: Tokens) -> Tensor:
        with quietly():
            logits: Tensor = self.model(self._tensor([tokens]), use_cache=False).logits[0]
        return logits

    def _tensor(self, rows: Sequence[Sequence[int]]) -> Tensor:
        return torch.tensor(rows, device=self.device)


def _trees(phrases: Sequence[Tokens], size: int) -> Iterator[_Tree]:
    tree = _Tree()
    for phrase in phrases:
        if tree.phrases and len(tree.nodes) + len(phrase) > size:
            yield tree
            tree = _Tree()
        tree.add(phrase)
    if tree.phrases:
        yield tree


def _sped_up(model: Any) -> Any:
    """GPT-2 has its own kind of linear layer, and spells its activation out in eight passes over memory."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, transformers.Conv1D):
                setattr(parent, name, FastLinear(child.weight.T, child.bias))
            elif isinstance(child, transformers.activations.NewGELUActivation):
                setattr(parent, name, nn.GELU(approximate="tanh"))
    return with_fast_linears(model)
