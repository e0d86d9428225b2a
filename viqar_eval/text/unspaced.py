"""Tokens of text without spaces between its words, as sacreBLEU's `zh` tokeniser makes them for Chinese.

Each character of such a script is a token. Latin words and numbers among them stay whole, with their case.
"""

import re

from viqar_eval.text.language import UNSPACED

_ASCII_SYMBOLS = r"!-&(-+/:-@\[-`{-~"
_WIDE_SYMBOLS = (
    "\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u31a0-\u31ef\u3200-\u33ff\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef"
)
_TOKEN_BY_ITSELF = f"([{_ASCII_SYMBOLS}{_WIDE_SYMBOLS}{UNSPACED}]|(?<=[0-9])-)"

# A full stop or comma stays inside a number. As in the original, a neighbour is consumed and not looked at.
_STOP_AFTER_OTHER = re.compile(r"([^0-9])([.,])")
_STOP_BEFORE_OTHER = re.compile(r"([.,])([^0-9])")


def tokenise(text: str) -> list[str]:
    """
    >>> tokenise("她有2.5个iPhone。")
    ['她', '有', '2.5', '个', 'iPhone', '。']
    """
    text = " ".join(re.split(_TOKEN_BY_ITSELF, text.strip()))
    if not stands_alone(text):
        text = _STOP_BEFORE_OTHER.sub(r" \1 \2", _STOP_AFTER_OTHER.sub(r"\1 \2 ", text))
    return text.split()


def stands_alone(word: str) -> bool:
    """Only a full stop or a comma depends on what stands beside it."""
    return "." not in word and "," not in word
