"""The network and its search, against the paper's equations transcribed literally."""

from itertools import product

import pytest
import torch
import transcription

from viqar_eval.model.config import VARIANTS, Widths, configure
from viqar_eval.model.network import decoding
from viqar_eval.model.network.decoding import search, training_drafts
from viqar_eval.model.network.viqar import Inputs, ViqarNetwork
from viqar_eval.model.network.vocabulary import END, START, UNKNOWN, Sentences

WORDS = 6
GENERATORS = [name for name in VARIANTS if configure(name).wiring != "classifier"]


def build(variant, count=5, gain=1, **settings):
    torch.manual_seed(0)
    config = configure(variant, hidden=6, attention=5, embedding=4, **settings)
    widths = Widths(7 * config.image, 3)
    network = ViqarNetwork(config, widths, WORDS).double().eval()
    for parameter in network.parameters():
        parameter.data *= gain
    present = torch.arange(4) < torch.randint(1, 5, (count, 1))
    inputs = Inputs(*torch.randn(2, count, 3).double(), torch.randn(count, 4, widths.region).double(), present)
    return network, inputs


def sentences(rows):
    longest = max(map(len, rows)) + 1
    words = [[*row, *[END] * (longest - len(row))] for row in rows]
    return Sentences(torch.tensor(words), torch.tensor([len(row) + 1 for row in rows]))


def random_sentences(*lengths):
    return sentences([torch.randint(UNKNOWN, WORDS, (length,)).tolist() for length in lengths])


def as_rows(found):
    return [[word for word in row if word != END] for row in found.words.tolist()]


@pytest.mark.parametrize("variant", GENERATORS)
def test_loss_and_gradients_equal_the_equations(variant):
    network, inputs = build(variant)
    truths = random_sentences(2, 5, 0, 2, 3), random_sentences(7, 1, 4, 7, 2)
    ours, theirs = network(inputs, *truths), transcription.losses(network, inputs, *truths)
    torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=0)
    gradients = [torch.autograd.grad(each.sum(), list(network.parameters())) for each in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-9, atol=1e-12)
    assert all(gradient.any() for gradient in gradients[0])


@pytest.mark.parametrize(
    ("variant", "decoders", "encoders", "rationale_follows_answer"),
    [("q+i+c", 4, 1, True), ("refine-2", 6, 1, True), ("vqa-baseline", 2, 1, False), ("baseline", 2, 2, False)],
)
def test_wiring(variant, decoders, encoders, rationale_follows_answer):
    network, inputs = build(variant, count=1)
    first, second = (network(inputs, sentences([answer]), sentences([[4, 5]])) for answer in ([3], [5, 4]))
    assert (len(first), len(network.shared)) == (decoders, encoders)
    assert bool(first[1] != second[1]) == rationale_follows_answer


@pytest.mark.parametrize("variant", ["q+i+c", "q+c", "baseline"])
@torch.no_grad()
def test_a_wide_beam_finds_each_decoders_likeliest_sentence(variant, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_WORDS", 3)
    network, inputs = build(variant, gain=4)
    for decoder in network.decoders:
        decoder.output.bias[END] -= 2
    every = [list(row) for length in (1, 2, 3) for row in product(range(UNKNOWN + 1, WORDS), repeat=length)]
    found = [as_rows(each) for each in search(network, inputs, beam=len(every))]

    for question in range(5):
        repeated = Inputs(*(each[[question] * len(every)] for each in inputs))
        earlier = []
        for rows in found:
            likelihoods = transcription.log_likelihoods(network, repeated, [*earlier, sentences(every)])[-1]
            assert rows[question] == every[likelihoods.argmax()]
            earlier.append(sentences([rows[question]] * len(every)))
    assert found != [as_rows(each) for each in search(network, inputs, beam=1)]


@pytest.mark.parametrize("beam", [1, 3])
@torch.no_grad()
def test_search_does_not_depend_on_the_batch(beam, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_WORDS", 8)
    network, inputs = build("q+i+c", gain=4)
    together = search(network, inputs, beam)
    assert len({len(row) for found in together for row in as_rows(found)}) > 1
    for question in range(5):
        alone = search(network, Inputs(*(each[[question]] for each in inputs)), beam)
        for ours, theirs in zip(together, alone, strict=True):
            (words,) = as_rows(theirs)
            assert as_rows(ours)[question] == words and not {START, UNKNOWN} & set(words)
            attention = ours.attention[question, : len(words)]
            torch.testing.assert_close(attention, theirs.attention[0, : len(words)])
            torch.testing.assert_close(attention[:, inputs.present[question]].sum(1), torch.ones(len(words)).double())


def test_later_decoders_follow_the_drafts_and_learn_the_references():
    network, inputs = build("q+i+c")
    truths = [random_sentences(2, 5, 0, 2, 3), random_sentences(7, 1, 4, 7, 2)] * 2
    drafts = [random_sentences(*torch.randint(1, 6, (5,)).tolist()) for _ in range(3)]
    ours = network(inputs, *truths[:2], drafts)
    factors = (transcription.log_likelihoods(network, inputs, [*drafts[:n], truths[n]])[n] for n in range(4))
    theirs = -torch.stack(list(factors)).sum(1)
    torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=0)
    gradients = [torch.autograd.grad(each.sum(), list(network.parameters())) for each in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("drafted", [0, 3])
@pytest.mark.parametrize("stop", [False, True])
def test_a_stopped_gradient_does_not_reach_the_decoder_before(stop, drafted):
    network, inputs = build("q+i+c", stop_gradient=stop)
    truth = random_sentences(2, 5, 1, 2, 3)
    network(inputs, truth, truth, [truth] * drafted)[1].backward()
    assert bool(network.decoders[0].language_step.weight.grad.any()) != stop


def drafts_of(network, inputs, truth, epoch=0, **settings):
    config = configure(**settings)
    drafts = training_drafts(network, config, epoch, [truth], lambda: search(network, inputs, 1, decoders=1))
    assert all(
        len(row) + 1 == length for each in drafts for row, length in zip(as_rows(each), each.lengths, strict=True)
    )
    return [as_rows(each) for each in drafts]


def test_own_drafts_are_what_generation_writes_and_begin_after_the_warm_epochs():
    network, inputs = build("q+i+c", count=200, gain=4)
    truth, own = sentences([[UNKNOWN]] * 200), as_rows(search(network, inputs, 1)[0])
    network.train()
    assert drafts_of(network, inputs, truth, own_drafts=1, warm_epochs=1) == []
    assert drafts_of(network, inputs, truth, epoch=1, own_drafts=1, warm_epochs=1) == [own] and network.training
    (mixed,) = drafts_of(network, inputs, truth, own_drafts=0.25)
    assert all(row in (mine, [UNKNOWN]) for row, mine in zip(mixed, own, strict=True))
    assert 130 < mixed.count([UNKNOWN]) < 170


def test_noise_swaps_words_and_keeps_lengths():
    network, inputs = build("q+i+c", count=2)
    assert drafts_of(network, inputs, sentences([[3, 3, 3], [4, 5]]), draft_noise=1) == [[[4, 5, 3], [3, 3]]]
