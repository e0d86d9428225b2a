"""Applies the rules to a text."""

from viqar_eval.text.ptb.characters import shape_of
from viqar_eval.text.ptb.rule import Rule
from viqar_eval.text.ptb.rules import NEEDED_CHARACTERS, rules_to_try

# What pycocoevalcap removes from the tokeniser's output. It lists the brackets too, but in the wrong case.
_DROPPED = frozenset({"", "'", "''", "`", "``", ".", "?", "!", ",", ":", ";", "-", "--", "..."})


class Scanner:
    """Reads one text, whose only white space is the plain space, from left to right."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._shape = shape_of(text) + "  "  # Some rules look two characters past the end.
        self._fails_until: dict[Rule, int] = {}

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

    def _longest_match(self, position: int, rules: tuple[Rule, ...]) -> tuple[Rule, int]:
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
