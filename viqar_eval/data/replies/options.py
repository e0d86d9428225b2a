"""The option that a reply names, by its letter or by its text. A reply that names none, or several, gets none."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from viqar_eval.text.answers import exact_form

LETTERS_ONLY = ("",) * 26
"""Options whose texts are not known."""

_LETTER = r"(?:[(\[（] ?\**(?P<bracketed>[A-Za-z])\** ?[)\]）]|(?P<bare>[A-Za-z])(?![\w'’]))"
_OPENING_LETTER = re.compile(
    rf"(?!\s*[A-Za-z]\*(?!\*))[\s*$\"'`]*(?P<word>(?i:option|choice|letter):? \**)?{_LETTER}[*$\"'`]*"
)
"""A star that closes no emphasis belongs to a name, as in A*."""
_AFTER_BARE_LETTER = re.compile(
    r"(?!-\w|\(\w\))[ \t]*(?:$|[\r\n]|[.):,;!。，、](?![^\W_]\.)|[-–—(] ?(?:\S\S|a \w)"
    r"|(?:because|since|as)\b|is (?:the )?(?:corr|right|best|answ))"
)
"""In C-shaped and in C(x), the letter belongs to a word."""
_ANOTHER_LETTER = re.compile(
    r"""[.)]? (?: ,?[ ](?:or|and|&)[ ] | [,;][ ]? | / | [ ]?(?=\([A-Z]\)[ ]?(?:$|\()) )
        (?: (?:maybe|possibly|option)[ ] )? \(?[A-Z] (?: \) | [.,/] | $ | [ ](?:or|and|are|is)\b )
      | [^\n]{1,60}? [ ]or[ ] \(?[A-Z][.)][ ]""",
    re.VERBOSE,
)
_LISTED_LETTER = re.compile(r"(?:^|(?<=[\s*]))\(?([A-Z])[.):]\**\s")
_LINE_LETTER = re.compile(r"^[-*#( ]*(?:Option )?([A-Z])[.):*]", re.MULTILINE)
_LONE_LETTER = re.compile(r"[A-Z](?<![A-Za-z0-9].)(?![A-Za-z0-9])|\((?<=\bis \()[a-j](?=\))")
_MENTION = re.compile(
    r"""(?<![A-Za-z0-9)\\]) [(（] \** § \** [)）] | is[ ]§\)
      | (?: \b(?i:option|choice|letter) | 选项? ) :?[ ]? \** §
      | \*\* § (?: [.)] | \*\* )
      | (?: \b(?:is|be|choose|pick|select|with|say):?\s+ | :\s+ | \n ) § (?= [.)](?:\s|$) | $ )""",
    re.VERBOSE,
)
"""The surroundings in which a lone letter, written here as §, is an option's."""
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:no|neither|nor|than|except|unlike|instead of|rule[sd]? out|consider)(?: an?| the)?"
    r"|(?:\b(?:not|cannot|never|unlikely)|n't)(?: (?!but|so|it)[a-z]+){0,4}) \W*$"
)
_DENIED_LIST = re.compile(r" (?:rather than|unlike|instead of)(?: \S+){1,8}? or \S+(?: (?!end)\S+)?")
_DENIED_AFTER = re.compile(
    r"\W*(?:is not|does not|doesn't|cannot|can't|is unlikely|would (?:need|require))\b"
    r"|[^.\n]{0,40}?\b(?:is|are|would be) (?:also )?(?:not (?:the |a )?(?:corr|right|answ)|incorr|wrong)"
)
_HEDGE = re.compile(
    r"\?|\b(?:(?:cannot|can't)(?! (?:see|find) an?y?\b)|unable|impossible|sorry|whether|either|unclear)\b"
    r"|(?:not|n't) (?:see|find) (?:an|any|the) (?:image|picture|photo)\b"
    r"|\bno (?:way|image|information)\b|^(?:to (?:determine|answer|check)|looking for)\b"
    r"|(?:not|n't) (?:possible|sure|clear|enough|provided?|specified|visible|given|know|able|have (?:access|the abil))"
)
_CONCLUDING = re.compile(
    r"(?i)\b(?:so|therefore|thus|hence|answer|conclu\w+|overall|most likely|correct|best)\b|因此|所以|="
)
_SENTENCE_END = re.compile(r"[\s。](?:(?<=[.!?]\s)\s*(?=[A-Z*])|(?<=。)|(?<=\n)(?<!:\n)(?<!:\n\n)\n*)")
_TOO_COMMON = frozenset({"yes", "no", "0", "1", "a", "i", "true", "false"})
"""These name an option only where they are the answer, and not in any sentence that has them."""
_LEADS_TO_RESULT = re.compile(
    r"(?:[=≈为是]|\b(?:is|are|be|equals?|may|will|would))(?: (?:most|likely|to|equal|approximately|about|:))*$"
)
_ANOTHER_RESULT = re.compile(r"(?:[=≈]|\bwhich is) \d")
_DENIAL = re.compile(r"n't\b|\b(?:not|cannot|no|never|none|absent|lacks?)\b|^without\b")
_NEXT_CLAUSE = re.compile(r"; | (?=(?:but|although|though|because|without|with no) )|, (?=not )")
_YES_OR_NO = re.compile(r"(?:^|, )\**(yes|no)\**(?:[,.!]|$)|^(yes) (?!or |and |.*\bno\b)")
_WORD = re.compile(r"\w+")
_DIGIT = re.compile(r"=.*\d|\bis \d")
_A_VERB = re.compile(r" (?:shows|says|states|describes|suggests|refers|would|could|seems)\b")
_PREMISES = ("given ", "if ", "since ", "as ")
_ASKING_WORDS = frozenset("is are was were do does did has have can will there this that it image picture".split())
_LONGEST_ANSWER, _ENDS, _LONGEST_SEARCH = 12, 400, 1000


class Option(NamedTuple):
    number: int
    is_by_letter: bool


def named_option(text: str, options: Sequence[str], is_label: bool = True) -> int | None:
    """For a text that is known to be the answer. Options that are sentences are named only by a letter or in whole.

    >>> [named_option(each, ["a car", "a bus", "a small boat"]) for each in ["(B)", "A small boat is there.", "A or C"]]
    [1, 2, None]
    """
    if not (is_label or opens_with_a_letter(text)):
        return options.index(text) if options.count(text) == 1 else None
    found = find_option(text, text, options)
    return None if found is None else found.number


def yes_or_no(reply: str, question: str) -> str | None:
    """What a sentence means, if it says yes or no, opens with a denial, or restates the question.

    >>> [yes_or_no(each, "Is the bed larger?") for each in ["The bed is much larger.", "It is not.", "It is red."]]
    ['yes', 'no', None]
    """
    asked = [word for word in _form(_sentences(question)[-1]).split() if word not in _ASKING_WORDS]
    reply = reply.replace("’", "'")
    first, last = _sentences(reply[:_ENDS])[0].lower(), _sentences(reply[-_ENDS:])[-1].lower()
    said = {match[1] or match[2] for sentence in (first, last) for match in _YES_OR_NO.finditer(sentence)}
    if said or {"yes", "no"} <= set(_WORD.findall(reply.lower())):
        return said.pop() if len(said) == 1 else None
    if _HEDGE.search(first) or _DENIAL.search(question.lower()):
        return None
    for sentence in (first, last):
        # In "there is a dog, but it is not asleep", the denial is of something else.
        restating = [clause for clause in _NEXT_CLAUSE.split(sentence) if _restates(clause, asked)]
        if (restating or _restates(sentence, asked)) and not _HEDGE.search(sentence):
            return "no" if any(map(_DENIAL.search, restating or [sentence])) else "yes"
    opening, *later = _NEXT_CLAUSE.split(first)
    on_topic = (clause for clause in later if any(len(word) > 2 and word in clause for word in asked))
    return "no" if any(map(_DENIAL.search, (opening, *on_topic))) else None


def _restates(text: str, asked: list[str]) -> bool:
    said = iter(_form(text).split())
    return bool(asked) and all(word in said for word in asked)


def opens_with_a_letter(text: str) -> bool:
    """Whether the text might name an option by its letter, which can be told without seeing the options."""
    match = _OPENING_LETTER.match(text)
    return bool(match and (match["word"] or match["bracketed"] or _AFTER_BARE_LETTER.match(text, match.end())))


def after_letter(text: str) -> str:
    """
    >>> after_letter("**(B)** dogs bark"), after_letter("A dog barks")
    ('dogs bark', '')
    """
    match = _OPENING_LETTER.match(text) if opens_with_a_letter(text) else None
    return text[match.end() :].lstrip(".):,;*-–— \t\r\n") if match else ""


def names_several(text: str) -> bool:
    """`A. a car or C. a boat`"""
    match = _OPENING_LETTER.match(text)
    return bool(match and _ANOTHER_LETTER.match(text, match.end()))


def has_several_sentences(text: str) -> bool:
    return _SENTENCE_END.search(text) is not None


def find_option(
    answer: str, reply: str, options: Sequence[str], statements: Iterable[str] | None = None
) -> Option | None:
    """
    Args:
        answer: The part of `reply` that was taken for its answer.
        statements: If the reply marks its answer, its other statements of one, the last first.
    """
    if not (answer and options):
        return None
    if answer in options and not (len(answer) == 1 and "A" <= answer < chr(ord("A") + len(options))):
        return Option(options.index(answer), is_by_letter=False)
    if statements is None and _lists_options(reply):
        last = _sentences(reply[-_ENDS:])[-1]
        return None if _LISTED_LETTER.search(last) else _only(_by_mentioned_letter(last, options))
    if found := _in_answer(answer, options, is_marked=statements is not None):
        return _only(found)
    if found := next(filter(None, (_by_opening_letter(each, options, True) for each in statements or ())), set()):
        return _only(found)
    if statements is not None and len(answer.split(maxsplit=_LONGEST_ANSWER)) <= _LONGEST_ANSWER:
        return None  # It gave its answer, and that is none of the options.
    return _in_prose(reply, options)


def _only(found: set[Option]) -> Option | None:
    return found.pop() if len(found) == 1 and _SEVERAL not in found else None


_SEVERAL = Option(-1, is_by_letter=True)
"""More than one option, or a letter past the last."""


def _in_answer(answer: str, options: Sequence[str], is_marked: bool) -> set[Option]:
    by_letter = _by_opening_letter(answer, options, is_marked)
    if by_letter and (len(answer) < 4 or answer[0] in "([（") and _SEVERAL not in by_letter:
        return by_letter
    if len(answer) <= 2 * max(map(len, options)) + 10 and (form := _form(answer)) in (forms := _forms(options)):
        # "a cat" and "the cat" have one form, so a third spelling names neither.
        return {Option(options.index(text), False) for text, each in zip(options, forms, strict=True) if each == form}
    is_short = len(answer) <= _ENDS and not has_several_sentences(answer)
    return by_letter or (_in_sentence(answer, options, is_marked) if is_short else set())


def _by_opening_letter(text: str, options: Sequence[str], is_marked: bool) -> set[Option]:
    if not (match := _OPENING_LETTER.match(text)):
        return set()
    letter, rest = match["bracketed"] or match["bare"], text[match.end() :]
    index = ord(letter.upper()) - ord("A")
    if _ANOTHER_LETTER.match(rest) or (index == 0 and _lists_options(text)):
        return {_SEVERAL}
    is_known = index < len(options)
    is_spelt_out = is_known and options[index] and rest.strip().startswith(options[index])
    is_no_word = is_marked and is_known and letter in "BCDEFGHJ" and rest[:1] == " " and rest[1:2].isalpha()
    # "Option A shows a car" only begins to go through them.
    is_named = (match["word"] or match["bracketed"]) and not _A_VERB.match(rest)
    is_an_answer = is_named or is_no_word or _AFTER_BARE_LETTER.match(rest)
    if not is_spelt_out and (not is_an_answer or (rest[:1] == " " and _DENIED_AFTER.match(rest[:20].lower()))):
        return set()
    return {Option(index, is_by_letter=True) if is_known else _SEVERAL}


def _lists_options(text: str) -> bool:
    """`A. a car  B. a bus`, which opens as an answer would."""
    opening = _OPENING_LETTER.match(text)
    if not opening or (opening["bracketed"] or opening["bare"]) != "A":
        return False
    second = next((each for each in _LISTED_LETTER.finditer(text, opening.end(), _ENDS) if each[1] == "B"), None)
    return second is not None and not _DENIED_AFTER.match(text[second.end() : second.end() + 80].lower())


def _in_prose(reply: str, options: Sequence[str]) -> Option | None:
    """A letter counts before a text, and a conclusion before the opening, and that before the rest."""
    *before, last = _sentences(reply[-_ENDS:])
    first, listed = _sentences(reply[:_ENDS])[0], _LINE_LETTER.findall(reply)
    if listed == ["A"] and reply[-1].islower() and _form(reply[-_ENDS:]).split()[-1:] != _form(options[0]).split()[-1:]:
        return None  # It was cut off as it began to go through the options.
    if listed[1:]:
        first = first.partition(":\n")[0]
    if before and _LISTED_LETTER.match(last.lstrip("*- ")) and any(map(_LISTED_LETTER.search, before)):
        last = ""  # It ends by going through the options.
    if letters := _by_mentioned_letter(last, options):
        return _only(letters)
    if found := _only(_by_mentioned_letter(reply, options)) or _only(_by_mentioned_letter(first, options)):
        return found
    # Before a conclusion with a number, other numbers are only the working.
    is_opening_of_use = last and not _HEDGE.search(first.lower()) and not (_is_numeric(options) and _DIGIT.search(last))
    ends = [last, first] if _CONCLUDING.search(last) else [first, last]
    passages = [*ends, reply * (len(reply) <= _LONGEST_SEARCH)] if before and is_opening_of_use else [last]
    return next(filter(None, (_only(_in_sentence(each, options, is_marked=False)) for each in passages)), None)


def _is_numeric(options: Sequence[str]) -> bool:
    return all(each[:1].isdigit() for each in options)


def _sentences(text: str) -> list[str]:
    return [sentence for each in _SENTENCE_END.split(text) if (sentence := each.strip())] or [""]


def _in_sentence(sentence: str, options: Sequence[str], is_marked: bool) -> set[Option]:
    by_letter = _by_mentioned_letter(sentence, options)
    mentions = [] if by_letter else list(_by_text(sentence, options, is_marked))
    if not mentions or _HEDGE.search(sentence.lower()):
        return by_letter
    if len(mentions) > 1 and sentence.lower().startswith(_PREMISES):
        mentions = list(_by_text(sentence.rpartition(", ")[2], options, is_marked))
    # In "3 + 5 = 8" and in "if pelicans increase, fish would decrease", the result is the answer.
    results = [option for option, is_result in mentions if is_result]
    return set(results or (option for option, _ in mentions))


def _by_mentioned_letter(text: str, options: Sequence[str]) -> set[Option]:
    found = set()
    for match in _LONE_LETTER.finditer(text):
        before, after = text[max(0, match.start() - 40) : match.start()], text[match.end() : match.end() + 80]
        near = before[-12:]
        if not (mention := _MENTION.search(f"{near}§{after[:4]}")):
            continue
        before, after = before[: len(before) - len(near) + mention.start()], after[mention.end() - len(near) - 1 :]
        if not (_DENIED_BEFORE.search(before.lower()) or _DENIED_AFTER.match(after.lower())):
            index = ord(match[0][-1].upper()) - ord("A")
            is_one = index < len(options) and not _ANOTHER_LETTER.match(after)
            found.add(Option(index, is_by_letter=True) if is_one else _SEVERAL)
    return found


def _by_text(sentence: str, options: Sequence[str], is_marked: bool) -> Iterator[tuple[Option, bool]]:
    """Each option that stands in a sentence as whole words, and whether it stands as a result.

    One that is denied does not count, nor one inside a longer option, nor a number that only leads to another.
    """
    forms, lowered = _forms(options), sentence.lower()
    # A sentence's form is slow to make, and only numbers and other scripts are spelt differently in it.
    likely = {form for form in forms if form and (form.partition(" ")[0] in lowered or not "a" <= form[0] <= "z")}
    words = _DENIED_LIST.sub("", f" {exact_form(f'{_plain_maths(sentence)} end')}") if likely else ""
    for form in sorted(likely, key=lambda form: (-len(form), form)):
        before, is_there, after = words.rpartition(f" {form} ")
        if not is_there:
            continue
        words = words.replace(f" {form} ", " | ")
        is_result = (is_marked and not before) or _LEADS_TO_RESULT.search(before[-40:]) is not None
        is_a_step = form[0].isdigit() and (_ANOTHER_RESULT.search(after) or after[0] in "-+*/=×")
        is_by_chance = form in _TOO_COMMON and not (is_result and (after == "end" or not before or form.isdigit()))
        if not (is_a_step or is_by_chance or _DENIED_BEFORE.search(f"{before[-30:]} ")):
            yield Option(forms.index(form), is_by_letter=False), is_result and not after.startswith(("or ", "and "))


def _plain_maths(text: str) -> str:
    return text.replace("$", "").replace("^\\circ", "°").replace(" degrees", "°")


@lru_cache(maxsize=4096)
def _form(text: str) -> str:
    return exact_form(_plain_maths(text)) if text else ""


def _forms(options: Sequence[str]) -> list[str]:
    return list(map(_form, options))
