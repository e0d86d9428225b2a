"""The texts that `support` learns from and is tested on. All are drawn from ../shared, the same on every run."""

import csv
import hashlib
import json
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from viqar_eval.data.records import Field, Item, commonest
from viqar_eval.metrics.batch import Batch
from viqar_eval.study.rated import RatedText, read_rated

DATA = Path(__file__).parents[2] / "shared" / "data"
LABELS = Path(__file__).with_name("support_labels")
RATED_FILES = ["ofax.jsonl", "marco_all.csv", "nrqa_mhpgm.csv"]
_FLICKR_IMAGE = re.compile(r"\d+\.jpg")
_SCALES = {"marco_all": (1, 5), "nrqa_mhpgm": (0.2, 1)}


class Example(NamedTuple):
    id: str
    field: Field
    question: str
    answer: str
    """The right answer, which a rationale has to justify. Empty for an answer."""
    references: tuple[str, ...]
    prediction: str

    @property
    def source(self) -> str:
        return self.id.partition("/")[0]

    @property
    def item(self) -> Item:
        texts = (self.references, ()) if self.field == "answer" else ((self.answer,), self.references)
        return Item(self.id, *texts, self.question)


class Labelled(NamedTuple):
    example: Example
    score: float
    """From 0 to 1."""


def batch_of(examples: Sequence[Example]) -> Batch:
    (field,) = {each.field for each in examples}
    predictions, references = [each.prediction for each in examples], [each.references for each in examples]
    return Batch.of(predictions, references, [each.item for each in examples], field)


def _hash(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest(), 16)


def rated(held_out: bool) -> list[RatedText]:
    """People's ratings. Two images in five, or two questions in five where there is no image, are held out."""
    sides: dict[bool, list[RatedText]] = {False: [], True: []}
    for text in (text for name in RATED_FILES for text in read_rated(DATA / "rated" / name)):
        sides[_hash(text.item.image or text.item.question) % 5 < 2].append(text)
    # A few of Flickr30k's images were saved once for each of their statements, and so fell on both sides.
    seen = {image for text in sides[False] for image in _FLICKR_IMAGE.findall(text.item.id)}
    sides[True] = [text for text in sides[True] if seen.isdisjoint(_FLICKR_IMAGE.findall(text.item.id))]
    return sides[held_out]


def example_of(text: RatedText) -> Example:
    item, dataset = text.item, text.item.extra["dataset"]
    answer = commonest(item.answer) if text.field == "rationale" else ""
    key = f"rated-{dataset}/{item.id.removeprefix(f'{dataset}/')}"
    return Example(key, text.field, item.question, answer, item.references(text.field), text.prediction)


def _json(name: str) -> Any:
    text = (DATA / name).read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()] if name.endswith(".jsonl") else json.loads(text)


def _csv(name: str) -> list[dict[str, str]]:
    with (DATA / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _shown(dataset: str) -> set[str]:
    """The ids of the questions that OFA-X's raters may have been shown. Their images are left out."""
    return {each["id"].partition("/")[2] for each in _json("images/items.jsonl") if each["dataset"] == dataset}


def _barred_coco_images() -> set[int]:
    return {int(key) // 1000 for key in _shown("vqax")}


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", text.lower())) - {"a", "an", "the", "is", "are"}


def _nearest(text: str, others: Sequence[frozenset[str]]) -> int:
    """Borrowing the rationale of a like question gives what a small model writes: fluent, and often unfounded."""
    words = _words(text)
    return max(range(len(others)), key=lambda index: len(words & others[index]) / len(words | others[index]))


def _vqax(draw: random.Random) -> Iterator[Example]:
    barred, known = _barred_coco_images(), _json("vqax/vqaX_test.json")
    keys = [key for key in known if int(key) // 1000 not in barred]
    for run, rationales, answers in ("nlxgpt_full", 600, 100), ("nlxgpt_full_greyscale", 300, 60):
        outputs = {str(each["image_id"]): each["caption"].partition(" because ") for each in _json(f"vqax/{run}.json")}
        for place, key in enumerate(draw.sample(keys, rationales + answers)):
            question, right = known[key]["question"], [each["answer"] for each in known[key]["answers"]]
            answer, _, rationale = outputs[key]
            if place < rationales:
                references = tuple(known[key]["explanation"][: 3 if place % 5 == 0 else 1])
                yield Example(f"vqax/{run}/{key}", "rationale", question, commonest(right), references, rationale)
            else:
                yield Example(f"vqax-answer/{run}/{key}", "answer", question, "", (commonest(right),), answer)
    for key in draw.sample(keys, 200):
        reference, *_, other = known[key]["explanation"]
        answer = commonest([each["answer"] for each in known[key]["answers"]])
        yield Example(f"vqax/person/{key}", "rationale", known[key]["question"], answer, (reference,), other)


def _esnlive(draw: random.Random) -> Iterator[Example]:
    barred, captions = {key.partition("#")[0] for key in _shown("esnlive")}, _json("esnlive/captions.json")
    rows = _csv("esnlive/esnlive_dev.csv") + _csv("esnlive/esnlive_test.csv")
    rows = [row for row in rows if row["Flickr30kID"] not in barred and row["Flickr30kID"] in captions]
    draw.shuffle(rows)
    asked, lenders = rows[:1100], defaultdict(list)
    for row in rows[1100:8000]:
        lenders[row["gold_label"]].append(row)
    words = {label: [_words(row["hypothesis"]) for row in own] for label, own in lenders.items()}
    for place, row in enumerate(asked):
        label, own = row["gold_label"], row["explanation"]
        siblings = [each for each in lenders[label] if each["Flickr30kID"] == row["Flickr30kID"]]
        if place < 450:
            kind, reference, text = "own", captions[row["Flickr30kID"]], own
            if siblings and place % 2:
                reference = siblings[0]["explanation"]
        elif place < 600 and siblings:
            nearest = _nearest(row["hypothesis"], [_words(each["hypothesis"]) for each in siblings])
            kind, reference, text = "same-image", own, siblings[nearest]["explanation"]
        else:
            nearest = _nearest(row["hypothesis"], words[label])
            kind, reference, text = "borrowed", own, lenders[label][nearest]["explanation"]
        yield Example(f"esnlive/{kind}/{row['pairID']}", "rationale", row["hypothesis"], label, (reference,), text)


def _vcr_text(tokens: list[Any], objects: list[str]) -> str:
    words = [each if isinstance(each, str) else " and ".join(f"{objects[tag]}{tag}" for tag in each) for each in tokens]
    return re.sub(r" (?=[.,?!])| (?=')|(?<=') ", "", " ".join(words))


def vcr_lines(name: str = "val_sample") -> Iterator[tuple[str, str, list[str], list[str]]]:
    """The id, the question, the answers and the rationales of each line, the right one first."""
    lines, shown = _json(f"vcr/{name}.jsonl"), _shown("vcr") if name == "val_sample" else set()
    barred = {line["img_fn"] for line in lines if line["annot_id"] in shown}
    for line in lines:
        if line["img_fn"] not in barred:
            answers, rationales = (
                [_vcr_text(each, line["objects"]) for each in line[f"{field}_choices"]]
                for field in ("answer", "rationale")
            )
            answers.insert(0, answers.pop(line["answer_label"]))
            rationales.insert(0, rationales.pop(line["rationale_label"]))
            yield line["annot_id"], _vcr_text(line["question"], line["objects"]), answers, rationales


def _vcr(draw: random.Random) -> Iterator[Example]:
    for key, question, answers, (right, *wrong) in vcr_lines():
        for number, text in enumerate(wrong[:2]):
            yield Example(f"vcr/wrong-{number}/{key}", "rationale", question, answers[0], (right,), text)
        yield Example(f"vcr/right/{key}", "rationale", question, answers[0], (wrong[2],), right)
        yield Example(f"vcr-answer/wrong/{key}", "answer", question, "", (answers[0],), answers[1])
    for key, question, answers, _ in draw.sample(list(vcr_lines("gd_vcr_val")), 100):
        yield Example(f"vcr-answer/gd/{key}", "answer", question, "", (answers[0],), answers[1])


def _aokvqa(draw: random.Random) -> Iterator[Example]:
    barred, known = _barred_coco_images(), _json("aokvqa/aokvqa_v1p0_val.json")

    def example(source: str, each: dict[str, Any], text: str, references: int = 1) -> Example:
        key, right = f"{source}/{each['question_id']}", each["choices"][each["correct_choice_idx"]]
        if source.partition("/")[0].endswith("answer"):
            return Example(key, "answer", each["question"], "", (right,), text)
        return Example(key, "rationale", each["question"], right, tuple(each["rationales"][:references]), text)

    for model in "gpt-4o-2024-05-13", "llava-v1.5-7b", "qwen2.5-vl-7b-instruct":
        rows = [row for row in _csv(f"chat/aokvqa/{model}.csv") if known[int(row["index"])]["image_id"] not in barred]
        for place, row in enumerate(draw.sample(rows, 210)):
            each = known[int(row["index"])]
            if place < 140:
                yield example(f"chat/{model}", each, row["rationale"], 3 if place % 4 == 0 else 1)
            else:
                yield example(f"chat-answer/{model}", each, row["hypothesis" if place < 190 else "rationale"])
    free = [each for each in known if each["image_id"] not in barred]
    asked, lenders = free[:700], free[700:]
    words = [_words(" ".join([each["question"], *each["choices"]])) for each in lenders]
    for each in draw.sample(asked, 450):
        yield example("aokvqa/person", each, each["rationales"][-1])
    for each in draw.sample(asked, 130):
        lender = lenders[_nearest(" ".join([each["question"], *each["choices"]]), words)]
        yield example("aokvqa/borrowed", each, lender["rationales"][0])
    for each in draw.sample(asked, 240):
        yield example("aokvqa-answer/person", each, draw.choice(sorted({*each["direct_answers"], *each["choices"]})))


def unrated() -> list[Example]:
    """What the judge is asked about. None shares an image with a held-out rating."""
    drawn = [each for source in (_vqax, _esnlive, _vcr, _aokvqa) for each in source(random.Random(0))]
    drawn += [example_of(text) for text in rated(held_out=False) if text.field == "rationale"]
    return [each for each in drawn if each.prediction.strip()]


def judged() -> list[Labelled]:
    """Model-labelled."""
    with (LABELS / "judged.csv").open(encoding="utf-8", newline="") as file:
        ratings = {key: float(rating) for key, rating in list(csv.reader(file))[1:]}
    return [Labelled(each, (ratings[each.id] - 1) / 4) for each in unrated()]


def written() -> list[Labelled]:
    """Model-written and model-labelled."""
    texts = tomllib.loads((LABELS / "written.toml").read_text(encoding="utf-8"))
    return [
        Labelled(
            Example(f"vcr/written-{number}/{key}", "rationale", question, answer, (right,), text), (rating - 1) / 4
        )
        for key, question, (answer, *_), (right, *_) in vcr_lines()
        for number, (text, rating) in enumerate(texts.get(key, {}).items())
    ]


def by_people(held_out: bool) -> list[Labelled]:
    texts = rated(held_out)
    scales = (_SCALES.get(str(text.item.extra["dataset"]), (0, 1)) for text in texts)
    return [
        Labelled(example_of(text), (text.rating - worst) / (best - worst))
        for text, (worst, best) in zip(texts, scales, strict=True)
    ]
