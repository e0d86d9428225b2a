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


def name_a_record(keys: Collection[Any]) -> bool:
    """Whether these are the keys of one record, rather than the ids of many."""
    return len(keys) <= _MOST_KEYS and any(fold(key) in _KNOWN for key in keys)


def choose(keys: list[str], role: Role, picked: Mapping[str, str], file: str) -> Keys:
    """Decide what each key means. `picked` holds the user's own choices, as meaning: key."""
    names, option = _NAMES[role], _OPTION[role]
    chosen = {}
    for meaning, key in picked.items():
        if meaning not in names:
            raise InputError(f"{option} takes one of {', '.join(names)} before '=', not {meaning!r}")
        if key not in keys:
            raise InputError(f"{file} has no key {key!r}{did_you_mean(key, keys)}; it has {first_few(keys, 12)}")
        chosen[meaning] = [key]

    free = [key for key in keys if key not in {picked.get(meaning) for meaning in _TEXTS}]
    named = {meaning: _candidates(free, tiers, role, meaning) for meaning, tiers in names.items()}
    notes = []
    has_lone_text = TEXT in picked or any(_unnumbered(fold(key)) in names[TEXT][0] for key in named[TEXT])
    fields = [meaning for meaning in ("answer", "rationale") if meaning in picked or named[meaning]]
    if TEXT in picked or (has_lone_text and len(fields) < 2 and not picked.keys() & fields):
        # Beside `prediction` or `reference`, a lone `answer` is the other side's text, or context.
        if ignored := [key for meaning in fields for key in named[meaning] if TEXT not in picked]:
            notes.append(f"{file}: the {role} are under {named[TEXT][0]!r}, not {ignored[0]!r} (see {option})")
        named["answer"] = named["rationale"] = []
    elif fields:
        named[TEXT] = []

    for meaning, candidates in named.items():
        if meaning in chosen or not candidates:
            continue
        numbered = len({_unnumbered(fold(key)) for key in candidates}) == 1
        if len(candidates) > 1 and not (numbered and len(set(map(fold, candidates))) == len(candidates)):
            raise InputError(
                f"{file}: {' and '.join(map(repr, candidates))} could each be the {meaning}; "
                f"pick one with {option} {meaning}={candidates[0]}"
            )
        chosen[meaning] = candidates
    return Keys(chosen, notes)


def _candidates(keys: list[str], tiers: list[set[str]], role: Role, meaning: str) -> list[str]:
    may_be_numbered = role == "references" and meaning in _TEXTS
    folded = {key: _unnumbered(fold(key)) if may_be_numbered else fold(key) for key in keys}
    for tier in tiers:
        if found := [key for key in keys if folded[key] in tier]:
            return found
    return []


def _unnumbered(folded: str) -> str:
    return folded.rstrip("0123456789")
