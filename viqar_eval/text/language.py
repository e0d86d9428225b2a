"""What kind of language the references are in, which decides how their words are found and matched.

Texts count as English unless they show otherwise, so labels, names and numbers do.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Literal
from zlib import crc32

Language = Literal["english", "other", "unspaced"]
"""`unspaced` is written without spaces between words, as Chinese, Japanese and Thai are."""

_HAN_AND_KANA = "\u3005-\u3007\u3041-\u30fa\u30fc-\u312f\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_HAN_AND_KANA += "\uff66-\uff9f\U00020000-\U0003ffff"
_THAI_AND_NEIGHBOURS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecf\u0f40-\u0fbc\u1000-\u103f\u1780-\u17d3"
"""Thai, Lao, Tibetan, Burmese and Khmer."""
UNSPACED = _HAN_AND_KANA + _THAI_AND_NEIGHBOURS
"""The letters of scripts without spaces, as the inside of a character class."""

# Patterns over these wide classes are slow to compile, so `re` compiles each when it is first needed.
_TYPICAL_WORD = f"[{_HAN_AND_KANA}]{{1,2}}|[{_THAI_AND_NEIGHBOURS}]{{1,5}}"
_SPACE_BETWEEN_UNSPACED = rf"[{UNSPACED}]\s+(?=[{UNSPACED}])"

_SAMPLE, _START = 400, 400
"""About so many texts are read, and so many characters of each."""

_ENGLISH = frozenset(
    """the and of to with that this there are it its he she they his her their has have for from because not by
    be were what which would can you""".split()
)
_FUNCTION_WORDS = {
    "Dutch": "een het zijn niet omdat voor naar aan zij hij wordt staat",
    "French": "le la les un une des du et est sont dans sur avec il elle ils que qui parce pas au aux",
    "German": "der das dem ein eine einen einem einer und ist sind mit auf im weil nicht sie er es von zu sich",
    "Indonesian": "yang dan di dengan ini itu ada karena sedang seorang sebuah tidak dari",
    "Italian": "della nella gli che sono uno sul sulla si",
    "Portuguese": "um uma em na da dos ela ele ao",
    "Scandinavian": "och og det ett som til att ikke inte har fordi av",
    "Slavic": "je se jest nie ze jsou",
    "Spanish": "el de en una unos con por porque para del su",
    "Swahili": "wa kwa katika ni ya za kwenye",
    "Tagalog": "ang ng mga sa isang ay",
    "Turkish": "bir ve bu ile var",
}
"""Frequent words of other languages in Latin letters, without those that are English words too."""
_FOREIGN = frozenset(" ".join(_FUNCTION_WORDS.values()).split())

_WORD = re.compile(r"[^\s!-@\[-`{-¿×÷\u2000-\u2bff\u3000-\u303f\ufe00-\uff20\U0001d400-\U0001ffff]+")
"""Letters with their marks: whatever is not a digit, or in one of the blocks of punctuation and symbols."""
_NEVER_ENGLISH = re.compile(r"[đơư]|[^\0-\u03ff]|[ά-ώ]{3}")
"""Vietnamese, or another script. One or two Greek letters are mathematics."""
_ACCENTED = re.compile(r"[ß-èê-ðò-ɏ]")
"""Without the letters of café and jalapeño."""


def language_of(references: Sequence[str]) -> Language:
    """The same for any order of the texts. Chinese that is already split into words is `other`.

    >>> [language_of([text]) for text in ["café", "Er hält einen großen Schirm.", "她在滑雪", "她 在 滑雪"]]
    ['english', 'other', 'unspaced', 'other']
    """
    text = " . ".join(each[:_START] for each in _sample(references))
    spaced, unspaced_words = _without_unspaced(text)
    words = Counter(_WORD.findall(spaced))
    if 2 * unspaced_words > words.total():
        is_split = 3 * len(re.findall(_SPACE_BETWEEN_UNSPACED, text)) > unspaced_words
        return "other" if is_split else "unspaced"
    return "other" if _is_foreign(words) else "english"


def word_count(text: str) -> int:
    """The words between spaces, with an estimate for scripts that have none.

    >>> word_count("a red bus"), word_count("红色"), word_count("她在雪山上滑雪。")
    (3, 1, 4)
    """
    spaced, unspaced_words = _without_unspaced(text)
    return unspaced_words + len(re.findall(r"\w\S*", spaced)) if unspaced_words else len(text.split())


def _sample(texts: Sequence[str]) -> list[str]:
    """Distinct texts, chosen by their content and not by their place."""
    distinct = set(texts)
    limit = 2**32 * _SAMPLE // max(1, len(distinct))
    checksums = map(crc32, map(str.encode, distinct, repeat("utf-8"), repeat("replace")))
    return list(compress(distinct, map(limit.__gt__, checksums)))


def _without_unspaced(text: str) -> tuple[str, int]:
    """The rest of a text, and about how many words of unspaced scripts it had."""
    return (text, 0) if text.isascii() else re.subn(_TYPICAL_WORD, " ", text)


def _is_foreign(words: Counter[str]) -> bool:
    if 3 * sum(count for word, count in words.items() if _NEVER_ENGLISH.search(word)) > words.total():
        return True
    # A capital may mark a name, which says nothing about the language around it.
    clues = [word for word in words if word in _FOREIGN or (word.islower() and _ACCENTED.search(word))]
    foreign = sum(words[word] for word in clues)
    english = sum(count for word, count in words.items() if word.lower() in _ENGLISH)
    return len(clues) >= 3 and foreign > 2 * english and 8 * foreign > words.total()
