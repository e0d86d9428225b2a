"""From a model's raw reply to its answer, its rationale and the option that it names. Each is read on its own."""

import re
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from msgspec.structs import replace

from viqar_eval.data.records import Field, Item
from viqar_eval.data.replies.cleaning import (
    own_turn,
    tidy_answer,
    tidy_rationale,
    without_fence,
    without_preamble,
    without_thinking,
)
from viqar_eval.data.replies.forms import FORMS, Form, Passage, is_label, statements
from viqar_eval.data.replies.options import (
    LETTERS_ONLY,
    after_letter,
    find_option,
    has_several_sentences,
    names_several,
    opens_with_a_letter,
    yes_or_no,
)
from viqar_eval.data.values import one_line

_BARE_LETTERS = {
    form: index for index, letter in enumerate("ABCDEFGHIJ") for form in (letter, f"({letter})", f"({letter.lower()})")
}
_SHORTEST_FORM, _FILLER, _LONGEST_STATEMENT = 4, 6, 40
_MARKUP = ("json", "tags", "sections", "boxed")
_OPENING_LABEL = re.compile(r"(?is)(?:.*</think>)?\W*(?:final )?answer")
_LEAD = re.compile(r"\**(?:[.,\s]*because\b:?|[.,:\n]\**| [-–—] |$)", re.IGNORECASE)


class Reply(NamedTuple):
    """What `read_reply` found in a reply."""

    answer: str = ""
    """Empty if none could be read. For an option that is named by its letter, that option's text."""
    rationale: str = ""
    option: int | None = None
    form: str = ""
    """The name of its outermost form, or nothing for plain text."""
    is_by_letter: bool = False
    has_explanation: bool = False
    """The reply calls its rationale so. Otherwise that is the rest of the reply, or its thinking."""


def read_reply(text: str, item: Item | None = None, field: Field | None = None, forms: Sequence[Form] = FORMS) -> Reply:
    r"""Take the answer, the rationale and the option from one reply of a chat model, as `score` does.

    Args:
        text: The reply as the model wrote it.
        item: Tells whether a short answer is expected, and what the options are.
        field: What a plain text is, if not the answer. With a field, prose is split only after a short answer.
        forms: The forms of reply to try, in order.

    Examples:
        >>> read_reply("<think>It is wet.</think>\n**Answer:** shower\n**Explanation:** there is a shower head")[:2]
        ('shower', 'there is a shower head')
        >>> read_reply("Based on the shadow, the answer is C.", Item("q1", answer=("B",)))[:3]
        ('C', 'Based on the shadow', 2)
    """
    text, thinking = without_thinking(own_turn(text))
    text = without_preamble(text)
    if text[:3] == "```":
        text = without_fence(text)
    if item and text.startswith("A: ") and (not options_of(item) or as_option(text[3:], text[3:], item)):
        text = text[3:]  # It follows a prompt of Q: and A:.
    whole = passage = Passage.of(text, item is None or _expects_label(item), field)
    rationale = reasoning = first = ""
    for form in forms:
        if len(passage.text) < _SHORTEST_FORM:
            break
        if parts := form.find(passage):
            first = first or form.name
            rationale, reasoning = rationale or parts.rationale, f"{reasoning} {parts.reasoning}".strip()
            # An answer that was set apart from its reasons may be a sentence with a `because` of its own.
            is_settled = bool(rationale or reasoning or thinking or field == "answer") and not whole.expects_label
            passage = Passage.of(parts.answer, whole.expects_label, "answer" if is_settled else None)
    # Beside the thinking, a few words such as "Based on the image" only lead up to the answer.
    is_filler = len(reasoning.split(maxsplit=_FILLER)) <= _FILLER and not (reasoning and text.endswith(reasoning))
    reasoning = thinking if thinking and text and is_filler else reasoning
    has_rationale = bool(rationale or reasoning) and bool(first or (whole.expects_label and is_label(text)))
    if field == "rationale" and not has_rationale and first not in _MARKUP:
        return Reply("", one_line(text))

    answer = tidy_answer(passage.text, whole.expects_label) if first or text.startswith("**") else text
    if first and answer[-1:] == "*" and text.count("*") % 2 == 0 and answer.count("*") == 1:
        answer = answer[:-1]  # Its emphasis began before the label.
    reply = Reply(answer, rationale or reasoning, None, first, has_explanation=bool(rationale))
    if item and text and (item.choices or right_option_of(item) is not None):
        reply = _with_option(reply, whole, item, thinking)
    return Reply(one_line(reply.answer), one_line(tidy_rationale(reply.rationale)), *reply[2:])


def marked_answer(text: str, item: Item) -> str:
    """What a label, tags or a box mark as the answer in a text that is known to be one; else nothing."""
    reply = read_reply(text, replace(item, choices={}), "answer")
    is_short = _expects_label(item) or opens_with_a_letter(reply.answer)
    # A sentence may well hold "the answer is" or "his answer: no".
    is_wrapped = reply.form != "statement" and (reply.form != "sections" or _OPENING_LABEL.match(text))
    return reply.answer if reply.form in (*_MARKUP, "statement") and (is_short or is_wrapped) else ""


def stated_letter(text: str) -> str:
    """The letter of a text that says no more than "The answer is C". Any other text stays as it is."""
    reply = read_reply(text) if len(text) < _LONGEST_STATEMENT else Reply()
    return reply.answer if opens_with_a_letter(reply.answer) and not reply.rationale else text


def options_of(item: Item, field: Field = "answer") -> Sequence[str]:
    """Where the reference is a bare letter, the options are known by their letters alone."""
    if field in item.choices:
        return item.choices[field].options
    return () if right_option_of(item, field) is None else LETTERS_ONLY


def right_option_of(item: Item, field: Field = "answer") -> int | None:
    if field in item.choices:
        return item.choices[field].right
    references = item.references(field)
    return _BARE_LETTERS.get(references[0]) if len(references) == 1 else None


def as_option(answer: str, reply: str, item: Item, stated: Iterable[str] | None = None) -> Reply | None:
    """The answer with the option that it names, if it does. A letter stands for its option's text."""
    # VCR's options are slow to render, and too long for an answer to name one by chance.
    if item.objects and not opens_with_a_letter(answer):
        return None
    options = options_of(item)
    found = find_option(answer, reply, options, stated)
    if not found and sorted(map(str.lower, options)) == ["no", "yes"] and not opens_with_a_letter(answer):
        word = yes_or_no(answer, item.question)
        return Reply(answer, "", [each.lower() for each in options].index(word)) if word else None
    if found and found.is_by_letter:
        return Reply(options[found.number].strip() or ascii_uppercase[found.number], "", found.number, "letter", True)
    return found and Reply(answer, "", found.number)


def _expects_label(item: Item) -> bool:
    """VCR's options are sentences."""
    return not item.objects and ("answer" in item.choices or any(map(is_label, item.answer)))


def _with_option(reply: Reply, whole: Passage, item: Item, thinking: str) -> Reply:
    is_marked = reply.form not in ("", "opening", "closing", "because")
    if reply.form == "opening" and names_several(whole.text):
        return Reply(whole.text, thinking)
    # A boxed value is often a step of the working, beside "the answer is (B)".
    stated = next(filter(opens_with_a_letter, statements(whole)), "") if reply.form == "boxed" else ""
    answer = stated if stated and not opens_with_a_letter(reply.answer) else reply.answer
    found = as_option(answer, whole.text, item, statements(whole) if is_marked else None)
    if found is None:
        return Reply(whole.text, thinking) if reply.form == "opening" and opens_with_a_letter(reply.answer) else reply
    if not reply.form and not opens_with_a_letter(reply.answer) and has_several_sentences(whole.text):
        reply = reply._replace(rationale=whole.text)  # Such prose has no other rationale than itself.
    if not found.is_by_letter:
        return reply._replace(option=found.option)
    rest = after_letter(reply.answer)
    rationale = _without_option(reply.rationale or ("" if is_label(rest) else rest), found.answer)
    return Reply(found.answer, rationale, found.option, reply.form or found.form, True, reply.has_explanation)


def _without_option(text: str, option: str) -> str:
    """The option's own text, after its letter, is no part of the rationale."""
    lead = _LEAD.match(text, len(option)) if text[: len(option)].lower() == option.lower() else None
    return text[lead.end() :] if lead else text
