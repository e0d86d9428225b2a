"""Reasons to stop: a key that is not known could be the one to score.

Each refusal names the option that settles it, so no list of names has to be complete.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from viqar_eval.data import keys
from viqar_eval.data.records import FIELDS, Field, Item, are_labels
from viqar_eval.data.tables import Table
from viqar_eval.data.values import is_list
from viqar_eval.errors import InputError
from viqar_eval.text.language import language_of, word_count

_SAMPLE = 200
_NEARLY_ALL = 0.9
_SENTENCE = 3
"""In words, at least."""


def check_picked(table: Table, picked: Mapping[str, str], role: keys.Role) -> None:
    for meaning, key in picked.items():
        if meaning not in keys.NAMES[role]:
            known = ", ".join(keys.NAMES[role])
            raise InputError(f"{keys.OPTION[role]} takes one of {known} before '=', not {meaning!r}")
        if key:
            table.require(key)


def refuse_if_vague(table: Table, chosen: keys.Keys, settled: Mapping[str, str], role: keys.Role) -> None:
    """`text` may be the prompt and `caption` the context, so they are read only if nothing else could be meant."""
    for meaning in keys.TEXTS:
        key = chosen.get(meaning, [""])[0]
        if meaning in settled or not keys.is_vague(key, role) or len(table.keys) == 1:
            continue
        # Beside the references' sentences, a column of labels is one to slice on.
        rivals = _other_texts(table, chosen, _SENTENCE if (role, meaning) == ("references", "rationale") else 1)
        if rivals:
            remedies = [f"{keys.OPTION[role]} {meaning}={each}" for each in (*rivals, key)]
            raise keys.competition(table.name, [*rivals, key], f"the {role}", remedies)
        sample = table.column(key)[:_SAMPLE]
        if len(sample) > 2 and all(isinstance(text, str) and text.rstrip().endswith("?") for text in sample):
            option = keys.OPTION[role]
            raise InputError(f"{table.name}: {key!r} holds questions; name the {role} with {option} {meaning}=KEY")


def refuse_if_copied(
    table: Table, chosen: keys.Keys, settled: Mapping[str, str], texts: Mapping[str, list[str]], items: Sequence[Item]
) -> None:
    """People save predictions by adding their model's output to a copy of each reference's record.

    So a plain `answer` that repeats the references is scored only if no other key could hold the output.
    """
    others = [key for key in _unused(table, chosen) if not _names_part_of_an_item(key)]
    outputs = [key for key in others if keys.names(key, keys.TEXT, "predictions")]
    named_as_models = [field for field in FIELDS if field in chosen and keys.names_an_output(chosen[field][0], field)]
    for field in FIELDS:
        if field not in texts or field in settled or field in named_as_models or not (others or named_as_models):
            continue
        key, copied = chosen[field][0], _share_copied(texts[field], items, field)
        if rivals := (outputs or others) if copied == 1 else outputs if copied >= _NEARLY_ALL else []:
            meaning = keys.TEXT if outputs or len(texts) == 1 else field
            remedies = " or ".join(f"--pred-key {meaning}={each}" for each in rivals[:4])
            raise InputError(
                f"{table.name}: {key!r} repeats the references; name the predictions with {remedies}, "
                f"or confirm with --pred-key {field}={key}"
            )
        if copied == 1:
            raise InputError(
                f"{table.name}: {key!r} repeats the references; leave it out with --pred-key {field}=, "
                f"or confirm with --pred-key {field}={key}"
            )


def refuse_if_labels(table: Table, chosen: keys.Keys, settled: Mapping[str, str], rationales: list[str]) -> None:
    """A lone text of a word or two is no rationale, where another key holds sentences."""
    rivals = (
        []
        if keys.TEXT in settled
        else [key for key in _other_texts(table, chosen, _SENTENCE) if not keys.is_known(key)]
    )
    if rivals and are_labels([(text,) for text in rationales]):
        rivals += chosen[keys.TEXT]
        raise keys.competition(table.name, rivals, "the rationale", [f"--pred-key rationale={key}" for key in rivals])


def refuse_if_split_differently(predictions: Mapping[Field, list[str]], items: Sequence[Item]) -> None:
    """Chinese that is split into words matches nothing in Chinese that is not."""
    for field, texts in predictions.items():
        joined = [text.replace(" ", "") for item in items for text in item.references(field)]
        if language_of(texts) == "unspaced" == language_of(joined) and not are_labels([(text,) for text in joined]):
            raise InputError("the references are split into words, but the predictions are not; split both or neither")


def _other_texts(table: Table, chosen: keys.Keys, least_words: int) -> list[str]:
    others = (key for key in _unused(table, chosen) if not keys.names_context(key))
    return [key for key in others if _holds_texts(table.column(key)[:_SAMPLE], least_words)]


def _unused(table: Table, chosen: keys.Keys) -> list[str]:
    used = {key.partition(".")[0] for each in chosen.values() for key in each} | set().union(*chosen.values())
    return [key for key in table.keys if key not in used and key != "Unnamed: 0"]


def _names_part_of_an_item(key: str) -> bool:
    meanings = keys.NAMES["references"].keys() - set(keys.TEXTS)
    return key == "index" or any(keys.names(key, meaning, "references") for meaning in meanings)


def _holds_texts(values: list[Any], least_words: int) -> bool:
    def is_text(value: Any) -> bool:
        if isinstance(value, str):
            return word_count(value) >= least_words and not _is_fraction(value)
        inner = value.values() if isinstance(value, dict) else value if is_list(value) else ()
        return any(isinstance(each, str | dict) and is_text(each) for each in inner)

    return any(map(is_text, values))


def _is_fraction(cell: str) -> bool:
    return "." in cell and cell.replace(".", "", 1).lstrip("-").isdigit()


def _share_copied(texts: list[str], items: Sequence[Item], field: Field) -> float:
    def is_copy(text: str, item: Item) -> bool:
        spellings = list(item.references(field))
        if (choices := item.choices.get(field)) and choices.right is not None:
            spellings += [choices.option(choices.right), chr(ord("A") + choices.right), str(choices.right)]
        return keys.fold(text) in map(keys.fold, spellings)

    step = max(1, len(items) // (5 * _SAMPLE))
    pairs = [
        (text, item) for text, item in zip(texts[::step], items[::step], strict=True) if text and item.references(field)
    ]
    return sum(is_copy(text, item) for text, item in pairs) / max(1, len(pairs))
