"""The `model` commands, and a training step at the paper's sizes against the equations transcribed literally.

The commands run on the first real images and their texts, or else on synthetic ones, with a small model that they
train themselves. The step has random weights and features, and the sentence lengths of 64 real VCR questions, or
lengths drawn like them.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import transcription
from harness import COMMAND, Result, command, process, seconds
from PIL import Image
from workloads import read_lines, synthetic_pairs, write_lines

from viqar_eval.assets.hub import fetch_model
from viqar_eval.data.records import FIELDS
from viqar_eval.data.references import read_questions, read_references
from viqar_eval.encoders.device import pick_device
from viqar_eval.generation import generate
from viqar_eval.model.checkpoint import load_model
from viqar_eval.model.config import Config, Extraction, Widths
from viqar_eval.model.features.boxes import BOX
from viqar_eval.model.features.folder import Features
from viqar_eval.model.network.batches import read_batch
from viqar_eval.model.network.viqar import Inputs, ViqarNetwork
from viqar_eval.model.network.vocabulary import END, MAX_WORDS, UNKNOWN, Sentences, split

REGIONS, WIDTHS, WORDS = 36, Widths(region=2048, text=768), 10_000
SMALL_MODEL = {"hidden": 256, "attention": 128, "embedding": 128, "min_count": 1}
SMALL_MODEL |= {"batch_size": 32, "epochs": 5, "learning_rate": 0.003}
QUESTIONS_PER_IMAGE = 4


def run(data: Path | None, images: int = 96, config: Config | None = None) -> Iterator[Result]:
    yield from training_step(data, config or Config(dropout=0))
    with TemporaryDirectory() as name:
        folder = Path(name)
        questions = write_lines(folder / "questions.jsonl", items(data, images, folder))
        yield from features(questions, folder / "features")
        settings = [f"--set={key}={value}" for key, value in SMALL_MODEL.items()]
        yield command(
            f"`model train`, Q+I, hidden {SMALL_MODEL['hidden']}, {SMALL_MODEL['epochs']} epochs of {images} questions",
            *("model", "train", questions, "--features", folder / "features", "-o", folder / "run", "--variant=q+i"),
            *settings,
        )
        yield from generation(questions, folder / "features", folder / "run")


def items(data: Path | None, count: int, folder: Path) -> list[dict]:
    if data:
        found = read_lines(data / "images" / "items.jsonl")[:count]
        return [each | {"image": str(data.resolve() / "images" / each["image"])} for each in found]
    random = np.random.default_rng(0)
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        Image.fromarray(random.integers(0, 256, (18, 24, 3), np.uint8)).resize((384, 288)).save(path)
    texts = (synthetic_pairs(count, words=words, seed=words)[0] for words in (6, 7, 16))
    keys = "id", "image", "question", "answer", "rationale"
    return [dict(zip(keys, each, strict=True)) for each in zip(range(count), map(str, paths), *texts, strict=True)]


def features(questions: Path, output: Path) -> Iterator[Result]:
    models = [fetch_model(name).folder for name in (Extraction().backbone, Extraction().text_encoder)]
    arguments, theirs = ("model", "features", questions, "-o", output), output.with_suffix(".npz")
    peer = process(sys.executable, Path(__file__).with_name("peer_features.py"), questions, *models, theirs)
    first = process(COMMAND, *arguments)
    stored, asked = Features(output), read_questions(questions).items
    with np.load(theirs) as file:
        regions = np.array([stored.regions[each.image][:, :-BOX] for each in asked], np.float32)
        texts = np.array([stored.texts[each.question] for each in asked], np.float32)
        gaps = [
            np.linalg.norm(ours - file[key]) / np.linalg.norm(ours)
            for key, ours in (("regions", regions), ("texts", texts))
        ]
    job = f"`model features`, {len(asked)} images and questions"
    remark = f"{first.megabytes:.0f} MB; the vectors differ by {max(gaps):.0e} of their length"
    yield Result(job, first.seconds, "transformers, one at a time", peer.seconds, remark)
    yield command("`model features` again", *arguments, repeats=3)


def generation(questions: Path, stored: Path, checkpoint: Path) -> Iterator[Result]:
    model, store, asked = load_model(checkpoint, torch.device("cpu")), Features(stored), read_questions(questions).items
    found = {}

    @torch.inference_mode()
    def one_at_a_time() -> None:
        batches = (read_batch(store, [each], model.card.config) for each in asked)
        found["theirs"] = [transcription.greedy(model.network, model.standardised(each.inputs)) for each in batches]

    ours, theirs = seconds(lambda: found.update(ours=generate(questions, checkpoint, stored))), seconds(one_at_a_time)
    our_words = [sentence.words for each in found["ours"].responses.values() for sentence in each.sentences]
    their_words = [[model.card.words[word] for word in sentence] for each in found["theirs"] for sentence in each]
    same = np.mean([first == second for first, second in zip(our_words, their_words, strict=True)])
    remark = f"{same:.0%} of the sentences are the same; {np.mean(list(map(len, our_words))):.1f} words in each"
    yield Result(f"`generate()`, {len(asked)} questions", ours, "the equations, one at a time", theirs, remark)

    records = read_lines(questions) * QUESTIONS_PER_IMAGE
    many = write_lines(questions.with_name("many.jsonl"), [each | {"id": n} for n, each in enumerate(records)])
    for name, beam in (("greedy", 1), ("beam 3", 3)):
        arguments = many, "--model", checkpoint, "--features", stored, f"--beam={beam}"
        yield command(f"`model generate`, {len(records):,} questions, {name}", "model", "generate", *arguments)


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


def training_step(data: Path | None, config: Config) -> Iterator[Result]:
    """On a GPU if there is one, and there in both precisions."""
    torch.manual_seed(0)
    size, device = config.batch_size, pick_device()
    truths = [Sentences(words.to(device), n) for words, n in map(random_sentences, sentence_lengths(data, size))]
    with device:
        network = ViqarNetwork(config, WIDTHS, WORDS)
        regions, present = torch.randn(size, REGIONS, WIDTHS.region), torch.ones(size, REGIONS, dtype=torch.bool)
        batch = Inputs(*torch.randn(2, size, WIDTHS.text), regions, present)
    optimiser = torch.optim.Adam(network.parameters(), lr=0, fused=True)  # Both then start from the same weights.
    found, repeats = [], 1 if device.type == "cpu" else 9

    def step(losses_of, is_mixed: bool = False) -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=is_mixed):
            loss = losses_of(network, batch, *truths).sum() / size
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        found.append(loss.item())

    step(ViqarNetwork.forward)  # Adam allocates its moments in the first step.
    for precision in ["fp32", *["bf16"] * (device.type == "cuda")]:
        ways = (partial(step, way, precision == "bf16") for way in (ViqarNetwork.forward, transcription.losses))
        ours, theirs = (seconds(way, repeats) for way in ways)
        remark = f"losses differ by {abs(found[-1] / found[-1 - repeats] - 1):.0e}"
        job = f"a training step, {device}, {precision}, batch {size}, hidden {config.hidden}"
        yield Result(job, ours, "the equations", theirs, remark)
