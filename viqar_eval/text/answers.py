"""Normal forms of a short answer: the VQA challenge's, and that of `exact-match`."""

import re
import unicodedata
from functools import cache

from viqar_eval.text.language import UNSPACED

_MARKS = frozenset(';/[]"{}()=+\\_-><@`,?!')
_GROUPED_DIGITS = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_ARTICLES = {"a", "an", "the"}
_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]

# Contractions whose apostrophe is restored, by ending. Those that spell another word (we'll, it's) are left out.
_STEMS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'ll": "how it somebody someone something they what who why you",
    "'s": "he how somebody someone that there what when where who why",
    "'re": "there they what why you",
}
_OTHER_CONTRACTIONS = ["ma'am", "o'clock", "'twas", "y'all"]
_CONTRACTIONS = [stem + ending for ending, stems in _STEMS.items() for stem in stems.split()]
_SPELLINGS = {
    "none": "0",
    **{word: str(number) for number, word in enumerate(_NUMBERS)},
    **{word.replace("'", ""): word for word in _CONTRACTIONS + _OTHER_CONTRACTIONS},
}


def normalise_answer(answer: str) -> str:
    """
    >>> [normalise_answer(text) for text in ["The two T-shirts.", "1,000", "2.5", "dont know", "A"]]
    ['2 t shirts', '1000', '2.5', "don't know", 'a']
    """
    has_grouped_digits = _GROUPED_DIGITS.search(answer) is not None
    text = answer
    for mark in _MARKS.intersection(answer):
        beside_a_space = f"{mark} " in answer or f" {mark}" in answer
        text = text.replace(mark, "" if has_grouped_digits or beside_a_space else " ")
    words = _FULL_STOP.sub("", text).lower().split()
    # An answer that is only an article, such as the letter A, must not equal every other such answer.
    kept = [word for word in words if word not in _ARTICLES] or words
    return " ".join(_SPELLINGS.get(word, word) for word in kept)


_TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_EXACT_SPELLINGS = {
    **_SPELLINGS,
    **{word: str(number) for number, word in enumerate(_TEENS, 11)},
    **{tens: str(10 * number) for number, tens in enumerate(_TENS, 2)},
    **{f"{tens} {_NUMBERS[unit]}": f"{number}{unit}" for number, tens in enumerate(_TENS, 2) for unit in range(1, 10)},
}

_PLAIN_MARKS = {"'": "‘’‚ʼ′", '"': "“”„«»‹›「」『』", "-": "‐‒–−", "/": "⁄", ",": "、،", ".": "。।۔։።", "?": "؟"}
_PLAIN_MARKS |= {"(": "【《〈〔", ")": "】》〉〕"}
_PLAIN = {mark: plain for plain, marks in _PLAIN_MARKS.items() for mark in marks}
_SUPERSCRIPT_OR_FRACTION = re.compile("([⁰¹²³⁴-⁻]+)|[¼-¾⅐-⅞]")

_LETTER = r"[^\s!-@\[-`{-~]"
"""After `_plain_text`, which sets other scripts' symbols apart. Unlike `\\w`, it includes combining marks."""
_JOINING_HYPHEN = re.compile(rf"-(?:(?<={_LETTER}{{2}}-)(?=\w)|(?<=\w-)(?={_LETTER}{{2}})|(?<=^-)(?= {_LETTER}{{2}}))")
_ARTICLE = re.compile(r"""(?<![^\s"'(*])(?:an?|the) (?=[\w"'($]|\*+\w)""")
_TOKEN = re.compile(
    rf"""(?:{"|".join(_TENS)})\ (?:{"|".join(_NUMBERS[1:10])})\b
    | [a-z]{{1,2}} [-+\#]++ (?![\w(])                           # C++, A-
    | {_LETTER}+ (?:'{_LETTER}+)*                               # can't
    | (?:(?<![\w)])[-+])? (?:(?<![\w.])\.)? \d+ (?:[.,:/]\d+)*  # -5, .5, 1,000, 10:30
    | [^\s.,]""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(r"\b[a-z](?:\.[a-z]\b)+")
_DECIMAL = re.compile(r"(?:\+|(-))?([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0?\d|)(?:\.(\d+))?")
"""Not `007`, which is a name."""
_INTERVAL = re.compile(r"[(\[] ?[-+]?[\d.∞ ]+, ?[-+]?[\d.∞ ]+[)\]]\.?")
_AROUND = " .,;:!?¡¿—•()[]{}"
_IN_PAIRS = "\"'`*_"
"""Alone, these mean something: 5' and A*."""


def exact_form(answer: str) -> str:
    """An answer's words, numbers and symbols, with one space between them.

    >>> [exact_form(text) for text in ["“The two T-shirts.”", "1,000.50", "(A)", "<-5", "C++", "红色。"]]
    ['2 t shirts', '1000.5', 'a', '< -5', 'c++', '红 色']
    """
    text = _plain_text(answer)
    words = _ARTICLE.sub("", _JOINING_HYPHEN.sub(" ", text))
    words = _ABBREVIATION.sub(lambda letters: letters[0].replace(".", ""), words)
    tokens = (_by_value(each) if each[-1].isdigit() else each for each in _TOKEN.findall(words))
    form = " ".join(_EXACT_SPELLINGS.get(token, token) for token in tokens)
    return form if _INTERVAL.fullmatch(text) else _unwrapped(form) or form or text


def bare_form(answer: str) -> str:
    """An answer without its case, its Unicode form and the punctuation around it. Its words stay as they are.

    >>> bare_form("“The two T-shirts.”"), bare_form(".5")
    ('the two t-shirts', '.5')
    """
    return _unwrapped(_plain_text(answer))


def _plain_text(text: str) -> str:
    if not text.isascii():
        # Unicode's compatibility form alone would make 102 of 10², and 11/2 of 1½.
        text = _SUPERSCRIPT_OR_FRACTION.sub(lambda match: ("^" if match[1] else " ") + match[0], text)
        text = "".join(map(_plain_character, unicodedata.normalize("NFKC", text)))
    return " ".join(text.casefold().split())


@cache
def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if character.isascii() or character in _PLAIN:
        return _PLAIN.get(character, character)
    if category == "Nd":
        return str(int(character))
    if category == "Cf":
        return ""
    return f" {character} " if category[0] in "PS" or re.match(f"[{UNSPACED}]", character) else character


def _by_value(number: str) -> str:
    if not (match := _DECIMAL.fullmatch(number)):
        return number.replace(",", " ")
    sign, whole, fraction = match.groups("")
    value = f"{whole.replace(',', '').lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
    return value if value == "0" else sign + value


def _unwrapped(text: str) -> str:
    start, stop = 0, len(text)
    while start < stop:
        if text[stop - 1] in _AROUND:
            stop -= 1
        elif text[start] in _AROUND and not (text[start] == "." and text[start + 1].isdigit()):
            start += 1
        elif text[start] in _IN_PAIRS:
            start, stop = start + 1, stop - (text[stop - 1] == text[start])
        else:
            break
    return text[start:stop]
