"""The forms in which a reply gives its answer and its rationale. To teach the reader another, add it to `FORMS`."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from viqar_eval.data.keys import fold, names_context
from viqar_eval.data.records import Field
from viqar_eval.data.replies.options import opens_with_a_letter


class Passage(NamedTuple):
    """A reply, or the part of it that earlier forms took for the answer."""

    text: str
    lowered: str
    expects_label: bool
    """The answer should be a few words or a letter, and not a sentence."""
    field: Field | None
    """What the passage is known to be, unless it clearly holds both fields."""

    @classmethod
    def of(cls, text: str, expects_label: bool, field: Field | None = None) -> "Passage":
        # Of all letters, only the Turkish İ grows in lower case, which would shift every position.
        return cls(text, (text if text.isascii() else text.replace("İ", "I")).lower(), expects_label, field)


class Parts(NamedTuple):
    answer: str
    rationale: str = ""
    reasoning: str = ""
    """The rest of the reply. It is the rationale if nothing is called so."""


class Form(NamedTuple):
    name: str
    cues: tuple[str, ...]
    """Every text of this form contains one of these, in lower case. Looking for them first keeps reading fast."""
    split: Callable[[Passage], Parts | None]

    def find(self, passage: Passage) -> Parts | None:
        lowered = passage.lowered
        for cue in self.cues:
            if cue in lowered:
                return self.split(passage)
        return None


_ANSWER_LABELS = ("answer", "答案")
_WEAKER_ANSWER_LABELS = tuple("conclusion option choice label relationship verdict response prediction result".split())
_ANY_ANSWER = (*_ANSWER_LABELS, *_WEAKER_ANSWER_LABELS)
_RATIONALE_LABELS = ("explanation", "rationale", "because", "justification", "reason", "解释", "理由", "解析")
_REASONING_LABELS = ("reasoning", "analysis", "thought")
_NEARBY = 60
"""In characters. Nothing further from a cue is searched, so time stays linear."""


def is_label(text: str) -> bool:
    """
    >>> is_label("black and white"), is_label("he is sad")
    (True, False)
    """
    words = text.lower().split(maxsplit=4)
    return 0 < len(words) <= 4 and (text.strip("*") == "I" or _CLAUSE_WORDS.isdisjoint(words))


_CLAUSE_WORDS = frozenset(
    """i you he she it we they there this that is are was were has have it's he's she's let let's sure okay
    certainly""".split()
)


def _assigned(pieces: list[tuple[str, str]], rest: str) -> Parts | None:
    """Labelled pieces as parts. The last answer counts; with none, it is in the reasoning or the unlabelled rest."""
    answers, weaker, rationales, reasons = (
        [_stripped(text) for label, text in pieces if label in labels]
        for labels in (_ANSWER_LABELS, _WEAKER_ANSWER_LABELS, _RATIONALE_LABELS, _REASONING_LABELS)
    )
    rationale, reasoning, rest = " ".join(rationales), " ".join(reasons), _stripped(rest)
    if answers:
        return Parts(answers[-1], rationale, reasoning or rest)
    if weaker:
        return Parts(weaker[-1], rationale, reasoning or rest)
    if not (rationales or reasons):
        return None
    explained = Passage.of(f"{reasoning} {rationale}".strip(), expects_label=True)
    inner = None if rest and not reasons else _boxed(explained) or _statement(explained)
    return inner or Parts(rest, rationale, reasoning)


def _stripped(piece: str) -> str:
    """Without the rule that ends its section."""
    return piece.strip().removesuffix("\n---").rstrip()


_DECORATION = re.compile(r"\s*+(?:(?:---+|```\w*)[ \r]*\n\s*)?(?:\\\[|\$\$|(?:#+|[✅👉]) |>(?= [^\W\d]))?\s*")
_CLOSING_MARK = re.compile(r"\A\s*(?:\\\]|\$\$|```[ \r]*(?:\Z|\n(?![\s\S]*```)))?")


def _first_line(text: str) -> tuple[str, str]:
    line, _, below = _DECORATION.sub("", text, count=1).partition("\n")
    return line.strip().removesuffix("\\]").removesuffix("$$"), _CLOSING_MARK.sub("", below, count=1)


_LEADING_UP = frozenset("and so thus hence therefore then the my final correct answer is 因此 所以".split())
_MARKUP = " \t\r\n,;:*$，"


def _around(before: str, after: str) -> str:
    """The text around an answer, less the words that only lead up to it."""
    is_new_line = before.rstrip(" *$\\[(").endswith("\n")
    before = before.rstrip(_MARKUP).removesuffix("\\[").removesuffix("\\(").rstrip(_MARKUP)
    if is_new_line and not before.endswith("answer is"):
        return f"{before} {after}".strip()
    tail, dropped = before[-_NEARBY:].split(), 0
    while tail and tail[-1].strip(_MARKUP).lower() in _LEADING_UP:
        word = tail.pop()
        dropped = len(before) - before.rindex(word, 0, len(before) - dropped)
        if word.strip(_MARKUP).lower() in ("so", "thus", "hence", "therefore") and tail[-1:] != ["and"]:
            break
    return f"{before[: len(before) - dropped].rstrip(_MARKUP)} {after}".strip()


# {"answer": "shower", "explanation": "..."}

_OBJECT = re.compile(r"""\{\s*(["'])""")
_UNUSED_KEY = re.compile("confiden|^(?:options|choices)$|(?:other|alternative|possible|wrong|incorrect)answer")
_ANSWER_DETAIL = re.compile("answer(?:letter|text|key|id|value|final)")
_LONG = re.compile("long|full|detailed")
"""Beside a short answer, such an answer is its explanation."""


def _json(passage: Passage) -> Parts | None:
    """The last object counts, since the first may only repeat the prompt's template."""
    text, parts, end = passage.text, None, 0
    for match in islice(_OBJECT.finditer(text), 8):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if match.start() < end:
                continue
            if match[1] == "'":
                record, end = dict(ast.literal_eval(text[match.start() : text.rindex("}") + 1])), len(text)
            else:
                record, end = json.JSONDecoder(strict=False).raw_decode(text, match.start())
            pieces = list(_entries(record))
            rest = " ".join(piece for label, piece in pieces if not label and not is_label(piece))
            parts = _assigned(pieces, rest or text[: match.start()].partition("```")[0]) or parts
    return parts


def _entries(record: dict[str, object]) -> Iterator[tuple[str, str]]:
    """The texts of an object and of those inside it, each with the label that its key amounts to, if any."""
    own = (fold(key) for key, value in record.items() if not isinstance(value, dict))
    labels = {_label_of(name) for name in own if not _LONG.match(name)}
    has_short_answer = not labels.isdisjoint(_ANY_ANSWER)
    # Beside the object's own answer, one further in is a step or an alternative. A `result` may be only a status.
    hidden = _ANY_ANSWER if "answer" in labels else _WEAKER_ANSWER_LABELS if has_short_answer else ()
    for key, value in record.items():
        if _UNUSED_KEY.search(name := fold(key)):
            continue
        label = "explanation" if has_short_answer and "answer" in name and _LONG.match(name) else _label_of(name)
        for each in value if isinstance(value, list) and not label else [value]:
            if isinstance(each, dict) and label in ("", "response", "result"):
                yield from (inner for inner in _entries(each) if inner[0] not in hidden)
            elif label or not names_context(key):
                yield label, _spelt(each)


def _label_of(key: str) -> str:
    """`reasonforanswer` is a reason. `answerletter` counts only where no key ends in `answer`."""
    reasons = (word for word in (*_REASONING_LABELS, *_RATIONALE_LABELS) if word in key)
    answers = (word for word in _ANY_ANSWER if key.removesuffix("s").endswith(word))
    return next(reasons, "") or next(answers, "choice" if _ANSWER_DETAIL.fullmatch(key) else "")


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        value = [text for _, text in _entries(value)]
    if isinstance(value, list):
        return " ".join(map(_spelt, value))
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


# <answer>shower</answer>

_TAG_NAMES = "|".join([*_ANSWER_LABELS, "conclusion", *_RATIONALE_LABELS, *_REASONING_LABELS])
_TAG = re.compile(rf"[<\[](/?)(?:final[_ ]?)?({_TAG_NAMES})[>\]]")


def _tags(passage: Passage) -> Parts | None:
    text, tags = passage.text, list(_TAG.finditer(passage.lowered))
    if not tags:
        return None
    ends = [tag.start() for tag in tags[1:]] + [len(text)]
    pieces = [("" if tag[1] else tag[2], text[tag.end() : end]) for tag, end in zip(tags, ends, strict=True)]
    return _assigned(pieces, " ".join([text[: tags[0].start()], *(piece for label, piece in pieces if not label)]))


# **Answer:** shower, or a heading with the answer below it

_LABEL_END = r"""s?(?: (?:for|of|behind) (?:the|my|this) answer)?"""
_LABEL_END += r"""[*_"' ]{0,4}(?:[:：]|(?<= )[-–—](?= )|(?P<heading>\r?\n))(?:[*_]{1,3}(?=\s|$))?"""
_LABELS = {
    word: re.compile(word + _LABEL_END)
    for word in (*_ANSWER_LABELS, "conclusion", *_RATIONALE_LABELS, *_REASONING_LABELS, "question", "confidence")
}
_QUALIFIERS = (
    r"""[*_"'{]*(?:(?:the|my|final|correct|short|brief|long|full|detailed|best|step[- ]by[- ]step)[ _]|正确|最终)*"""
)
_LINE_BEFORE_LABEL = re.compile(rf"[\W_]*(?:\d[.)] )?{_QUALIFIERS}")
_WORDS_BEFORE_LABEL = re.compile(rf"(?<![a-z])(?:\(\d\) )?{_QUALIFIERS}\Z")
_ANOTHER_ANSWER = re.compile(
    r"""\b(?: wrong|incorrect|alternative|other|possible|previous|your|for|of|behind|hope
           | (?:why|how)[ ](?:this|that|it|i)[ ][a-z ]+ ) [ *_]*\Z""",
    re.VERBOSE,
)
"""After these, the reply speaks of an answer and does not give one."""
_EVERYDAY_WORDS = ("reason", "reasoning", "analysis", "thought", "question", "conclusion", "confidence")
"""Inside a sentence, as in "for one reason: it rains", these are no label."""


def _sections(passage: Passage) -> Parts | None:
    text, labels = passage.text, sorted(_labels_in(passage))
    if not labels:
        return None
    pieces, rest, has_short_answer = [], [text[: labels[0][0]]], "short answer" in passage.lowered
    for (opening, start, label), end in zip(labels, [*(each[0] for each in labels[1:]), len(text)], strict=True):
        if label == "question" and (len(rest) > 1 or is_label(rest[0])):
            # The model went on to ask itself the next question.
            pieces += [("answer", rest.pop())] if len(rest) == 1 else []
            break
        piece = text[start:end]
        if label == "answer" and has_short_answer and _LONG.search(passage.lowered, opening, start):
            label = "explanation"
        if label in _ANSWER_LABELS:
            # An answer of sentences runs up to the next label.
            piece, below = _first_line(piece) if passage.expects_label or end == len(text) else (piece, "")
            rest.append(below)
        pieces.append((label, piece))
    return _assigned(pieces, _around(rest[0], "\n".join(rest[1:])) if len(rest) > 1 else "".join(rest))


def _labels_in(passage: Passage) -> Iterator[tuple[int, int, str]]:
    """Where each label starts and ends, with its decoration."""
    text, lowered = passage.text, passage.lowered
    for word in filter(lowered.__contains__, _LABELS):
        for match in _LABELS[word].finditer(lowered, lowered.index(word)):
            start, nearby = match.start(), max(0, match.start() - _NEARBY)
            line = lowered.rfind("\n", nearby, start) + 1
            if (line or not nearby) and _LINE_BEFORE_LABEL.fullmatch(lowered, line, start):
                yield line, match.end(), word
            elif not match["heading"] and (before := _WORDS_BEFORE_LABEL.search(lowered, nearby, start)):
                is_set_off = not text[start].islower() or lowered.endswith((". ", ", ", "; ", '"'), 0, start)
                is_everyday = word in _EVERYDAY_WORDS or not match[0].rstrip("*_").endswith((":", "："))
                is_another = lowered.endswith("this ", 0, start) or _ANOTHER_ANSWER.search(
                    lowered, nearby, before.start()
                )
                if (is_set_off or not is_everyday) and not is_another:
                    yield before.start(), match.end(), word


# Label: entailment

_WEAKER_LABEL = re.compile(rf"[\W_]*+{_QUALIFIERS}(?:{'|'.join(_WEAKER_ANSWER_LABELS)})[*_ ]*:[*_]*")


def _weaker_label(passage: Passage) -> Parts | None:
    """Only at the start, since in the working such a word may label a step."""
    match = _WEAKER_LABEL.match(passage.lowered) if passage.expects_label else None
    answer, below = _first_line(passage.text[match.end() :]) if match else ("", "")
    return Parts(answer, "", below) if _is_short(answer) else None


# ... so \boxed{shower}

_BRACE = re.compile("[{}]")


def _boxed(passage: Passage) -> Parts | None:
    text, start, depth = passage.text, passage.lowered.rfind("\\boxed"), 0
    for brace in _BRACE.finditer(text, start) if start >= 0 else ():
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            after = text[brace.end() :].lstrip("$\\])}*., \n")
            answer = text[text.index("{", start) + 1 : brace.start()]
            if after[:8].lower() == "because ":
                return Parts(answer, after[8:])
            return Parts(answer, "", _around(text[:start], after))
    return None


# ... the answer is shower

_BEFORE_LETTER = r"(?=[\s:*]*(?:option )?(?:\([a-j]\)|[a-j](?:[.),*\n]|$)))"
_STATEMENTS = {
    "answer": re.compile(
        r"""answer(?: to (?:["“][^"”\n]{1,300}["”]|[^"“\n]){1,150}?| choice| here)?\**,? """
        r"(?:is|(?:would|should|will|must) be)\b"
    ),
    **{word: re.compile(rf"{word}(?: is| would be|\**:){_BEFORE_LETTER}") for word in ("option", "choice")},
    **{word: re.compile(rf"\bi(?: would| will|'d)? {word}{_BEFORE_LETTER}") for word in ("choose", "pick")},
    "答案": re.compile("答案(?:应该|应)?[是为选]"),
    "选": re.compile("选(?:项[是为]|择(?= ?[(（a-j]))|故选"),
}
_BEFORE_STATEMENT = re.compile(
    r"(?:^|(?<=[.!?\n])|\b(?:the|my|our|so|final|correct) )[ *_]*"
    r"(?:(?:final|correct|right|best|closest|most|likely|short|appropriate|suitable|accurate|probable) )*\Z"
)
_AFTER_STATEMENT = re.compile(
    r"""(?:[*_]{1,3}(?=[\s:]))? (?:[ ,]*(?:therefore|indeed|clearly|most[ ]likely|likely|probably|as[ ]follows)\b)?
        [\s,:：]*+
        (?! $ | not[ ](?!(?!listed|prov|poss|avail|clear|given|known)[a-z]{3,}\**(?:[.\n]|$)) | (?:in)?correct
          | wrong | that\b | based[ ]on | subjective
          | (?:supported|derived|inferred|determined|evident|clear|obvious|apparent|visible)[ ](?:by|from|in|on)\b )""",
    re.VERBOSE,
)
"""It fails where the reply only speaks about the answer."""
_FIRST_CLAUSE = re.compile(r"(?i)[.,] | because| since ")


def _statement(passage: Passage) -> Parts | None:
    denial = None
    for start, end in () if _label_because(passage) else _statement_spans(passage.lowered):
        answer, below = _first_line(passage.text[end:])
        # In a text that is said to be one field, such words may belong to an ordinary sentence.
        is_short = passage.expects_label and _is_short(answer)
        if passage.field and not is_short and (start or passage.field == "rationale"):
            return None
        parts = Parts(answer, "", _around(passage.text[:start], below))
        if not answer.lower().startswith("not "):
            return parts if is_short or not _opening(passage) else None
        denial = denial or parts
    # "not hateful" is a label only where nothing else is the answer.
    return None if denial and _opening(passage) else denial


def _is_short(answer: str) -> bool:
    return is_label(_FIRST_CLAUSE.split(answer, maxsplit=1)[0]) or opens_with_a_letter(answer)


def statements(passage: Passage) -> Iterator[str]:
    """What follows each "the answer is", the last first."""
    return (_first_line(passage.text[end : end + 4 * _NEARBY])[0] for _, end in _statement_spans(passage.lowered))


def _statement_spans(lowered: str) -> Iterator[tuple[int, int]]:
    cues = filter(lowered.__contains__, _STATEMENTS)
    found = (match for cue in cues for match in _STATEMENTS[cue].finditer(lowered, max(0, lowered.index(cue) - 8)))
    # "If it had wheels, the answer would be A" does not take back "the answer is C".
    for match in sorted(found, key=lambda each: ("would" not in each[0], each.start()), reverse=True):
        before = _BEFORE_STATEMENT.search(lowered, max(0, match.start() - _NEARBY), match.start())
        if before and _ANOTHER_ANSWER.search(lowered, max(0, before.start() - 15), before.start()):
            continue
        if (before or not match[0].isascii()) and (after := _AFTER_STATEMENT.match(lowered, match.end())):
            yield (before or match).start(), after.end()


# Shower. There is a shower head.

_OPENING = re.compile(
    r"""(?P<label> [^\n]{1,60}? ) (?:
        [.!。]?\** [ \t\r]*\n | (?<!\b(?:mr|st|dr|ms|mt|vs))(?<!\.[a-z]) [.!:;。]\**[ ] | [ ][-–—][ ] | (?<=[a-z*]{2})—
      | [ ]\((?=[^()]+\)\.?$) | ,?[ ]since[ ] | ,?[ ]as[ ](?=(?:it|there|he|she|they|the|an?)\b)
      | (?: (?<=^yes) | (?<=^no) ) [ ](?=(?:it|there|he|she|they|this|that|the)\b)
      | ,[ ](?: (?<=\byes,[ ]) | (?<=\bno,[ ]) | (?<=\*\*,[ ]) ) )""",
    re.VERBOSE,
)
_HEADING = re.compile(
    r"[\W_]*+(?:step[ -](?:\d|by)|1\. (?s:.{1,500}?)\n\W*2\. |(?:based on|according to) "
    r"|(?:hmm|alright|of course|observations?|solution|(?:image )?description|visual \w+)[.!:*\n])"
)
"""These open as a short answer would, but only lead up to one."""


def _opening(passage: Passage) -> Parts | None:
    match = _OPENING.match(passage.lowered) if passage.expects_label else None
    if not match or not is_label(label := passage.text[: match.end("label")]) or "because" in match["label"]:
        return None
    if label.rstrip("* ").endswith(":") or _HEADING.match(passage.lowered):
        return None
    rest = passage.text[match.end() :].strip()
    if rest[:8].lower() == "because ":
        return Parts(label, rest[8:])
    rest = rest.removesuffix(".").removesuffix(")") if match[0].endswith("(") else rest
    is_sentence = not is_label(rest) or match[0].endswith((" since ", "\n", "yes, ", "no, ", "yes ", "no "))
    return Parts(label, "", rest) if rest and is_sentence else None


# There is a shower head.
# Shower

_CLOSING = re.compile(
    r"(?i)(?:\**(?:final \w+|total|count):\** |(?:so|therefore|thus),? )?"
    r"(?P<answer>[*(]*(?!not (?:sure|certain|[a-j]\b))\w(?:[^:!?]|(?<=\d):(?=\d))*)"
)
_LIST_ITEM = re.compile(r"^[-*#( ]*(?:Option )?([A-Z]|\d+)[.):]\** \S", re.MULTILINE)


def _closing(passage: Passage) -> Parts | None:
    before, _, line = passage.text.rpartition("\n")
    is_set_apart = before.rstrip(" \r").endswith(("\n", ".", ":"))
    if not (passage.expects_label and is_set_apart and is_label(line) and (match := _CLOSING.fullmatch(line))):
        return None
    if _continues_a_list(line, before) or _SUBJECT.match(line.lower()):
        return None
    return Parts(match["answer"], "", before)


def _continues_a_list(line: str, before: str) -> bool:
    """After A to D, a line that goes back to B chooses it."""
    if not (item := _LIST_ITEM.match(line)):
        return False
    earlier = _LIST_ITEM.findall(before)
    return before.rstrip("*\r\n ").endswith(":") or bool(earlier and (item[1].isdigit() or earlier[-1] < item[1]))


# shower because there is a shower head

_BECAUSE = re.compile(r"because(?<![a-z]because)(?<!^just because)\b")
_SUBJECT = re.compile(r"(?:the|an?|his|her|their|some) \S+ \S")
"""Too long for an answer, as "the floor shines" is."""


def _because(passage: Passage) -> Parts | None:
    match = _BECAUSE.search(passage.lowered)
    if not (match and (answer := passage.text[: match.start()].rstrip(" ,-–—\n"))):
        return None
    if passage.field and not (
        passage.expects_label
        and is_label(answer)
        and not _OPENING.match(passage.lowered, 0, len(answer) + 1)
        and not _SUBJECT.match(passage.lowered, 0, len(answer))
    ):
        return None
    return Parts(answer, passage.text[match.end() :].lstrip(" ,:"))


def _label_because(passage: Passage) -> Parts | None:
    """After a short answer and `because`, all is rationale, whatever it says about the answer."""
    opening, is_there, _ = passage.lowered[:_NEARBY].partition("because")
    is_plain = is_there and not any(mark in opening for mark in ":\n\\") and "answer" not in opening
    return _because(passage._replace(field="answer")) if is_plain else None


# Wait, I made a mistake. The correct answer is C.

_SECOND_THOUGHTS = ("wait,", "made a mistake", "correction:", "on second thought", "on reflection")


def _correction(passage: Passage) -> Parts | None:
    start = max(map(passage.lowered.rfind, _SECOND_THOUGHTS))
    if start <= 0 or "answer" not in passage.lowered[start:] or any(_labels_in(Passage.of(passage.text[start:], True))):
        return None
    later = _statement(Passage.of(passage.text[start:], passage.expects_label, passage.field))
    return later and Parts(later.answer, "", f"{passage.text[:start]}{later.reasoning}")


FORMS = (
    Form("json", ("{",), _json),
    Form("tags", ("<", "[/"), _tags),
    Form("because", ("because",), _label_because),
    Form("correction", _SECOND_THOUGHTS, _correction),
    Form("sections", (":", "\n", "：", " - ", "–", "—"), _sections),
    Form("boxed", ("\\boxed",), _boxed),
    Form("statement", tuple(_STATEMENTS), _statement),
    Form("sections", (":",), _weaker_label),
    Form("opening", (" ", "\n"), _opening),
    Form("closing", ("\n",), _closing),
    Form("because", ("because",), _because),
)
"""Each in turn narrows what the earlier ones took for the answer, so `Answer: no because it rains` has two forms."""
