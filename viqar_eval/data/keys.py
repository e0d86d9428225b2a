"""What files call their ids, texts and images, and the choice among the keys of a file of no known shape."""

import re
import shlex
from collections.abc import Collection, Mapping
from itertools import product
from typing import Any, Literal

from viqar_eval.errors import InputError

Role = Literal["predictions", "references"]

Keys = dict[str, list[str]]
"""For each meaning that a file has, its key; several only for numbered references."""

TEXT = "text"
"""The meaning of a lone text that the file calls neither an answer nor a rationale."""
TEXTS = ("answer", "rationale", TEXT)
OPTION: dict[Role, str] = {"predictions": "--pred-key", "references": "--ref-key"}


def _names(*parts: str) -> set[str]:
    """Each way to take one word from each part."""
    return set(map("".join, product(*map(str.split, parts))))


_MODELS = "pred predict predicted model generated gen"
_TRUE = "gold gt true correct ref reference groundtruth expected"
_ANSWER = "answer answers ans label labels"
_RATIONALE = "rationale rationales explanation explanations reason reasons"
_IMAGE = "image img picture pic photo"

# Each meaning has tiers of folded names. An earlier tier wins, and the texts and ids of one tier compete.
_ID = [
    {"id"},
    _names("question annot pair q qa seg u p item sample example custom", "id"),
    _names("image img", "id"),
]
_PLAIN_ANSWER = [{"answer"}, _names("answers directanswer directanswers")]
_PLAIN_RATIONALE = [{"rationale"}, _names(_RATIONALE), _names("caption captions")]
NAMES: dict[Role, dict[str, list[set[str]]]] = {
    "predictions": {
        "id": _ID,
        "answer": [_names(_MODELS, _ANSWER), *_PLAIN_ANSWER, {"goldlabel"}],
        "rationale": [_names(_MODELS, _RATIONALE), *_PLAIN_RATIONALE],
        TEXT: [
            _names("prediction predictions pred predict predicted") | _names(_MODELS, "prediction text"),
            _names("reply response output completion generation generated hyp candidate")
            | _names(_MODELS, "reply response output"),
            _names("text hypothesis"),
        ],
        "question": [{"question"}],
        "choice": [],
    },
    "references": {
        "id": _ID,
        "answer": [_names(_TRUE, _ANSWER), *_PLAIN_ANSWER],
        "rationale": [_names(_TRUE, _RATIONALE), *_PLAIN_RATIONALE],
        TEXT: [
            _names("reference references ref refs groundtruth gold gt gts"),
            _names("text target targets label solution"),
        ],
        "question": [{"question"}, {"hypothesis"}],
        "choices": [{"choices"}, {"options"}],
        "right_choice": [{"correctchoiceidx"}],
        "image_id": [{"imageid"}, _names(f"{_IMAGE} flickr30k", "id")],
        "image": [{"imgfn"}, {"image"}, _names(_IMAGE) | _names(f"{_IMAGE} file", "name path file filename fn url")],
        "rationale_choices": [],
        "right_rationale_choice": [],
        "objects": [],
        "boxes": [{"metadatafn"}],
    },
}
_VAGUE = _names("text hypothesis caption captions target targets label solution")
"""Files use these for a prompt or for context as often as for the text to score."""
_CONTEXT = _names(
    "id idx index name path file url type split category source dataset task topic subject domain language "
    "difficulty level checkpoint version problem time timestamp date question prompt input query "
    "instruction image metadata choices options"
)
"""A key that ends in one of these words holds no text to score."""
_KNOWN = {name for names in NAMES.values() for tiers in names.values() for tier in tiers for name in tier}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_MOST_KEYS = 100


def fold(key: object) -> str:
    """
    >>> fold(" Question_ID")
    'questionid'
    """
    return re.sub(r"[\W_]", "", str(key)).lower()


def is_known(key: object) -> bool:
    return _unnumbered(fold(key)) in _KNOWN


def is_vague(key: str, role: Role) -> bool:
    return _unnumbered(fold(key)) in _VAGUE or (role == "predictions" and fold(key) == "goldlabel")


def names_context(key: str) -> bool:
    """
    >>> names_context("modelName"), names_context("model_says")
    (True, False)
    """
    return "".join(_WORD.findall(str(key))[-1:]).lower() in _CONTEXT


def names(key: str, meaning: str, role: Role, tiers: slice = slice(None)) -> bool:
    """Whether the key is among a meaning's names, or among those of some of its tiers."""
    return any(fold(key) in tier for tier in NAMES[role][meaning][tiers])


def names_an_output(key: str, field: str) -> bool:
    """Such as `pred_answer`, which cannot be a copy of the reference."""
    return names(key, field, "predictions", slice(1))


def names_an_id(key: str) -> bool:
    return names(key, "id", "references")


def names_an_item(key: str) -> bool:
    """An id that is not an image's."""
    return names(key, "id", "references", slice(2))


def name_a_record(keys: Collection[Any]) -> bool:
    """Whether these are the keys of one record, rather than the ids of many."""
    return len(keys) <= _MOST_KEYS and any(fold(key) in _KNOWN for key in keys)


def find(keys: list[str], meaning: str, file: str) -> str | None:
    """The key of one meaning, for a file whose other keys do not matter."""
    others = {each: "" for each in NAMES["references"] if each != meaning}
    return next(iter(choose(keys, "references", others, file).get(meaning, [])), None)


def clearly_references(keys: list[str]) -> list[str]:
    """`reference`, or `reference1` and `reference2`, and the like."""
    return _first_tier(keys, NAMES["references"][TEXT][:1], may_be_numbered=True)


def choose(keys: list[str], role: Role, picked: Mapping[str, str], file: str) -> Keys:
    """Decide by its name what each key means. `picked` holds settled choices, where an empty key means none."""
    free = [
        key
        for key in keys
        if key not in {picked.get(meaning) for meaning in (*TEXTS, "question", "choices", "right_choice")}
    ]
    found = {
        meaning: _first_tier(free, tiers, may_be_numbered=role == "references" and meaning in TEXTS)
        for meaning, tiers in NAMES[role].items()
    }
    found |= {meaning: [key] if key else [] for meaning, key in picked.items()}
    _settle_texts(found, {meaning for meaning, key in picked.items() if key}, role, file)
    for meaning in ("id", *TEXTS):
        if len(rivals := found[meaning]) > 1 and not _are_a_series(rivals):
            raise competition(file, rivals, f"the {meaning}", [remedy(role, meaning, key) for key in rivals])
    return {meaning: each if meaning in TEXTS else each[:1] for meaning, each in found.items() if each}


def remedy(role: Role, meaning: str, key: str) -> str:
    """
    >>> remedy("predictions", "id", "Unnamed: 0")
    "--pred-key 'id=Unnamed: 0'"
    """
    return f"{OPTION[role]} {shlex.quote(f'{meaning}={key}')}"


def competition(file: str, keys: list[str], what: str, remedies: list[str]) -> InputError:
    rivals = " and ".join(map(repr, keys[:4]))
    return InputError(f"{file}: {rivals} could each be {what}; pick one with {' or '.join(remedies[:4])}")


def _settle_texts(found: Keys, picked: set[str], role: Role, file: str) -> None:
    """Keep the lone text or the named fields."""
    fields = [meaning for meaning in ("answer", "rationale") if found[meaning]]
    if not found[TEXT] or not fields:
        return
    lone = found[TEXT][0]
    is_clear = _unnumbered(fold(lone)) in NAMES[role][TEXT][0] and not picked.intersection(fields)
    # Beside `prediction` or `reference`, a plain `answer` is the other side's text, or context.
    has_plain_answer = fields == ["answer"] and not names(found["answer"][0], "answer", role, slice(1))
    if TEXT in picked or (is_clear and has_plain_answer):
        found["answer"] = found["rationale"] = []
    elif is_clear and "rationale" in fields and (role == "predictions" or len(fields) == 1):
        remedies = [remedy(role, meaning, lone) for meaning in (TEXT, "answer")]
        raise competition(file, [lone, *found["rationale"]], "the text to score", remedies)
    else:
        found[TEXT] = []


def _first_tier(keys: list[str], tiers: list[set[str]], may_be_numbered: bool) -> list[str]:
    folded = {key: _unnumbered(fold(key)) if may_be_numbered else fold(key) for key in keys}
    return next(filter(None, ([key for key in keys if folded[key] in tier] for tier in tiers)), [])


def _are_a_series(keys: list[str]) -> bool:
    """`reference1, reference2`, or `reference, reference2`. Beside `answer_0`, a bare `answer` is something else."""
    numbers = [fold(key).removeprefix(_unnumbered(fold(keys[0]))) for key in keys]
    has_two_firsts = "" in numbers and bool({"0", "1"} & set(numbers))
    return all(not each or each.isdigit() for each in numbers) and len(set(numbers)) == len(keys) and not has_two_firsts


def _unnumbered(folded: str) -> str:
    return folded.rstrip("0123456789")
