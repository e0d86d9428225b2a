"""Penn Treebank tokens as pycocoevalcap gets them from Stanford CoreNLP 3.4.1, without Java.

Ordinary words take a shortcut, and the scanner applies the rules to the rest.
"""

import re

from viqar_eval.text.ptb.characters import shape_of
from viqar_eval.text.ptb.patterns import DIGIT, FRACTION
from viqar_eval.text.ptb.rules import NEEDED_CHARACTERS, TokenRule, rules_to_try
from viqar_eval.text.ptb.vocabulary import FUSED_WORDS, POSSIBLE_ABBREVIATIONS

# What pycocoevalcap removes from the tokeniser's output. It lists the brackets too, but in the wrong case.
_DROPPED = frozenset({"", "'", "''", "`", "``", ".", "?", "!", ",", ":", ";", "-", "--", "..."})

_OTHER_SPACE = re.compile(r"[^\S ]")

# The original decides whether a text's last letter keeps its dot by how the next text begins. We have no next
# text, so a capital is taken as an initial, and a small letter as the end of a sentence.
_SMALL_LETTER_AND_DOT = re.compile(r" ?[a-z]\.")

# Every token that crosses a space has a word like this in it. Of the two sides of the space, the rarer is
# listed, so that small numbers and lone dots stand alone.
_MAY_JOIN_A_NEIGHBOUR = re.compile(
    rf"""
      ^{FRACTION}                    # 1 1/2
    | ^(?:[0-9]{{2}}-)?[0-9]{{3}}    # (555) 123 4567
    | ^\.+{DIGIT}                    # . . .5
    | <[A-Za-z!?/]                   # <a href="x">
    """,
    re.VERBOSE,
)
# One word for each way in which the next word decides whether a final dot is kept.
_DECIDERS_OF_A_DOT = ("The", "1", "Ltd")


def tokenise(text: str) -> list[str]:
    """The lower-cased tokens of `text`, without punctuation."""
    if token := _token_of_ordinary_word(text):
        return [token]
    text = _OTHER_SPACE.sub(" ", text).rstrip()
    if _SMALL_LETTER_AND_DOT.fullmatch(text[-3:]):
        text = text[:-1]
    scanner = Scanner(text)
    tokens: list[str] = []
    start = scanned_to = 0
    for word in text.split(" "):
        end = start + len(word)
        if start >= scanned_to:  # Else the word is inside a token that the scanner has read.
            token = _token_of_ordinary_word(word)
            if token and not (word[-1] == "." and text.startswith(" .", end)):  # `. . .` is one token.
                tokens.append(token)
            else:
                scanned_to = scanner.read_to_space(start, tokens)
        start = end + 1
    return tokens


def stands_alone(word: str) -> bool:
    """Whether `word` can be tokenised without its neighbours.

    If every word of `text.split()` stands alone, the tokens of `text` are those of its words.
    """
    if _token_of_ordinary_word(word):
        return True
    if _MAY_JOIN_A_NEIGHBOUR.search(shape_of(word)):
        return False
    if not word.endswith("."):
        return True
    alone = tokenise(word)
    return all(tokenise(f"{word} {decider}")[:-1] == alone for decider in _DECIDERS_OF_A_DOT)


def _token_of_ordinary_word(word: str) -> str | None:
    """The one token of a word of letters with at most one closing mark, unless it needs the rules."""
    if word.isalpha():
        token = word.lower()
    elif word[-1:] in ",.;:!?" and (stem := word[:-1]).isalpha():
        token = stem.lower()
        if word[-1] == "." and (len(stem) == 1 or token in POSSIBLE_ABBREVIATIONS):
            return None
    else:
        return None
    return None if token in FUSED_WORDS.lower_case else token


class Scanner:
    """Reads one text, whose only white space is the plain space, from left to right."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._shape = shape_of(text) + "  "  # Some rules look two characters past the end.
        self._fails_until: dict[TokenRule, int] = {}

    def read_to_space(self, position: int, tokens: list[str]) -> int:
        """Add to `tokens` those from `position` up to a space between tokens, and return where that is."""
        shape = self._shape
        while shape[position] != " ":  # More than one turn only when a token crosses a space.
            word_end = shape.index(" ", position)
            present = NEEDED_CHARACTERS.intersection(shape[position:word_end])
            while position < word_end:
                rule, end = self._longest_match(position, rules_to_try(shape[position], present))
                token = rule.spell(self._text[position:end]).lower()
                if token not in _DROPPED:
                    tokens.append(token)
                position = end
        return position

    def _longest_match(self, position: int, rules: tuple[TokenRule, ...]) -> tuple[TokenRule, int]:
        """The rule that wins at `position`, and where its token ends. The last rule matches anything."""
        shape, fails_until = self._shape, self._fails_until
        furthest = position
        for rule in rules:
            if rule in fails_until and position < fails_until[rule]:
                continue
            if match := rule.pattern.match(shape, position):
                if match.end() > furthest:
                    furthest, winner = match.end(), (rule, match.end(1))
            elif rule.dead_end and (dead_end := rule.dead_end_pattern.match(shape, position)):
                fails_until[rule] = dead_end.end()
        return winner
