"""The ViQAR network: equations 3 to 9 of "Beyond VQA" (Dua, Kancheti and Balasubramanian, 2021).

An LSTM's gates are linear in its input, and most of that input is the same at every step. So each LSTM's matrix is
kept in blocks: one for the fixed part, applied once a sentence; one for the word, applied to all words at once; and
one for what really recurs. Sentences are packed, longest first, and padding is never computed.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pack_padded_sequence

from viqar_eval.model.config import Config, Widths
from viqar_eval.model.network.vocabulary import START, Sentences

_UNSEEN_COUNT = 0.1


class Inputs(NamedTuple):
    """An input that the model does not read has no columns."""

    question: Tensor  # Q: [batch, B]
    caption: Tensor  # C: [batch, B]
    regions: Tensor  # V: [batch, k, D]
    present: Tensor  # [batch, k]; False where an image has fewer than k regions


class EncodedInputs(NamedTuple):
    text: Tensor  # T
    common: Tensor  # F
    regions: Tensor  # V
    keys: Tensor  # W_av V
    absent: Tensor


class Fixed(NamedTuple):
    """What one decoder reads at every step."""

    attention_gates: Tensor
    language_gates: Tensor
    keys: Tensor
    absent: Tensor


class State(NamedTuple):
    attention: Tensor  # h^a
    attention_cell: Tensor
    language: Tensor  # h^l
    language_cell: Tensor

    @property
    def handed_on(self) -> Tensor:
        """h^p, for the next decoder."""
        return torch.cat([self.attention, self.language], 1)


Rows = TypeVar("Rows", Fixed, State)
Pool = Callable[[Tensor], Tensor]
"""From attention weights to V̂. V is too large to be copied for each row and step, so it is no part of `Fixed`."""
Step = Callable[[State, Tensor, Fixed, Pool], tuple[State, Tensor]]
"""From a state and the gates of a word to the next state and the attention weights."""


def take(tensors: Rows, rows: Tensor | slice) -> Rows:
    return type(tensors)(*(tensor[rows] for tensor in tensors))


class Shared(nn.Module):
    """What the decoders have in common: the encoder, the attention MLP and the word embeddings."""

    def __init__(self, config: Config, widths: Widths, words: int) -> None:
        super().__init__()
        hidden = config.hidden
        self.question = nn.Linear(widths.text, hidden, bias=False)  # W_q
        self.caption = nn.Linear(widths.text, hidden, bias=False) if config.caption else None  # W_c
        self.fusion = nn.Linear(hidden * (1 + config.caption), hidden, bias=False)  # W_t
        self.attention = RegionAttention(config, widths.region) if config.image else None
        self.embedding = nn.Embedding(words, config.embedding)  # W_e
        self.dropout = nn.Dropout(config.dropout)

    def encode(self, inputs: Inputs) -> EncodedInputs:
        projected = [self.question(inputs.question)] + ([self.caption(inputs.caption)] if self.caption else [])
        text = self.dropout(self.fusion(torch.cat(projected, 1).tanh()).relu())  # Equation 3
        present = inputs.present.unsqueeze(2)
        mean = (inputs.regions * present).sum(1) / present.sum(1)
        common = torch.cat([mean, text], 1)  # Equation 4
        keys = self.attention.region(inputs.regions) if self.attention else inputs.regions
        return EncodedInputs(text, common, inputs.regions, keys, ~inputs.present)


class RegionAttention(nn.Module):
    def __init__(self, config: Config, region_width: int) -> None:
        super().__init__()
        self.region = nn.Linear(region_width, config.attention, bias=False)  # W_av
        self.hidden = nn.Linear(config.hidden, config.attention, bias=False)  # W_ah
        self.score = nn.Linear(config.attention, 1, bias=False)  # W_ay

    def forward(self, query: Tensor, fixed: Fixed, pool: Pool) -> tuple[Tensor, Tensor]:
        """Equation 6: the attended features and their weights, given W_ah h^a."""
        scores = self.score((fixed.keys + query.unsqueeze(1)).tanh_()).squeeze(2)
        weights = scores.masked_fill(fixed.absent, -torch.inf).softmax(1)
        return pool(weights), weights


class Decoder(nn.Module):
    """An attention LSTM under a language LSTM."""

    def __init__(self, config: Config, widths: Widths, words: int, follows_another: bool) -> None:
        super().__init__()
        hidden, gates = config.hidden, 4 * config.hidden
        self._stops_gradient = config.stop_gradient
        previous = 2 * hidden * follows_another
        self.attention_fixed = nn.Linear(previous + widths.region + hidden, gates)  # h^p, F
        self.attention_word = nn.Linear(config.embedding, gates, bias=False)  # π_t
        self.attention_step = nn.Linear(2 * hidden, gates, bias=False)  # h^l, h^a
        self.language_fixed = nn.Linear(previous + hidden, gates)  # h^p, T
        self.language_step = nn.Linear(widths.region + 2 * hidden, gates, bias=False)  # V̂_t, h^a, h^l
        self.output = nn.Linear(hidden, words)  # W_lh, b_lh

    def start_from_frequencies(self, sample: Sentences) -> None:
        """Set b_lh to the words' log-frequencies. From even odds, the LSTMs saturate to make up for it, and stall."""
        is_word = torch.arange(sample.words.shape[1]) < sample.lengths.unsqueeze(1)
        counts = torch.bincount(sample.words[is_word], minlength=self.output.out_features) + _UNSEEN_COUNT
        self.output.bias.data = (counts / counts.sum()).log()

    def begin(self, encoding: EncodedInputs, previous: Sequence[Tensor]) -> tuple[State, Fixed]:
        """`previous` holds h^p, or nothing for a decoder that follows no other."""
        attention_gates = self.attention_fixed(torch.cat([*previous, encoding.common], 1))
        language_gates = self.language_fixed(torch.cat([*previous, encoding.text], 1))
        zeros = torch.zeros_like(encoding.text, dtype=self.output.weight.dtype)
        fixed = Fixed(attention_gates, language_gates, encoding.keys, encoding.absent)
        return State(zeros, zeros, zeros, zeros), fixed

    def word_gates(self, shared: Shared, words: Tensor) -> Tensor:
        gates: Tensor = self.attention_word(shared.dropout(shared.embedding(words)))
        return gates

    def stepper(self, shared: Shared) -> Step:
        attention_step, language_step = unrolled(self.attention_step), unrolled(self.language_step)
        attend, query = shared.attention, shared.attention and unrolled(shared.attention.hidden)

        def step(state: State, word_gates: Tensor, fixed: Fixed, pool: Pool) -> tuple[State, Tensor]:
            gates = attention_step(torch.cat([state.language, state.attention], 1)) + fixed.attention_gates
            attention, attention_cell = _lstm(gates + word_gates, state.attention_cell)  # Equation 5
            attended, weights = attend(query(attention), fixed, pool) if attend and query else (attention[:, :0],) * 2
            gates = language_step(torch.cat([attended, attention, state.language], 1)) + fixed.language_gates
            language, language_cell = _lstm(gates, state.language_cell)  # Equation 7
            return State(attention, attention_cell, language, language_cell), weights

        return step

    def teach(
        self,
        shared: Shared,
        encoding: EncodedInputs,
        previous: Sequence[Tensor],
        truth: Sentences,
        followed: Sentences | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The negative log-likelihood of `truth`, summed, and the state after each sentence's last word.

        With `followed`, the state is the one after those sentences instead.
        """
        outputs, targets, handed_on = self._read(shared, encoding, previous, truth)
        loss = cross_entropy(self.output(shared.dropout(outputs)), targets, reduction="sum")
        if followed is not None:
            with torch.set_grad_enabled(torch.is_grad_enabled() and not self._stops_gradient):
                *_, handed_on = self._read(shared, encoding, previous, followed)
        return loss, handed_on.detach() if self._stops_gradient else handed_on

    def _read(
        self, shared: Shared, encoding: EncodedInputs, previous: Sequence[Tensor], truth: Sentences
    ) -> tuple[Tensor, Tensor, Tensor]:
        """h^l at each step and the word that comes next, both packed; and the state after each last word."""
        preceding = nn.functional.pad(truth.words[:, :-1], (1, 0), value=START)
        pairs = torch.stack([preceding, truth.words], 2)
        packed, sizes, order, unsort = pack_padded_sequence(pairs, truth.lengths, True, enforce_sorted=False)
        assert order is not None and unsort is not None
        state, fixed = self.begin(encoding, previous)
        fixed, regions, step = take(fixed, order), encoding.regions[order], self.stepper(shared)

        def pool(weights: Tensor) -> Tensor:
            return torch.bmm(weights.unsqueeze(1), regions[: len(weights)]).squeeze(1)

        outputs, finished = [], []
        for word_gates in self.word_gates(shared, packed[:, 0]).split(sizes.tolist()):
            if (unfinished := len(word_gates)) < len(state.language):
                finished.append(state.handed_on[unfinished:])
                state, fixed = take(state, slice(unfinished)), take(fixed, slice(unfinished))
            state, _ = step(state, word_gates, fixed, pool)
            outputs.append(state.language)
        return torch.cat(outputs), packed[:, 1], torch.cat([state.handed_on, *reversed(finished)])[unsort]


class ViqarNetwork(nn.Module):
    """Decoders for answer, rationale, refined answer, refined rationale, and so on."""

    def __init__(self, config: Config, widths: Widths, words: int) -> None:
        super().__init__()
        self.is_chained = config.wiring == "chained"
        self.shared = nn.ModuleList(Shared(config, widths, words) for _ in range(1 + (config.wiring == "separate")))
        self.decoders = nn.ModuleList(
            Decoder(config, widths, words, follows_another=self.is_chained and index > 0)
            for index in range(2 + 2 * config.refinements)
        )

    def stages(self, inputs: Inputs) -> Iterator[tuple[Decoder, Shared, EncodedInputs]]:
        for index, decoder in enumerate(self.decoders):
            if index < len(self.shared):
                shared = self.shared[index]
                assert isinstance(shared, Shared)
                encoding = shared.encode(inputs)
            assert isinstance(decoder, Decoder) and isinstance(shared, Shared)
            yield decoder, shared, encoding

    def forward(
        self, inputs: Inputs, answers: Sentences, rationales: Sentences, drafts: Sequence[Sentences] = ()
    ) -> Tensor:
        """The terms of equation 9, one for each decoder, summed over the batch.

        `drafts` holds, for each decoder but the last, the sentences that the next follows in place of the references.
        """
        losses: list[Tensor] = []
        previous: list[Tensor] = []
        for index, (decoder, shared, encoding) in enumerate(self.stages(inputs)):
            followed = drafts[index] if index < len(drafts) else None
            loss, handed_on = decoder.teach(shared, encoding, previous, rationales if index % 2 else answers, followed)
            losses.append(loss)
            previous = [handed_on] if self.is_chained else []
        return torch.stack(losses)


def _lstm(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The gates are in PyTorch's order."""
    admit, forget, candidate, emit = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell


# A linear layer that is applied at every time step, and whose weight gets its gradient once.

Tape = list[tuple[Tensor, Tensor]]
"""Each step's input, and the gradient of its output."""


def unrolled(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """`layer`, which has no bias, for the steps of one batch.

    Autograd would write and add a whole weight-sized gradient at each step, which for a few short rows takes longer
    than the step itself. Here the steps only note what they saw, and one large product follows the last.
    """
    device = layer.weight.device.type
    weight = layer.weight.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else layer.weight
    tape: Tape = []
    token, constant = _WeightGradient.apply(weight, tape), weight.detach()  # type: ignore[no-untyped-call]
    return lambda inputs: _Step.apply(inputs.to(constant.dtype), token, constant, tape)  # type: ignore[no-untyped-call]


class _WeightGradient(torch.autograd.Function):
    """Every step depends on its token, so its backward runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, tape: Tape) -> Tensor:
        ctx.tape = tape
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = map(torch.cat, zip(*ctx.tape, strict=True))
        ctx.tape.clear()
        return gradients.T @ inputs, None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, _token: Tensor, weight: Tensor, tape: Tape) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.tape = tape
        return nn.functional.linear(inputs, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (inputs, weight), (gradient,) = ctx.saved_tensors, gradients
        ctx.tape.append((inputs.detach(), gradient))
        return gradient @ weight, None, None, None
