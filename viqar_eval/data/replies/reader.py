"""The texts of a file of predictions as answers, rationales and chosen options."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from string import ascii_uppercase
from typing import Any, Literal

from viqar_eval.data import keys
from viqar_eval.data.predictions import Predictions
from viqar_eval.data.records import FIELDS, Field, Item, are_labels, is_blank
from viqar_eval.data.replies import Reply, as_option, marked_answer, read_reply, right_option_of
from viqar_eval.data.replies.cleaning import has_special_token, may_need_cleaning, own_turn, without_thinking
from viqar_eval.data.replies.forms import FORMS, is_label
from viqar_eval.data.values import as_text, one_line
from viqar_eval.errors import InputError, counted
from viqar_eval.text.answers import exact_form

ReplyFunction = Callable[[str], Any]
"""Gives the answer, or a pair of the answer and the rationale, or a dict with those keys; None if it cannot."""

_OVERWHELMING = 0.9
_RARE = {"rationale": 0.25, "answer": 0.75}
"""The share of a field's own texts that may look like whole replies. Answers to "why" often hold `because`."""
_FORMS_BUT_BECAUSE = tuple(form for form in FORMS if form.name != "because")


@dataclass
class ReadTexts:
    fields: dict[Field, list[str]]
    rule: str = "named fields"
    """How they were taken, as far as it can change a score."""
    options: list[int | None] | None = None
    """The option that each answer names, if that is known."""
    details: dict[str, list[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    are_replies: bool = False
    are_letters: bool = False
    """Most answers name an option by its letter, so the model must have seen the options."""

    def take_options(self, replies: list[Reply]) -> None:
        self.options = [each.option for each in replies]
        self.are_letters = 2 * sum(each.is_by_letter for each in replies) > len(replies)


@dataclass(frozen=True)
class ReplyReader:
    method: Literal["auto", "off"] | re.Pattern[str] | ReplyFunction = "auto"
    split_because: bool | None = None
    """True splits at `because` wherever it stands, and False nowhere."""
    name: str = "auto"
    """Of the method, for people and for gates."""
    second_reader: Callable[[list[str], list[Item]], list[Reply | None]] | None = None
    """It is given all the replies of a file that the method left unread."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """The references' name for each of the model's own labels, which are in their exact form."""

    def reply(self, text: str, item: Item, field: Field | None = None, preferred: Field | None = None) -> Reply:
        """One whole reply. `field` says what it is if it has no form; `preferred` is `References.preferred_part`."""
        reply = self._parts(text, item, field, preferred)
        if not self.labels:
            return reply
        said = letter_of(reply.option) if reply.is_by_letter and reply.option is not None else reply.answer
        if (label := self._relabelled(said)) == said:
            return reply
        return _as_answer(label, item)._replace(rationale=reply.rationale, form=reply.form)

    def _relabelled(self, answer: str) -> str:
        return self.labels.get(exact_form(answer), answer)

    def _parts(self, text: str, item: Item, field: Field | None, preferred: Field | None) -> Reply:
        if preferred and field == "rationale":
            return self._either_part(text, item, preferred)
        if self.method == "auto":
            forms = _FORMS_BUT_BECAUSE if self.split_because is False else FORMS
            reply = read_reply(text, item, None if self.split_because else field, forms)
            if field != "rationale" or reply.rationale:
                return reply
            if reply.is_by_letter and reply.option is not None and "rationale" in item.choices:
                return Reply("", letter_of(reply.option))  # It was asked to choose among the rationales.
            return reply if reply.form else Reply("", reply.answer)
        if self.method == "off":
            return Reply("", one_line(text)) if field == "rationale" else self._answer(text, item)
        answer, rationale = self._by_own_method(text, item)
        return self._answer(answer, item)._replace(rationale=rationale, form="own")

    def _either_part(self, text: str, item: Item, preferred: Field) -> Reply:
        """A short answer cannot be meant for long references."""
        is_said_to_be_a_rationale = preferred == "rationale" and item.answer  # A caption has no answer beside it.
        if self.method == "auto" and not is_said_to_be_a_rationale:
            text = without_thinking(own_turn(text))[0]
        reply = self._parts(text, Item(item.id), "rationale", None)
        may_be_meant = preferred == "answer" or not (is_said_to_be_a_rationale or reply.has_explanation)
        is_meant = may_be_meant and (not is_label(reply.answer) or all(map(is_label, item.rationale)))
        return reply._replace(rationale=reply.answer) if (is_meant and reply.answer) or not reply.rationale else reply

    def _answer(self, text: str, item: Item) -> Reply:
        return _as_answer(self._cleaned([text])[0], item)

    def _cleaned(self, texts: list[str]) -> list[str]:
        if self.method != "off" and may_need_cleaning("".join(texts)):
            texts = [without_thinking(text)[0] if may_need_cleaning(text) else text for text in texts]
        return list(map(one_line, texts))

    def read(
        self,
        columns: Mapping[str, list[str]],
        predictions: Predictions,
        items: Sequence[Item],
        available: Sequence[Field],
        only_field: Field | None,
        preferred: Field | None,
    ) -> ReadTexts:
        """`columns` are the raw texts by meaning, and `available` the fields that could be scored."""
        named = [meaning for meaning in keys.TEXTS if meaning in columns]
        expected = only_field or (available[0] if len(available) == 1 else None)
        raw = columns[named[0]]

        @cache
        def replies_as(field: Field | None) -> list[Reply]:
            return [self.reply(text, item, field, preferred) for text, item in zip(raw, items, strict=True)]

        holds_replies = len(named) == 1 and self._holds_replies(named[0], predictions, items, available, only_field)
        if holds_replies is None:
            tried = zip(raw, replies_as("rationale" if only_field == "rationale" else None), strict=True)
            have_forms = [bool(reply.form) for text, reply in tried if not (is_blank(text) or is_label(text))]
            holds_replies = _are_replies(have_forms, named[0], predictions)
        if holds_replies:
            # What a whole file of `caption` holds has been judged, so `--field` only selects from it.
            field = None if named[0] == "rationale" else expected
            replies = replies_as(field)
            if field is None and named[0] == keys.TEXT:
                self._refuse_plain_sentences(replies, predictions)
            if only_field == "rationale" and predictions.may_be_one_field and not preferred:
                replies = self._whole_if_rationales(replies, raw, items, predictions)
            texts = self._from_replies(
                self._read_again(replies, raw, items) if field != "rationale" else replies, items
            )
            if expected != "rationale" and not any(texts.fields["rationale"]):
                del texts.fields["rationale"]
        else:
            texts = self._named(columns, items)
        if "choice" in columns:
            texts.options = [
                self._answer(text, item).option for text, item in zip(columns["choice"], items, strict=True)
            ]
        self._describe(
            texts, columns, named, items, is_answer_scored="answer" in available and only_field != "rationale"
        )
        return texts

    def _whole_if_rationales(
        self, replies: list[Reply], raw: list[str], items: Sequence[Item], predictions: Predictions
    ) -> list[Reply]:
        """A rationale may end in "so the answer is C" just as a whole reply does, so only the file can tell."""
        if self.method != "auto" or self.split_because is not None:
            return replies
        are_split = [bool(each.form or each.answer) for each in replies if each.form or each.rationale]
        if not any(are_split) or _are_replies(are_split, "rationale", predictions):
            return replies
        return [
            read_reply(text, item, "rationale", forms=()) if each.form else each
            for each, text, item in zip(replies, raw, items, strict=True)
        ]

    def _read_again(self, replies: list[Reply], raw: list[str], items: Sequence[Item]) -> list[Reply]:
        if self.second_reader is None:
            return replies
        unread = [
            index
            for index, (each, item) in enumerate(zip(replies, items, strict=True))
            if _is_unread(each.answer, each.option, item)
        ]
        found = self.second_reader([raw[index] for index in unread], [items[index] for index in unread])
        again = {
            index: each._replace(rationale=replies[index].rationale)
            for index, each in zip(unread, found, strict=True)
            if each
        }
        return [again.get(index, each) for index, each in enumerate(replies)]

    def _named(self, columns: Mapping[str, list[str]], items: Sequence[Item]) -> ReadTexts:
        texts = ReadTexts({name: self._cleaned(columns[name]) for name in FIELDS if name in columns})
        if "answer" in columns and self.method != "off" and _may_be_marked("".join(columns["answer"])):
            answers = zip(columns["answer"], texts.fields["answer"], items, strict=True)
            texts.fields["answer"] = [
                marked_answer(raw, item) or clean if _may_be_marked(raw) else clean for raw, clean, item in answers
            ]
        if "answer" in columns and self.labels:
            texts.fields["answer"] = list(map(self._relabelled, texts.fields["answer"]))
        if "answer" in columns and any(map(_has_options, items)):
            replies = list(map(_as_answer, texts.fields["answer"], items))
            texts.fields["answer"] = [each.answer for each in replies]
            if not items[0].objects:
                texts.take_options(replies)
        return texts

    def _refuse_plain_sentences(self, replies: list[Reply], predictions: Predictions) -> None:
        if not self.split_because and 2 * sum(map(_is_plain_sentence, replies)) > len(replies):
            raise InputError(
                f"{predictions.table.name} has one plain text for most items, and the references have both answers "
                "and rationales; say which it holds with --field answer or --field rationale"
            )

    def _from_replies(self, replies: list[Reply], items: Sequence[Item]) -> ReadTexts:
        fields: dict[Field, list[str]] = {
            "answer": [each.answer for each in replies],
            "rationale": [each.rationale for each in replies],
        }
        rule = f"replies ({self.name}{'' if self.split_because is None else f', split_because={self.split_because}'})"
        texts = ReadTexts(fields, rule, are_replies=True)
        if any(map(_has_options, items)) and not items[0].objects:
            texts.take_options(replies)
        return texts

    def _holds_replies(
        self,
        meaning: str,
        predictions: Predictions,
        items: Sequence[Item],
        available: Sequence[Field],
        only_field: Field | None,
    ) -> bool | None:
        """Whether a file's one text is a whole reply. None if only the texts can tell, as under `caption`."""
        (key,) = predictions.keys[meaning]
        if meaning == keys.TEXT or self.method not in ("auto", "off"):
            return True
        if self.method == "off" or meaning in predictions.settled:
            return False
        if meaning == "answer":
            # Many tools save a model's whole output as `answer`, and no label holds a reason.
            if not items[0].objects and (any(map(_has_options, items)) or are_labels([item.answer for item in items])):
                return True
            is_either = len(available) == 2 and not only_field
        else:
            is_either = keys.is_vague(key, "predictions") and "answer" in available
        return is_either and self.split_because

    def _by_own_method(self, text: str, item: Item) -> tuple[str, str]:
        found: Any
        try:
            if isinstance(self.method, re.Pattern):
                found = next(reversed(list(self.method.finditer(text))), None)
                found = found and (found.groupdict() or found[min(1, self.method.groups)])
            else:
                found = self.method(text)  # type: ignore[operator]
            if isinstance(found, Mapping):
                found = found.get("answer"), found.get("rationale")
            answer, rationale = found if isinstance(found, tuple | list) else (found, None)
            return as_text(answer), as_text(rationale)
        except Exception as error:
            raise InputError(f"reading the reply of id {item.id} with {self.name} failed: {error!r}") from error

    def _describe(
        self,
        texts: ReadTexts,
        columns: Mapping[str, list[str]],
        named: list[str],
        items: Sequence[Item],
        is_answer_scored: bool,
    ) -> None:
        """Add what a person needs to check the reading: the raw replies, the options, and which were unread."""
        marked = (text for name in named for text in columns[name] if "<" in text or "[" in text)
        if self.method != "off" and (tokens := sum(map(has_special_token, marked))):
            texts.notes.append(f"special tokens were dropped from {counted(tokens, 'text')}")
        chosen = texts.options if is_answer_scored else None
        if not texts.are_replies and chosen is None:
            return
        taken = texts.fields["answer" if is_answer_scored else "rationale"]
        raw = [None if text.strip() == ours else text for text, ours in zip(columns[named[0]], taken, strict=True)]
        unread = [not text for text in taken]
        if chosen is not None:
            texts.details["option"] = [None if each is None else letter_of(each) for each in chosen]
            unread = list(map(_is_unread, taken, chosen, items))
        if any(raw) or any(unread):
            texts.details |= {"reply": raw, "unread": unread}


def letter_of(index: int) -> str:
    return ascii_uppercase[index] if index < len(ascii_uppercase) else str(index + 1)


def option_text(option: int | None, item: Item, field: Field = "answer") -> str:
    """A text that names this option and no other, or names none."""
    if option is None:
        return ""
    return ascii_uppercase[option] if option < len(ascii_uppercase) else item.choices[field].option(option)


def _are_replies(have_forms: list[bool], meaning: str, predictions: Predictions) -> bool:
    """Whether a file's lone texts are whole replies, or else texts of one meaning. In between, it is refused."""
    share, (key,) = sum(have_forms) / max(1, len(have_forms)), predictions.text_keys.values()
    if _RARE[meaning] < share < _OVERWHELMING:
        raise InputError(
            f"{predictions.table.name}: {share:.0%} of the texts under {key!r} give an answer and a reason; "
            f"if they are whole replies give --pred-key text={key}, and if {meaning}s --pred-key {meaning}={key}"
        )
    return share >= _OVERWHELMING


def _may_be_marked(text: str) -> bool:
    return "nswer" in text or "NSWER" in text or "box" in text


def _as_answer(text: str, item: Item) -> Reply:
    """A clean text that is known to be the answer. A letter stands for its option."""
    return as_option(text, text, item) or Reply(text)


def _has_options(item: Item) -> bool:
    return "answer" in item.choices or (
        len(item.answer) == 1 and len(item.answer[0]) < 4 and right_option_of(item) is not None
    )


def _is_unread(answer: str, option: int | None, item: Item) -> bool:
    return not answer or (option is None and _has_options(item) and not item.objects)


def _is_plain_sentence(reply: Reply) -> bool:
    return not (
        reply.form or reply.rationale or reply.option is not None or is_blank(reply.answer) or is_label(reply.answer)
    )
