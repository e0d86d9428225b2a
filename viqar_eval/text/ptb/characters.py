"""What each character is to the tokeniser.

The rules run on a text's *shape*: the same text with every non-ASCII character that no rule names replaced by
one representative of its class. Their character classes stay tiny, and so compile quickly.
"""

import unicodedata
from bisect import bisect_right
from functools import lru_cache

OTHER_LETTER = "é"
OTHER_DIGIT = "\u0660"
MARK = "\u0301"  # Continues a word, but not a hyphenated compound or a number.
SYMBOL = "©"  # A token by itself.
UNKNOWN = "\0"  # Vanishes, and ends the word it is in.

APOSTROPHES = "'\x92\u2019"
BACKWARD_APOSTROPHES = "`\x91\u2018\u201b"
SOFT_HYPHEN = "\xad"
HYPHENS = "\u058a\u2010\u2011"
DASHES = "\x96\x97\u2013\u2014\u2015"
ELLIPSIS = "\u2026"
IDEOGRAPHIC_COMMA = "\u3001"
ARABIC_SEPARATORS = "\u066b\u066c"
FRACTION_SLASH = "\u2044"
SUPERSCRIPT_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
SUBSCRIPT_DIGITS = "₀₁₂₃₄₅₆₇₈₉"
SMALL_SIGNS = "⁺⁻₊₋"

# U+0080 to U+0097 are read as Windows-1252 meant them.
QUOTE_SPELLINGS = {
    **dict.fromkeys(BACKWARD_APOSTROPHES + "\u2039", "`"),
    **dict.fromkeys("\x92\u2019\u203a", "'"),
    **dict.fromkeys("\x93«\u201c", "``"),
    **dict.fromkeys("\x94»\u201d", "''"),
    **{low_quote: low_quote for low_quote in "\u201a\u201e\u201f"},
}
SYMBOL_SPELLINGS = {
    **dict.fromkeys("\x80¤₠€", "$"),
    "¢": "cents",
    "£": "#",
    "¼": "1/4",
    "½": "1/2",
    "¾": "3/4",
    "⅓": "1/3",
    "⅔": "2/3",
    "(": "-lrb-",
    ")": "-rrb-",
    "[": "-lsb-",
    "]": "-rsb-",
    "{": "-lcb-",
    "}": "-rcb-",
}

_NAMED_BY_A_RULE = frozenset().union(
    SOFT_HYPHEN + HYPHENS + DASHES + ELLIPSIS + IDEOGRAPHIC_COMMA + ARABIC_SEPARATORS + FRACTION_SLASH,
    SUPERSCRIPT_DIGITS + SUBSCRIPT_DIGITS + SMALL_SIGNS,
    QUOTE_SPELLINGS,
    SYMBOL_SPELLINGS,
)


class _CodePoints:
    """A set of characters, written as hexadecimal code points and inclusive ranges."""

    def __init__(self, ranges: str) -> None:
        self._edges = [edge for span in ranges.split() for edge in (int(span[:4], 16), int(span[-4:], 16) + 1)]

    def __contains__(self, character: str) -> bool:
        return bisect_right(self._edges, ord(character)) % 2 == 1


# Neither set follows Unicode's categories: both were found by giving the original every BMP character.
_MARKS = _CodePoints("""
    02C2-02C5 02D2-02DF 02E5-02EB 02ED 02EF-036F 0375 0378-0379 0384-0385 03F6 0483-0487 055A-055F 0591-05BD
    05BF 05C1-05C2 05C4-05C5 05C7 0615-061A 064B-065E 0670 06D6-06E4 06E7-06ED 06FD-06FE 070F 0711 0730-074C
    07A6-07B0 07EB-07F3 0900-0903 093C 093E-094E 0951-0955 0962-0963 0981-0983 09BC 09BE-09C4 09C7-09C8
    09CB-09CD 09D7 09E2-09E3 0A01-0A03 0A3C 0A3E-0A4F 0A81-0A83 0ABC 0ABE-0ACF 0B82 0BBE-0BC2 0BC6-0BC8
    0BCA-0BCD 0C01-0C03 0C3E-0C56 0D3E-0D44 0D46-0D48 0E31 0E34-0E3A 0E47-0E4E 0EB1 0EB4-0EBC 0EC8-0ECD
    1885-1886
""")
_SYMBOLS = _CodePoints("""
    00A1 00A5-00A9 00AC 00AE-00B1 00B4 00B6-00B8 00BF 00D7 00F7 037E 0387 0589 05BE 05C0 05C3 05C6 05F3-05F4
    0600-0603 0606-060C 0614 061B 061E-061F 066A 066D 06D4 0700-070D 07F6-07F8 0964-0965 0E3F 0E4F 1FBD
    2016-2017 2020-2023 2030-2038 203B 203E-2042 207A-207E 208A-208E 20A4 2100-2101 2103-2106 2108-2109 2114
    2116-2118 211E-2123 2125 2127 2129 212E 213A-213B 2140-2144 214A-214D 214F 2155-215E 2190-2BFF 3002 3012
    30FB FF01-FF0F FF1A-FF20 FF3B-FF40 FF5B-FF65 FFE0-FFE1 FFE5-FFE6
""")


def shape_of(text: str) -> str:
    """`text` with each character replaced by the one that stands for it in the rules."""
    return text if text.isascii() else "".join(map(_representative, text))


@lru_cache(maxsize=4096)
def _representative(character: str) -> str:
    if character.isascii() or character in _NAMED_BY_A_RULE:
        return character
    # The original drops the letters and digits that are astral or too new for it. We keep them all.
    if character.isalpha() or _is_future_letter(character):
        return OTHER_LETTER
    if character.isdecimal():
        return OTHER_DIGIT
    if character in _MARKS:
        return MARK
    return SYMBOL if character in _SYMBOLS else UNKNOWN


def _is_future_letter(character: str) -> bool:
    """Whether `character` is unknown even to this Python, and lies where Unicode puts scripts, not emoji."""
    among_scripts = 0x10000 <= ord(character) < 0x1F000 or 0x20000 <= ord(character) < 0x40000
    return among_scripts and unicodedata.category(character) == "Cn"
