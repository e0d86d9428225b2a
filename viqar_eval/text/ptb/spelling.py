"""How the text that a rule matched is written as a token."""

import re

from viqar_eval.text.ptb.characters import QUOTE_SPELLINGS, SOFT_HYPHEN, SYMBOL_SPELLINGS

_QUOTES = str.maketrans(QUOTE_SPELLINGS)
_ROUND_BRACKETS = str.maketrans({bracket: SYMBOL_SPELLINGS[bracket] for bracket in "()"})


def verbatim(text: str) -> str:
    return text


def dropped(text: str) -> str:
    return ""


def without_soft_hyphens(text: str) -> str:
    return text.replace(SOFT_HYPHEN, "")


def with_plain_quotes(text: str) -> str:
    return text.replace("&apos;", "'").translate(_QUOTES)


def with_plain_ampersands(text: str) -> str:
    return re.sub("(?i)&amp;", "&", text)


def with_no_break_spaces(text: str) -> str:
    return text.replace(" ", "\xa0")


def with_named_brackets(text: str) -> str:
    return with_no_break_spaces(text).translate(_ROUND_BRACKETS)


def as_symbol(text: str) -> str:
    return SYMBOL_SPELLINGS.get(text, text)


def as_decoded_entity(text: str) -> str:
    return {"&amp;": "&", "&lt;": "<", "&gt;": ">"}[text.lower()]
