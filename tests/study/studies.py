"""Made-up ratings, for the tests of studies."""

import json

from viqar_eval.study.key import load_key

QUALITY = {"secret-good": 4, "secret-poor": 2, "ground truth": 5}


def hand_in(study, rate):
    """Writes each rater's file, with `rate(rater, sample)` on every screen."""
    key = load_key(study.key)
    for rater, sheet in key.sheets.items():
        ratings = [rate(rater, key.samples[number]) for number in sheet]
        export = {"format": 1, "study": key.study, "rater": rater, "ratings": ratings}
        (study.key.parent / "ratings" / f"{rater}.json").write_text(json.dumps(export))
    return study.key.parent


def by_quality(rater, sample):
    return [QUALITY[sample.system]] * 5


def as_spelt(rater, sample):
    return [5, *(int(each.text) for each in sample.evidence)]
