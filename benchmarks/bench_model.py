"""A training step at the paper's sizes (forward, backward and Adam), against the equations transcribed literally.

Weights and features are random. The sentences' lengths are those of 64 real VCR questions, or else drawn like them.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transcription
from harness import Result, seconds

from viqar_eval.data.records import FIELDS
from viqar_eval.data.references import read_references
from viqar_eval.model.config import Config, Widths
from viqar_eval.model.network import Inputs, Network
from viqar_eval.model.vocabulary import END, MAX_WORDS, UNKNOWN, Sentences, split

REGIONS, WIDTHS, WORDS = 36, Widths(region=2048, text=768), 10_000


def sentence_lengths(data: Path | None, count: int) -> list[list[int]]:
    if data:
        items = read_references(data / "vcr" / "val_sample.jsonl").items[:count]
        return [[len(split(item.references(field)[0], bare=True)) for item in items] for field in FIELDS]
    random = np.random.default_rng(0)
    return [random.gamma(4, mean / 4, count).clip(1, MAX_WORDS).round().astype(int).tolist() for mean in (7.55, 16.2)]


def random_sentences(lengths: list[int]) -> Sentences:
    counts = torch.tensor(lengths)
    words = torch.randint(UNKNOWN + 1, WORDS, (len(lengths), max(lengths) + 1))
    return Sentences(words.masked_fill(torch.arange(words.shape[1]) >= counts[:, None], END), counts + 1)


def run(data: Path | None, config: Config | None = None) -> Iterator[Result]:
    config = config or Config(dropout=0)
    torch.manual_seed(0)
    size = config.batch_size
    network = Network(config, WIDTHS, WORDS)
    optimiser = torch.optim.Adam(network.parameters(), lr=0, fused=True)  # Both then start from the same weights.
    regions, present = torch.randn(size, REGIONS, WIDTHS.region), torch.ones(size, REGIONS, dtype=torch.bool)
    batch = Inputs(*torch.randn(2, size, WIDTHS.text), regions, present)
    truths = list(map(random_sentences, sentence_lengths(data, size)))
    found = []

    def step(losses_of) -> None:
        loss = losses_of(network, batch, *truths).sum() / size
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        found.append(loss.item())

    step(Network.forward)  # Adam allocates its moments in the first step.
    ours, theirs = seconds(lambda: step(Network.forward)), seconds(lambda: step(transcription.losses))
    padding = 1 - sum(each.lengths.sum() for each in truths) / sum(each.words.numel() for each in truths)
    remark = f"losses differ by {abs(found[-1] / found[-2] - 1):.0e}; {padding:.0%} of the padded batch is padding"
    yield Result(f"a training step, batch {size}, hidden {config.hidden}", ours, "the equations", theirs, remark)
