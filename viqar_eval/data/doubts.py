"""Reasons to stop: a key that is not known could be the one to score.

Each refusal names the option that settles it, so no list of names has to be complete.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from viqar_eval.data import keys
from viqar_eval.data.choices import letter_index
from viqar_eval.data.records import FIELDS, Field, Item, are_labels
from viqar_eval.data.replies import right_option_of
from viqar_eval.data.replies.forms import is_label
from viqar_eval.data.tables import Table
from viqar_eval.data.values import is_list, unpacked
from viqar_eval.errors import InputError, first_few
from viqar_eval.text.answers import exact_form
from viqar_eval.text.language import language_of, word_count

_SAMPLE = 200
_NEARLY_ALL = 0.9
_ENOUGH_ITEMS, _MOST_LABELS = 20, 12
_CLASS_NAMES = frozenset("yes no maybe true false entailment neutral contradiction positive negative real fake".split())
_CLASS_NUMBERS = frozenset("0123")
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
        if role == "references" and key == "target":
            _refuse_placeholder(table, key)
        if meaning in settled or not keys.is_vague(key, role) or len(table.keys) == 1:
            continue
        # Beside the references' sentences, a column of labels is one to slice on.
        rivals = _other_texts(table, chosen, _SENTENCE if (role, meaning) == ("references", "rationale") else 1)
        rivals = [other for other in rivals if role == "predictions" or not _names_an_output(other)]
        if rivals:
            is_alone = role == "predictions" and len(chosen.keys() & keys.TEXTS) == 1
            remedies = [keys.remedy(role, keys.TEXT if is_alone else meaning, each) for each in rivals]
            raise keys.competition(
                table.name, [*rivals, key], f"the {role}", [*remedies, keys.remedy(role, meaning, key)]
            )
        # A reply may repeat its question, but does not end with it.
        sample = [str(text).rstrip()[-1 if role == "predictions" else 0 :] for text in table.column(key)[:_SAMPLE]]
        if len(sample) > 2 and all("?" in text for text in sample):
            option = keys.OPTION[role]
            raise InputError(f"{table.name}: {key!r} holds questions; name the {role} with {option} {meaning}=KEY")


def _refuse_placeholder(table: Table, key: str) -> None:
    """Where a dataset has no column `answer`, as TextVQA and OK-VQA have none, lmms-eval logs that word itself."""
    if all(value == "answer" for value in table.column(key)[:_SAMPLE]):
        remedy = ", or --ref-key answer=doc.answers" * table.has("doc.answers")
        raise InputError(
            f"{table.name}: {key!r} is only the word 'answer'; give the dataset's own file as the references{remedy}"
        )


def refuse_if_beside_a_reply(table: Table, chosen: keys.Keys, settled: Mapping[str, str]) -> None:
    """Beside `response`, a plain `answer` or `reason` is the model's only if it was taken from that reply."""
    if settled.keys() & keys.TEXTS or not (reply := next(filter(_names_an_output, _unused(table, chosen)), None)):
        return
    replies = list(map(keys.fold, table.column(reply)[:_SAMPLE]))
    for field in (field for field in FIELDS if field in chosen and not keys.names_an_output(chosen[field][0], field)):
        parts = map(keys.fold, table.column(key := chosen[field][0]))
        inside = sum(part in whole or part == "none" for part, whole in zip(parts, replies, strict=False))
        if inside < _NEARLY_ALL * len(replies) and not _is_constant(replies):
            remedies = [keys.remedy("predictions", keys.TEXT, reply), keys.remedy("predictions", field, key)]
            raise keys.competition(table.name, [reply, key], "the predictions", remedies)


def refuse_if_copied(
    table: Table, chosen: keys.Keys, settled: Mapping[str, str], texts: Mapping[str, list[str]], items: Sequence[Item]
) -> None:
    """People save predictions by adding their model's output to a copy of each reference's record.

    So a plain `answer` or `output` that repeats the references is scored only if no other key could be the model's.
    """
    others = [key for key in _unused(table, chosen) if not _names_part_of_an_item(key)]
    likely = sorted(set(_other_texts(table, chosen, 1)).intersection(others), key=lambda key: not _names_an_output(key))
    present = [meaning for meaning in keys.TEXTS if meaning in texts]
    doubted = [each for each in present if each not in settled and not keys.names_an_output(chosen[each][0], each)]
    has_sure_sibling = any(keys.names_an_output(chosen[each][0], each) for each in present)
    if not (others or has_sure_sibling):
        return
    copied = {meaning: _share_copied(texts[meaning], items, meaning) for meaning in doubted}
    for meaning, share in copied.items():
        key = chosen[meaning][0]
        rivals = likely or (others if share == 1 and meaning != keys.TEXT else [])
        if share < _NEARLY_ALL or not (rivals or (share == 1 and has_sure_sibling)):
            continue
        is_alone = all(copied.get(each, 0) >= _NEARLY_ALL for each in present) or any(map(_names_an_output, rivals))
        remedies = [keys.remedy("predictions", keys.TEXT if is_alone else meaning, each) for each in rivals[:4]]
        advice = (
            f"name the predictions with {' or '.join(remedies)}"
            if rivals
            else f"leave it out with --pred-key {meaning}="
        )
        raise InputError(
            f"{table.name}: {key!r} repeats the references; {advice}, or confirm with "
            + keys.remedy("predictions", meaning, key)
        )


def refuse_if_options(table: Table, chosen: keys.Keys, settled: Mapping[str, str]) -> None:
    """Several answers beside the number of the right one are options, and not references."""
    if settled.keys() & {"answer", "right_choice"} or "choices" in chosen or not (names := chosen.get("answer")):
        return
    if len(names) > 1 or is_list(unpacked(table.column(names[0])[0])):
        for key in _unused(table, chosen):
            is_an_index = all(type(value) is not bool and len(str(value)) == 1 for value in table.column(key)[:_SAMPLE])
            if is_an_index and any(word in keys.fold(key) for word in ("label", "correct", "right", "gold", "target")):
                options = names[0] if len(names) == 1 else "KEY, with all the options in one list,"
                raise InputError(
                    f"{table.name}: {key!r} may say which of the answers is right; if so, give "
                    f"--ref-key choices={options} --ref-key right_choice={key}, and if all are, --ref-key right_choice="
                )


def refuse_if_letters(answers: list[str], items: Sequence[Item], references: str) -> None:
    letters = sum(len(text) <= 3 and letter_index(text.rstrip(".")) is not None for text in answers)
    if letters > max(2, len(answers) / 2) and not any(
        right_option_of(item) is not None or item.choices for item in items
    ):
        raise InputError(
            f"most answers are letters, but {references} has neither letters nor options; name its options with "
            "--ref-key choices=KEY, and an index of the right one with --ref-key right_choice=KEY"
        )


def refuse_if_indices(answers: list[str], items: Sequence[Item]) -> None:
    """They could be counted from 0 or from 1."""
    numbered = (item for text, item in zip(answers, items, strict=True) if len(text) == 1 and text.isdigit())
    options = (item.choices["answer"].options for item in numbered if "answer" in item.choices)
    indices = sum(not any(exact_form(option)[:1].isdigit() for option in each) for each in options)
    if indices > max(2, len(answers) / 2):
        raise InputError(
            "most answers are numbers, but the options are not; give each number's letter, "
            f"as in --label {int('0' not in answers)}=A"
        )


def doubt_about_labels(answers: list[str], items: Sequence[Item], given: Mapping[str, str]) -> str | None:
    """Many answers name a class that the references lack, and some class of theirs is never named.

    Only the usual names of classes count, and those that the user gave. Other nonsense is simply wrong.
    """
    theirs = _few_labels(text for item in items for text in item.answer) if len(items) >= _ENOUGH_ITEMS else set()
    if len(theirs) < 2:
        return None
    names = _CLASS_NAMES | (_CLASS_NUMBERS if not any(map(str.isdigit, theirs)) else set())
    names = (names | set(map(exact_form, given.values()))) - given.keys() - theirs
    forms = Counter(map(cache(exact_form), filter(is_label, answers)))
    if 4 * sum(forms[name] for name in names) < len(answers) or theirs <= forms.keys():
        return None
    return (
        f"many answers are {first_few(sorted(names & forms.keys()))}, but the references are "
        f"{first_few(sorted(theirs))}; say which is which with --label ANSWER=LABEL, once for each"
    )


def _few_labels(texts: Iterable[str]) -> set[str]:
    """The distinct texts in their exact form, if they are few and short."""
    spellings: set[str] = set()
    for text in texts:
        spellings.add(text)
        if len(spellings) > _MOST_LABELS:
            return set()
    return set(map(exact_form, spellings)) if all(map(is_label, spellings)) else set()


def refuse_if_labels(table: Table, chosen: keys.Keys, settled: Mapping[str, str], rationales: list[str]) -> None:
    """A lone text of a word or two is no rationale, where another key holds sentences."""
    rivals = (
        []
        if keys.TEXT in settled
        else [key for key in _other_texts(table, chosen, _SENTENCE) if not keys.is_known(key)]
    )
    if rivals and are_labels([(text,) for text in rationales]):
        rivals += chosen[keys.TEXT]
        raise keys.competition(
            table.name, rivals, "the rationale", [keys.remedy("predictions", "rationale", key) for key in rivals]
        )


def refuse_if_split_differently(predictions: Mapping[Field, list[str]], items: Sequence[Item]) -> None:
    """Chinese that is split into words matches nothing in Chinese that is not."""
    for field, texts in predictions.items():
        joined = [text.replace(" ", "") for item in items for text in item.references(field)]
        if language_of(texts) == "unspaced" == language_of(joined) and not are_labels([(text,) for text in joined]):
            raise InputError("the references are split into words, but the predictions are not; split both or neither")


def _other_texts(table: Table, chosen: keys.Keys, least_words: int) -> list[str]:
    samples = {key: table.column(key)[:_SAMPLE] for key in _unused(table, chosen) if not keys.names_context(key)}
    return [key for key, each in samples.items() if _holds_texts(each, least_words) and not _is_a_setting(key, each)]


def _is_a_setting(key: str, values: list[Any]) -> bool:
    """Such as the model's name. A system that always says yes is not one."""
    return _is_constant(values) and not _names_an_output(key) and str(values[0]).lower() not in ("yes", "no")


def _is_constant(values: list[Any]) -> bool:
    return len(values) > 2 and len(set(map(str, values))) == 1


def _names_an_output(key: str) -> bool:
    return keys.names(key, keys.TEXT, "predictions", slice(2))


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


def _share_copied(texts: list[str], items: Sequence[Item], meaning: str) -> float:
    return max(_share_copied_from(texts, items, field) for field in FIELDS if meaning in (field, keys.TEXT))


def _share_copied_from(texts: list[str], items: Sequence[Item], field: Field) -> float:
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
