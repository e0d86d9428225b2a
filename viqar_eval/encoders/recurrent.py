"""Recurrent networks run over a tree of prefixes.

A state depends only on the words so far, so sentences that begin alike (or, read backwards, end alike) share their
steps. Nothing is padded, a word's input projection is made once, and a state is projected only if a word follows it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from viqar_eval.encoders.device import in_batches, inference
from viqar_eval.encoders.linear import FastLinear
from viqar_eval.encoders.word_table import Vectors
from viqar_eval.text.ragged import Ragged

State = tuple[Tensor, ...]
"""The hidden state comes first, and the sentence's vector so far comes last."""

_BATCH_SENTENCES = 2048


class Recurrent(nn.Module, ABC):
    """One direction of one layer, for inference. The weights are laid out as in `nn.Linear`, gates end to end."""

    start: ClassVar[tuple[float, ...]]
    """The value of each part of the first state."""

    def __init__(self, from_word: Tensor, from_state: Tensor, bias: Tensor, backwards: bool = False) -> None:
        super().__init__()
        self.from_word = FastLinear(from_word, bias)
        self.from_state = FastLinear(from_state.T.contiguous().T)  # Each step repacks it, and column-major is faster.
        self.backwards, self.device = backwards, bias.device

    @abstractmethod
    def step(self, from_word: Tensor, from_state: Tensor, state: State) -> State:
        """The next state, given the two projections. It may overwrite all of its arguments."""

    def forward(self, words: Vectors, sentences: Ragged) -> Vectors:
        """The vector of each sentence, which is one or more rows of `words`."""
        if self.backwards:
            sentences = _reversed(sentences)
        order = sorted(range(sentences.size), key=lambda index: sentences.at(index).tobytes())  # Like beside like.

        def run(batch: Sequence[int]) -> Vectors:
            with inference(self.device):
                return self._run(words, sentences.take(np.array(batch)))

        vectors = np.empty((sentences.size, self.from_state.in_features), np.float32)
        vectors[order] = np.concatenate(list(in_batches(run, order, _BATCH_SENTENCES)))
        return vectors

    def _run(self, words: Vectors, sentences: Ragged) -> Vectors:
        used, values = np.unique(sentences.values, return_inverse=True)
        projected = self.from_word(torch.from_numpy(words[used]).to(self.device))
        width, lengths = self.from_state.in_features, sentences.lengths
        vectors = np.empty((sentences.size, width), np.float32)

        # `state` has a row for each distinct prefix of this length, and `prefixes` is that of each unfinished sentence.
        state = tuple(torch.full((1, width), value, device=self.device) for value in self.start)
        unfinished, prefixes = np.arange(sentences.size), np.zeros(sentences.size, np.intp)
        for position in range(sentences.longest):
            following = values[sentences.offsets[unfinished] + position]
            steps, prefixes = np.unique(prefixes * len(used) + following, return_inverse=True)
            parents, read = np.divmod(steps, len(used))
            continued, which = np.unique(parents, return_inverse=True)
            from_state = _rows(self.from_state(_rows(state[0], continued)), which)
            state = self.step(_rows(projected, read), from_state, tuple(_rows(part, parents) for part in state))

            ends = lengths[unfinished] == position + 1
            vectors[unfinished[ends]] = _rows(state[-1], prefixes[ends]).cpu().numpy()
            unfinished, prefixes = unfinished[~ends], prefixes[~ends]
        return vectors


class MaxPooledLstm(Recurrent):
    """PyTorch's LSTM, with the gates i, f, g, o. A sentence is the maximum of its hidden states."""

    start = (0.0, 0.0, -torch.inf)

    def step(self, from_word: Tensor, from_state: Tensor, state: State) -> State:
        _, cell, peak = state
        admit, keep, candidate, emit = from_word.add_(from_state).chunk(4, dim=1)
        cell.mul_(keep.sigmoid_()).addcmul_(admit.sigmoid_(), candidate.tanh_())
        hidden = cell.tanh().mul_(emit.sigmoid_())
        return hidden, cell, peak.clamp_(min=hidden)


class Gru(Recurrent):
    """[r, u] = σ(xW + b + hU), c = tanh(xWx + bx + r ∘ hUx), h ← u ∘ h + (1 − u) ∘ c. A sentence is its last state."""

    start = (0.0,)

    def step(self, from_word: Tensor, from_state: Tensor, state: State) -> State:
        (hidden,) = state
        gates = 2 * hidden.shape[1]
        reset, update = from_word[:, :gates].add_(from_state[:, :gates]).sigmoid_().chunk(2, dim=1)
        candidate = from_word[:, gates:].addcmul_(reset, from_state[:, gates:]).tanh_()
        return (torch.lerp(candidate, hidden, update),)


def _rows(matrix: Tensor, rows: NDArray[np.intp]) -> Tensor:
    return matrix.index_select(0, torch.from_numpy(rows).to(matrix.device))


def _reversed(sentences: Ragged) -> Ragged:
    mirrors = (sentences.offsets[:-1] + sentences.offsets[1:] - 1)[sentences.owners]
    return Ragged(sentences.values[mirrors - np.arange(len(sentences.values))], sentences.offsets)
