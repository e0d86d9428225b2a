"""Small inputs, and the calls that the tests of reading share."""

import csv
import io
import json

import pytest

from viqar_eval import InputError, score

PREDICTIONS = [
    {"id": 1, "answer": "NA", "rationale": "the dog is running on the beach"},
    {"id": 2, "answer": "None", "rationale": 'a sign says "stop", in red; it is café sized'},
    {"id": 3, "answer": "007", "rationale": "two cats sleep"},
]


REFERENCES = [
    {"id": 1, "answer": "NA", "rationale": "a dog runs along the beach"},
    {"id": 2, "answer": "None", "rationale": "the café sign says stop"},
    {"id": 3, "answer": "7", "rationale": "two cats are asleep"},
]


METRICS = "exact-match,rouge-l,cider"


def values(predictions, references=REFERENCES, metrics=METRICS, **options):
    run = score(predictions, references, metrics, **options)
    return {(field, name): each.value for field, scores in run.scores.items() for name, each in scores.items()}


def as_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_csv(records, **dialect):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, list(records[0]), **dialect)
    writer.writeheader()
    writer.writerows(records)
    return stream.getvalue()


def renamed(records, **names):
    return [{names.get(key, key): value for key, value in record.items()} for record in records]


def refusal(predictions, references=REFERENCES, **options):
    with pytest.raises(InputError) as caught:
        score(predictions, references, "rouge-l", **options)
    return str(caught.value)


COCO = {
    "images": [{"id": 5}, {"id": 6}, {"id": 7}],
    "annotations": [
        {"id": 100, "image_id": 5, "caption": "A dog runs."},
        {"id": 101, "image_id": 6, "caption": "A bus in town."},
        {"id": 102, "image_id": 5, "caption": "A brown puppy."},
        {"id": 103, "image_id": 7, "caption": "Two birds."},
    ],
}


VCR = {
    "annot_id": "val-0",
    "objects": ["person", "dining table", "person"],
    "question": ["Why", "is", [0], "up", "?"],
    "answer_choices": [["No", "."], [[2, 0], "can", "'", "t", "reach", [1], "."]],
    "answer_label": 1,
    "rationale_choices": [["It", "is", [2], "'", "s", "turn", "."], ["No", "."]],
    "rationale_label": 0,
}
