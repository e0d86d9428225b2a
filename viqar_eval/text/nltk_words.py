"""The tokens of NLTK 3.6's `word_tokenize`, without NLTK or its Punkt data.

NLTK takes seconds to import, needs a download, and has changed its rules since; scores must not move with it.
Sentences matter only because a dot is a token where it ends one. Punkt decides that from word counts; here two
short lists do, so a rare abbreviation may lose its dot.

>>> tokenise('Mr. Li said "I can\\'t." He left at 10:30 a.m.')
['Mr.', 'Li', 'said', '``', 'I', 'ca', "n't", '.', "''", 'He', 'left', 'at', '10:30', 'a.m', '.']
"""

import re

# Punkt's English model does not know `e.g.`, `i.e.` or `etc.`, so they are not here.
_ABBREVIATIONS = frozenset(
    "mr mrs ms dr st jr sr prof gen rep sen lt col maj adm co corp inc ltd bros ave ft vs a.m p.m u.s u.s.a u.k u.n "
    "l.a n.y d.c ph.d jan feb aug sep sept oct nov dec calif fla ok".split()
)
_SENTENCE_STARTERS = frozenset(
    "A Also Although An And As At Because Both But Even For He Her His However I If In It Its Many Most One She Since "
    "So Some That The Their Then There These They This Those Though Thus We When While Yet You".split()
)

_BOUNDARY = r"""\s"'`()\[\]{}*:;@?!«»“”‘’"""
_DOTTED_WORD = re.compile(rf"(?<![^{_BOUNDARY}])(?P<stem>[^{_BOUNDARY}]*)(?<!\.)\.(?![^{_BOUNDARY}])")
_NEXT_WORD = re.compile(r"\s*(\w+|\S)")
_ONLY_CLOSERS = re.compile(r"""[\s"')\]}>»”’]*$""")
_NUMBER = re.compile(r"[$#&,.-]*\d[\d,.-]*")

_OPENING_QUOTE = re.compile(r"""(?<![^\s(\[{<«“‘„`])(?:"|'')""")
_MARK = re.compile(r"""(``|''|--|\.\.+|[,:](?!\d)|[;@#$%&?!*()\[\]{}<>«»“”‘’„`])""")
_QUOTED_LETTER = re.compile(r"(?i)(?<=')(?=[^\Wdmnst]\b)")
_CLITICS = re.compile(r"(.*?[^'])('ll|'LL|'re|'RE|'ve|'VE|n't|N'T)?('[sSmMdD])?(')?")
_FUSED = re.compile(
    r"(?i)\b(?:(can)(not)|(d)('ye)|(gim|lem)(me)|(gon|wan)(na)|(got)(ta)|(more)('n))\b|(?<!\S)('t)(is|was)\b"
)


def tokenise(text: str) -> list[str]:
    text = _OPENING_QUOTE.sub(" `` ", text).replace('"', " '' ")
    text = _DOTTED_WORD.sub(lambda word: f"{word['stem']} . " if _ends_sentence(word) else word[0], text)
    text = " ".join(_MARK.split(text))
    if "'" in text:
        text = " ".join(map(_part_clitics, _QUOTED_LETTER.sub(" ", text).split()))
    return _FUSED.sub(lambda word: f" {' '.join(filter(None, word.groups()))} ", text).split()


def stands_alone(word: str) -> bool:
    """Only a dot that may belong to its word depends on what follows."""
    return "." not in word or not any(_may_keep_its_dot(dotted["stem"]) for dotted in _DOTTED_WORD.finditer(word))


def _may_keep_its_dot(stem: str) -> bool:
    return _is_abbreviation(stem) or (len(stem) == 1 and stem.isalpha()) or _NUMBER.fullmatch(stem) is not None


def _is_abbreviation(stem: str) -> bool:
    return stem.rpartition("-")[2].lower() in _ABBREVIATIONS


def _ends_sentence(word: re.Match[str]) -> bool:
    stem, text = word["stem"], word.string
    if not _may_keep_its_dot(stem):
        return True
    following = _NEXT_WORD.match(text, word.end())
    if following is None or _ONLY_CLOSERS.match(text, word.end()) or following[1] in _SENTENCE_STARTERS:
        return True
    first = following[1][0]
    if _is_abbreviation(stem) or first.islower() or first in ",.:;?!":
        return False
    return not (stem.isalpha() and first.isupper())  # An initial before a name keeps its dot.


def _part_clitics(word: str) -> str:
    parts = _CLITICS.fullmatch(word) if "'" in word else None
    return " ".join(filter(None, parts.groups())) if parts else word
