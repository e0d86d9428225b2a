"""What a token rule is made of."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from viqar_eval.text.ptb.spelling import verbatim


@dataclass(eq=False)
class Rule:
    """One kind of token. Its patterns match a text's shape, and are compiled on first use."""

    name: str
    starts: str
    """A pattern for the characters that a match can start with."""
    token: str
    """A pattern for what is consumed."""
    _: KW_ONLY
    before: str = ""
    """A pattern for what must follow. It adds to the length of the match, but is left for the next token."""
    spell: Callable[[str], str] = verbatim
    """Turns the consumed text into the token."""
    needs: str = ""
    """Characters of which every match has one before any space. Without them the rule is not even tried."""
    dead_end: str = ""
    """For a rule that can read far and then fail, a pattern for the stretch where it would only fail again.

    Skipping that stretch is what keeps the time linear.
    """

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(f"({self.token})(?:{self.before})")

    @cached_property
    def dead_end_pattern(self) -> re.Pattern[str]:
        return re.compile(self.dead_end)
