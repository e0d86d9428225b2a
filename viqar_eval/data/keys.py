"""The names that files give to ids, answers and rationales, and the choice among them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from viqar_eval.errors import InputError, did_you_mean, first_few

Role = Literal["predictions", "references"]

TEXT = "text"
"""A lone text that the file calls neither an answer nor a rationale."""

# Each meaning has tiers of folded names. An earlier tier wins; names within one tier compete.
_COMMON = {
    "id": [
        {"id"},
        {"questionid", "annotid", "pairid", "qid", "qaid", "segid", "uid", "itemid", "sampleid", "exampleid"},
        {"imageid", "imgid"},
    ],
    "answer": [{"answer"}, {"answers", "directanswer", "directanswers", "goldlabel"}],
    "rationale": [
        {"rationale"},
        {"rationales", "explanation", "explanations", "reason", "reasons", "caption", "captions"},
    ],
}
_NAMES: dict[Role, dict[str, list[set[str]]]] = {
    "predictions": {
        **_COMMON,
        "answer": [{"predanswer", "predictedanswer", "generatedanswer"}, *_COMMON["answer"]],
        "rationale": [
            {f"{how}{what}" for how in ("pred", "predicted", "generated") for what in ("rationale", "explanation")},
            *_COMMON["rationale"],
        ],
        TEXT: [
            {"prediction", "predictions", "pred"},
            {"text", "hyp", "hypothesis", "candidate", "output", "response", "generated", "generatedtext"},
        ],
    },
    "references": {
        **_COMMON,
        TEXT: [{"reference", "references", "ref", "refs"}, {"text", "target", "targets", "gt", "gts"}],
        "question": [{"question"}, {"hypothesis"}],
        "image_id": [{"imageid"}, {"imgid", "flickr30kid"}, {"imgfn", "imagename", "image"}],
    },
}
_KNOWN = {name for names in _NAMES.values() for tiers in names.values() for tier in tiers for name in tier}
_MOST_KEYS = 100
_OPTION = {"predictions": "--pred-key", "references": "--ref-key"}
_TEXTS = ("answer", "rationale", TEXT)


@dataclass(frozen=True)
class Keys:
    """For each meaning that a file has, its key; several only for numbered references."""

    chosen: dict[str, list[str]]
    notes: list[str] = field(default_factory=list)
    rival: str | None = None
    """A key such as `output` that was passed over for a named field."""

    @property
    def texts(self) -> dict[str, list[str]]:
        return {meaning: self.chosen[meaning] for meaning in _TEXTS if meaning in self.chosen}

    def one(self, meaning: str) -> str | None:
        return self.chosen[meaning][0] if meaning in self.chosen else None


def fold(key: object) -> str:
    """
    >>> fold(" Question_ID")
    'questionid'
    """
    return re.sub(r"[\W_]", "", str(key)).lower()


def is_known(folded: str) -> bool:
    return _unnumbered(folded) in _KNOWN


def names_an_id(key: str) -> bool:
    return any(fold(key) in tier for tier in _COMMON["id"])


def names_an_item(key: str) -> bool:
    """An id that is not an image's."""
    return any(fold(key) in tier for tier in _COMMON["id"][:2])


def id_key(keys: list[str], file: str) -> str | None:
    """For a file whose other keys do not matter."""
    return choose(list(filter(names_an_id, keys)), "references", {}, file).one("id")


def name_a_record(keys: Collection[Any]) -> bool:
    """Whether these are the keys of one record, rather than the ids of many."""
    return len(keys) <= _MOST_KEYS and any(fold(key) in _KNOWN for key in keys)


def choose(keys: list[str], role: Role, picked: Mapping[str, str], file: str) -> Keys:
    """Decide what each key means. `picked` holds the user's own choices, as meaning: key."""
    names, option = _NAMES[role], _OPTION[role]
    for meaning, key in picked.items():
        if meaning not in names:
            raise InputError(f"{option} takes one of {', '.join(names)} before '=', not {meaning!r}")
        if key not in keys:
            raise InputError(f"{file} has no key {key!r}{did_you_mean(key, keys)}; it has {first_few(keys, 12)}")

    free = [key for key in keys if key not in {picked.get(meaning) for meaning in _TEXTS}]
    found = {
        meaning: [picked[meaning]]
        if meaning in picked
        else _candidates(free, tiers, role == "references" and meaning in _TEXTS)
        for meaning, tiers in names.items()
    }
    passed_over = _settle_texts(found, picked, role, file)
    chosen = {meaning: candidates for meaning, candidates in found.items() if candidates}
    for meaning, candidates in chosen.items():
        if len(candidates) > 1 and not _are_a_series(candidates):
            raise _competition(file, candidates, f"the {meaning}", f"{option} {meaning}={candidates[0]}")

    used = [key for meaning in _TEXTS for key in chosen.get(meaning, [])]
    unused = [key for key in keys if key not in used and _names_a_text(key, role) and [key] not in chosen.values()]
    notes = [f"{file}: read {first_few(used)}, not {first_few(unused)} (see {option})"] if used and unused else []
    return Keys(chosen, [] if picked.keys() & _TEXTS else notes, passed_over)


def _settle_texts(found: dict[str, list[str]], picked: Mapping[str, str], role: Role, file: str) -> str | None:
    """Keep the lone text or the named fields, and return the lone text's key if it lost without the user's word."""
    fields = [meaning for meaning in ("answer", "rationale") if found[meaning]]
    if not found[TEXT] or not fields:
        return None
    lone = found[TEXT][0]
    is_clear = _unnumbered(fold(lone)) in _NAMES[role][TEXT][0] and not picked.keys() & fields
    # Beside `prediction` or `reference`, a lone `answer` is the other side's text, or context.
    if TEXT in picked or (is_clear and fields == ["answer"]):
        found["answer"] = found["rationale"] = []
        return None
    if is_clear and (role == "predictions" or len(fields) == 1):
        option, rivals = _OPTION[role], [lone, *found["rationale"]]
        raise _competition(file, rivals, "the text to score", f"{option} text={lone} or {option} answer={lone}")
    found[TEXT] = []
    return None if picked.keys() & fields or fold(lone) == "hypothesis" else lone


def _competition(file: str, keys: list[str], what: str, remedy: str) -> InputError:
    return InputError(f"{file}: {' and '.join(map(repr, keys))} could each be {what}; pick one with {remedy}")


def _are_a_series(keys: list[str]) -> bool:
    """`reference1, reference2`, or `reference, reference2`. Beside `answer_0`, a bare `answer` is something else."""
    numbers = [fold(key).removeprefix(_unnumbered(fold(keys[0]))) for key in keys]
    has_two_firsts = "" in numbers and bool({"0", "1"} & set(numbers))
    return all(not each or each.isdigit() for each in numbers) and len(set(numbers)) == len(keys) and not has_two_firsts


def _names_a_text(key: str, role: Role) -> bool:
    return any(_candidates([key], _NAMES[role][meaning], False) for meaning in _TEXTS) and fold(key) != "hypothesis"


def _candidates(keys: list[str], tiers: list[set[str]], may_be_numbered: bool) -> list[str]:
    folded = {key: _unnumbered(fold(key)) if may_be_numbered else fold(key) for key in keys}
    for tier in tiers:
        if found := [key for key in keys if folded[key] in tier]:
            return found
    return []


def _unnumbered(folded: str) -> str:
    return folded.rstrip("0123456789")
