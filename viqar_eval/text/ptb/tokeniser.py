"""Tokenises ordinary words by a shortcut, and hands the rest to the scanner."""

import re

from viqar_eval.text.ptb import rules, vocabulary
from viqar_eval.text.ptb.characters import shape_of
from viqar_eval.text.ptb.scanner import Scanner

_OTHER_SPACE = re.compile(r"[^\S ]")

# A word that can take part in a match which crosses a space. Where a rule needs something special on
# both sides of the space, the rarer side is listed.
_NEEDS_NEIGHBOURS = re.compile(
    rf"""
      ^{rules.PROPER_FRACTION}                       # 1 1/2
    | ^(?:[0-9]{{2}}-)?[0-9]{{3}}                    # (555) 123 4567
    | ^\.+{rules.DIGIT}                              # . . .5
    | <[A-Za-z!?/]                                   # <a href="x">
    | (?<![A-Za-z]){rules.ASCII_LETTER}\.$           # Plan B. The
    | (?:{vocabulary.NUMBER_ABBREVIATION}|{vocabulary.COMPANY_ABBREVIATION})\.$
    """,
    re.VERBOSE,
)


def tokenise(text: str) -> list[str]:
    """The lower-cased tokens of `text`, without punctuation."""
    text = _OTHER_SPACE.sub(" ", text)
    scanner = Scanner(text)
    tokens: list[str] = []
    start = scanned = 0
    for word in text.split(" "):
        end = start + len(word)
        if start >= scanned:
            if word.isalpha() and (lower := word.lower()) not in vocabulary.FUSED_WORDS:
                tokens.append(lower)
            else:
                scanned = scanner.read_to_space(start, tokens)
        start = end + 1
    return tokens


def stands_alone(word: str) -> bool:
    """Whether `word` can be tokenised without its neighbours.

    If every word of `text.split()` stands alone, the tokens of `text` are those of its words.
    """
    return word.isalpha() or not _NEEDS_NEIGHBOURS.search(shape_of(word))
