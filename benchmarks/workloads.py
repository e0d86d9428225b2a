"""Texts to time: real ones from a data folder where one is given, else synthetic ones from a seed."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate, islice
from pathlib import Path

from viqar_eval.assets.meteor_files import paraphrase_blocks
from viqar_eval.data.records import FIELDS

VCR_VALIDATION_SIZE = 26_534
SIZES = (1, 2000, VCR_VALIDATION_SIZE, 10 * VCR_VALIDATION_SIZE)
_OBJECTS = ["person"] * 6 + ["tie", "chair", "chair", "dining table", "cup", "bottle", "book", "car"]

Pairs = tuple[list[str], list[list[str]]]


@cache
def _vocabulary() -> tuple[list[str], list[int]]:
    """English words and their cumulative frequencies, counted in a sample of METEOR's paraphrase table."""
    phrases = (phrase for block, _ in islice(paraphrase_blocks(), 0, None, 3) for phrase in block[::20])
    counts = Counter(word for phrase in phrases for word in phrase.decode().split() if word.isalpha())
    return list(counts), list(accumulate(counts.values()))


def synthetic_pairs(count: int, references: int = 1, words: int = 12, seed: int = 0) -> Pairs:
    """Random English words. A reference shares about half of its prediction's, and long texts get Markdown."""
    generator = random.Random(seed)
    vocabulary, weights = _vocabulary()

    def draw(size: int) -> list[str]:
        return generator.choices(vocabulary, cum_weights=weights, k=size)

    def write(chosen: list[str]) -> str:
        # pycocoevalcap tokenises a final "a." or "no." by how the next text begins, which no item score can follow.
        chosen = [*chosen[:-1], chosen[-1] if len(chosen[-1]) > 3 else "today"]
        sentences = [" ".join(chosen[start : start + 18]).capitalize() + "." for start in range(0, len(chosen), 18)]
        if len(sentences) < 3:
            return " ".join(sentences)
        openings = ["{n}. **Step {n}:** ", "- ", 'It\'s "clear" (e.g. {n}0%) that ', "", ""]
        return "\n".join(generator.choice(openings).format(n=n) + text for n, text in enumerate(sentences, 1))

    def vary(chosen: list[str]) -> list[str]:
        return [generator.choice(both) for both in zip(chosen, draw(len(chosen)), strict=True)]

    drafts = [draw(generator.randint(words // 2 + 1, words * 3 // 2)) for _ in range(count)]
    return list(map(write, drafts)), [[write(vary(draft)) for _ in range(references)] for draft in drafts]


def rationale_pairs(data: Path | None, count: int = VCR_VALIDATION_SIZE) -> Pairs:
    """The first rationales of `data/large`, or as many synthetic ones."""
    if data is None:
        return synthetic_pairs(count)
    predictions, references = (
        [each["rationale"] for each in islice(copies(read_lines(data / "large" / f"{side}.jsonl")), count)]
        for side in ("preds", "refs")
    )
    return predictions, [[text] for text in references]


def copies(records: list[dict]) -> Iterator[dict]:
    """The records, then nine copies. Each has a word of its own, so that nothing is saved by texts being equal."""
    yield from records
    for mark in (letter * 3 for letter in "bcdefghij"):
        for record in records:
            ids = {key: f"{record[key]}-{mark}" for key in ("id", "image_id") if key in record}
            texts = {key: record[key] if isinstance(record[key], str) else record[key][0] for key in FIELDS}
            yield record | ids | {key: f"{text} {mark}" for key, text in texts.items()}


def vcr_files(folder: Path, rationales: Pairs, answers: Pairs | None = None) -> tuple[Path, Path]:
    """Predictions, and a file with all the keys of VCR's: eight options for each item, as words and tags."""
    generator, pairs = random.Random(0), {"answer": answers or rationales, "rationale": rationales}
    sentences = {field: [re.findall(r"\w+|\S", texts[0]) for texts in each[1]] for field, each in pairs.items()}

    def tagged(words: list[str]) -> list[str | list[int]]:
        return [[generator.randrange(len(_OBJECTS))] if generator.random() < 0.1 else word for word in words]

    def line(n: int) -> dict:
        film, question = f"lsmdc_{n // 300}_A_Film", [*sentences["answer"][n][:6], "?"]
        frame = f"{film}/{film}_00.37.33.594-00.37.54.485@{n // 3}"
        record = {"movie": film, "objects": _OBJECTS[n // 3 % 7 :] + _OBJECTS[: n // 3 % 7], "interesting_scores": [0]}
        record |= {"answer_likelihood": "possible", "img_fn": f"{frame}.jpg", "metadata_fn": f"{frame}.json"}
        record |= {"question_orig": " ".join(question), "question": tagged(question)}
        for field, each in sentences.items():
            sources = [*generator.choices(range(len(each)), k=3), n]
            record |= {f"{field}_orig": pairs[field][1][n][0], f"{field}_match_iter": [1, 2, 3, 0]}
            record |= {f"{field}_sources": sources, f"{field}_choices": [tagged(each[at]) for at in sources]}
            record[f"{field}_label"] = 3
        names = {"img_id": f"val-{n // 3}", "annot_id": f"val-{n}", "match_fold": "val-0"}
        return record | names | {"question_number": n % 3, "match_index": n}

    numbers = range(len(rationales[0]))
    guesses = [{"id": f"val-{n}", **{field: each[0][n] for field, each in pairs.items()}} for n in numbers]
    return write_lines(folder / "guesses.jsonl", guesses), write_lines(folder / "vcr.jsonl", map(line, numbers))


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_lines(path: Path, records: Iterable[dict]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def pair_files(folder: Path, rationales: Pairs, answers: Pairs | None = None) -> tuple[Path, Path]:
    """A predictions file and a references file."""
    folder.mkdir()
    fields = {"rationale": rationales} | ({"answer": answers} if answers else {})
    predictions, references = (
        [{"id": n, **{field: pairs[side][n] for field, pairs in fields.items()}} for n in range(len(rationales[0]))]
        for side in (0, 1)
    )
    return write_lines(folder / "preds.jsonl", predictions), write_lines(folder / "refs.jsonl", references)
