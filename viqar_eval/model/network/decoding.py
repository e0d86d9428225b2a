"""Batched beam search through the decoders, and the drafts that it gives training. A beam of one is greedy search."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor, nn

from viqar_eval.model.config import Config
from viqar_eval.model.network.viqar import Decoder, EncodedInputs, Inputs, Shared, State, ViqarNetwork, take
from viqar_eval.model.network.vocabulary import END, MAX_WORDS, START, UNKNOWN, Sentences


class Found(NamedTuple):
    words: Tensor
    """[batch, steps], padded with END."""
    attention: Tensor
    """[batch, steps, k]"""
    handed_on: Tensor


def search(network: ViqarNetwork, inputs: Inputs, beam: int, decoders: int | None = None) -> list[Found]:
    """Each decoder's likeliest sentence. The next decoder starts from the state that this sentence left."""
    found: list[Found] = []
    for decoder, shared, encoding in islice(network.stages(inputs), decoders):
        previous = [found[-1].handed_on] if found and network.is_chained else []
        found.append(search_decoder(decoder, shared, encoding, previous, beam))
    return found


def search_decoder(
    decoder: Decoder, shared: Shared, encoding: EncodedInputs, previous: Sequence[Tensor], beam: int
) -> Found:
    """Row `question * beam + rank` holds a hypothesis. One that has ended keeps its place, state and score."""
    state, fixed = decoder.begin(encoding, previous)
    step, device, count = decoder.stepper(shared), encoding.text.device, len(encoding.text)
    best = torch.arange(count, device=device) * beam
    owners = torch.arange(count, device=device).repeat_interleave(beam)
    state = take(state, owners)
    scores = torch.full((count * beam,), -torch.inf, device=device).index_fill(0, best, 0)
    words = torch.full((count * beam, 1), START, device=device)
    attention = torch.zeros(count * beam, 0, encoding.absent.shape[1] if shared.attention else 0, device=device)

    def of_all_rows(weights: Tensor) -> Tensor:
        return weights.new_zeros(count * beam, weights.shape[1]).index_copy(0, live, weights)

    def pool(weights: Tensor) -> Tensor:
        return torch.bmm(of_all_rows(weights).view(count, beam, -1), encoding.regions).flatten(0, 1)[live]

    for length in range(MAX_WORDS + 1):
        # Scores only fall, so a question is settled once its best hypothesis has ended.
        is_live = (words[:, -1] != END) & (words[best, -1] != END)[owners] & scores.isfinite()
        if not len(live := is_live.nonzero().squeeze(1)):
            break
        word_gates = decoder.word_gates(shared, words[live, -1])
        stepped, weights = step(take(state, live), word_gates, take(fixed, owners[live]), pool)
        state = State(*(old.index_copy(0, live, new) for old, new in zip(state, stepped, strict=True)))

        likelihoods = decoder.output(stepped.language).log_softmax(1)
        likelihoods[:, [START, UNKNOWN] if length else [START, UNKNOWN, END]] = -torch.inf
        if length == MAX_WORDS:
            likelihoods[:, END + 1 :] = -torch.inf
        gains, choices = _continuations(likelihoods, live, count * beam, beam)
        scores, chosen = (scores.unsqueeze(1) + gains).view(count, -1).topk(beam)
        parents = (best.unsqueeze(1) + chosen // gains.shape[1]).flatten()
        scores = scores.flatten()
        state = take(state, parents)
        words = torch.cat([words[parents], choices.view(count, -1).gather(1, chosen).view(-1, 1)], 1)
        attention = torch.cat([attention, of_all_rows(weights).unsqueeze(1)], 1)[parents]
    return Found(words[best, 1:], attention[best], take(state, best).handed_on)


def _continuations(likelihoods: Tensor, live: Tensor, rows: int, beam: int) -> tuple[Tensor, Tensor]:
    """Each row's likeliest next words and their log-probabilities. A row that is not live can only add END, freely."""
    width = min(beam, likelihoods.shape[1])
    gains = likelihoods.new_full((rows, width), -torch.inf)
    gains[:, 0] = 0
    choices = torch.full_like(gains, END, dtype=torch.long)
    gains[live], choices[live] = likelihoods.topk(width)
    return gains, choices


def training_drafts(
    model: nn.Module, config: Config, epoch: int, truths: Sequence[Sentences], write: Callable[[], Sequence[Found]]
) -> list[Sentences]:
    """What to follow in place of each of `truths`, or nothing if that is just `truths`. This goes beyond the paper.

    `write` is the model's own search, which runs as it will in generation: without dropout, and in full precision.
    """
    share = config.own_drafts * (epoch >= config.warm_epochs)
    if not truths or not (share or config.draft_noise):
        return []
    drafts, device = [truth.words for truth in truths], truths[0].words.device
    if share:
        was_training = model.training
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            model.eval()
            found = write()
            model.train(was_training)
        is_own = torch.rand(len(drafts[0]), 1, device=device) < share
        drafts = [_either(is_own, own.words, truth) for own, truth in zip(found, drafts, strict=True)]
    noisy = (_swapped(words, config.draft_noise) for words in drafts)
    return [Sentences(words, (words != END).sum(1).cpu() + 1) for words in noisy]


def _either(is_first: Tensor, first: Tensor, second: Tensor) -> Tensor:
    width = max(first.shape[1], second.shape[1])
    first, second = (nn.functional.pad(each, (0, width - each.shape[1]), value=END) for each in (first, second))
    return first.where(is_first, second)


def _swapped(words: Tensor, share: float) -> Tensor:
    """A word gives way to the one at its place in another question's sentence, which makes a likely mistake."""
    others = words.roll(1, 0)
    is_swapped = (torch.rand(words.shape, device=words.device) < share) & (words != END) & (others != END)
    return others.where(is_swapped, words)
