"""Equations 3 to 9 of the ViQAR paper, literally: whole inputs, one time step after another, on a padded batch.

It is the oracle for the network's loss, gradients and search, and the peer that they are timed against.
It borrows the network's weights, without dropout, and none of its code.
"""

import torch
from torch import cat, tanh
from torch.nn.functional import linear

from viqar_eval.model.network.vocabulary import END, MAX_WORDS, START, UNKNOWN


def lstm(weights, x, h, c):
    w, b = weights
    i, f, g, o = linear(cat([x, h], 1), w, b).chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * tanh(g)
    return o.sigmoid() * tanh(c), c


def whole_matrices(decoder, previous):
    """The network's blocks, joined in the order of equations 5 and 7; each LSTM's own state comes last."""
    hidden = decoder.output.in_features
    fixed, (h_l, h_a) = decoder.attention_fixed.weight, decoder.attention_step.weight.split(hidden, 1)
    attention = cat([fixed[:, :previous], h_l, fixed[:, previous:], decoder.attention_word.weight, h_a], 1)
    fixed, step = decoder.language_fixed.weight, decoder.language_step.weight
    language = cat([fixed[:, :previous], step[:, :-hidden], fixed[:, previous:], step[:, -hidden:]], 1)
    return (attention, decoder.attention_fixed.bias), (language, decoder.language_fixed.bias)


def stepper(shared, decoder, inputs, h_p):
    """A function from the last words to the next ones' log-probabilities and the two hidden states."""
    Q, C, V, present = inputs
    projected = [tanh(linear(Q, shared.question.weight))]
    if shared.caption:
        projected.append(tanh(linear(C, shared.caption.weight)))
    T = torch.relu(linear(cat(projected, 1), shared.fusion.weight))  # (3)
    V_mean = (V * present[..., None]).sum(1) / present.sum(1, keepdim=True)
    F = cat([V_mean, T], 1)  # (4)

    L_a, L_l = whole_matrices(decoder, h_p.shape[1])
    h_a = c_a = h_l = c_l = torch.zeros_like(T)

    def step(word):
        nonlocal h_a, c_a, h_l, c_l
        h_a, c_a = lstm(L_a, cat([h_p, h_l, F, shared.embedding.weight[word]], 1), h_a, c_a)  # (5)
        V_hat = V_mean
        if mlp := shared.attention:
            y = linear(tanh(linear(V, mlp.region.weight) + linear(h_a, mlp.hidden.weight)[:, None]), mlp.score.weight)
            alpha = y.masked_fill(~present[..., None], -torch.inf).softmax(1)  # (6)
            V_hat = (alpha * V).sum(1)
        h_l, c_l = lstm(L_l, cat([h_p, V_hat, h_a, T], 1), h_l, c_l)  # (7)
        return linear(h_l, decoder.output.weight, decoder.output.bias).log_softmax(1), cat([h_a, h_l], 1)

    return step


def decode(shared, decoder, inputs, h_p, sentences):
    """Each sentence's log-likelihood, and the two hidden states after it."""
    step = stepper(shared, decoder, inputs, h_p)
    word, log_likelihood, last = torch.full_like(sentences.words[:, 0], START), 0, 0
    lengths = sentences.lengths.to(word.device)
    for t, target in enumerate(sentences.words.T):
        log_p, states = step(word)
        is_real = t < lengths
        log_likelihood = log_likelihood + log_p.gather(1, target[:, None])[:, 0] * is_real
        last, word = torch.where(is_real[:, None], states, last), target
    return log_likelihood, last


def greedy(network, inputs):
    """Each decoder's words for one question: at least one, and none of them unknown."""
    h_p, sentences = inputs.question[:, :0], []
    for index, decoder in enumerate(network.decoders):
        step, words = stepper(network.shared[index % len(network.shared)], decoder, inputs, h_p), [START]
        while words[-1] != END:
            log_p, states = step(torch.tensor(words[-1:]))
            log_p[0, [START, UNKNOWN] + [END] * (len(words) == 1)] = -torch.inf
            words.append(int(log_p.argmax()) if len(words) <= MAX_WORDS else END)
        sentences.append(words[1:-1])
        if network.is_chained:
            h_p = states
    return sentences


def log_likelihoods(network, inputs, sentences):
    """The factors of equation 8 for each decoder's sentences, as [decoder, question]."""
    h_p, factors = inputs.question[:, :0], []
    for index, (decoder, each) in enumerate(zip(network.decoders, sentences, strict=False)):
        factor, last = decode(network.shared[index % len(network.shared)], decoder, inputs, h_p, each)
        factors.append(factor)
        if network.is_chained:
            h_p = last
    return torch.stack(factors)


def losses(network, inputs, answers, rationales):
    return -log_likelihoods(network, inputs, [answers, rationales] * (len(network.decoders) // 2)).sum(1)  # (9)
