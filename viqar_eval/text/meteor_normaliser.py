"""METEOR 1.5's English normaliser: Moses-like word splitting, then lower case."""

import re
from collections.abc import Iterable

# Latin and Cyrillic only: a letter of any other script counts as a symbol, and so becomes a token.
_LETTERS = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u017e\u0400-\u0527\u1d00-\u1d7f\ua640-\ua66e\ua67e-\ua697"
_SEPARATORS = " \t\n\r\f"
_WIDE_SPACES = "".join(map(chr, [0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000]))
_TRIMMED = "".join(map(chr, range(0x21))) + _WIDE_SPACES

_LETTER = re.compile(f"[{_LETTERS}]")
_SYMBOL = re.compile(f"([^{_LETTERS}0-9{_SEPARATORS}\v.,'`\u2018\u2019-])")
_PIECE = re.compile(f"[^{_SEPARATORS}]+")
_TOKEN = re.compile(f"[^ {_WIDE_SPACES}]+")

# Each group is a character and the rewrites that can only apply when it is there, in the order they run.
# The neighbours are consumed, not looked at, because the original does so: `a,b,c` is `a , b,c`.
_REWRITES = [
    (trigger, [(re.compile(pattern), replacement) for pattern, replacement in rewrites])
    for trigger, rewrites in {
        "..": [(r"\.\.+", r" \g<0> ")],
        ",": [
            (r"([^0-9]),([^0-9])", r"\1 , \2"),
            (r"([0-9]),([^0-9])", r"\1 , \2"),
            (r"([^0-9]),([0-9])", r"\1 , \2"),
        ],
        "''": [("''", ' " ')],
        "-": [("--", "-"), (f"([{_LETTERS}0-9.])-([{_LETTERS}0-9])", r"\1 \2")],
        "'": [
            (f"([^{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
            (f"([^{_LETTERS}0-9])'([{_LETTERS}])", r"\1 ' \2"),
            (f"([{_LETTERS}])'([^{_LETTERS}])", r"\1 ' \2"),
            (f"([{_LETTERS}])'([{_LETTERS}])", r"\1 '\2"),
            (r"([0-9])'s", r"\1 's"),
        ],
    }.items()
]
_PLAIN_PUNCTUATION = str.maketrans("`\u2018\u2019\u201c\u201d\u2013", "'''\"\"-")

# The word before may have consumed the space that a leading comma or quote needs,
# and control characters are trimmed only at the ends of a text.
_DEPENDS_ON_POSITION = re.compile(f"^(?:,.|['`\u2018\u2019][^{_LETTERS}])|[\0-\x1f]")


class Normaliser:
    """Splits a text into the words that METEOR aligns.

    `prefix_lines` are the lines of the jar's `nonbreaking/english.prefixes`.
    """

    def __init__(self, prefix_lines: Iterable[str]) -> None:
        entries = [line.split() for line in prefix_lines if line.strip() and not line.startswith("#")]
        self._prefixes = {entry[0] for entry in entries if "#NUMERIC_ONLY#" not in entry}
        self._number_prefixes = {entry[0] for entry in entries if "#NUMERIC_ONLY#" in entry}

    def tokenise(self, text: str) -> list[str]:
        """The lower-cased words of `text`, punctuation included."""
        if _is_plain(text):
            return [text.lower()]
        if _is_plain(text[:-1]) and text[-1] in ",;:!?":
            return [text[:-1].lower(), text[-1]]
        if _is_plain(text[:-1]) and text[-1] == ".":
            return self._settle_final_dot(text, "").lower().split()
        pieces = _PIECE.findall(_set_punctuation_apart(text))
        if "." in text:
            pieces = [
                self._settle_final_dot(piece, following) if piece[-1] == "." else piece
                for piece, following in zip(pieces, [*pieces[1:], ""], strict=True)
            ]
        return _TOKEN.findall(" ".join(pieces).strip(_TRIMMED).lower())

    def stands_alone(self, word: str) -> bool:
        """Whether `word` can be tokenised without its neighbours.

        If every piece of `text.split(" ")` stands alone, the tokens of `text` are those of its pieces.
        """
        if word.isalnum():
            return True
        if _DEPENDS_ON_POSITION.search(word):
            return False
        if not word.endswith(".") or word.endswith(".."):
            return True
        last = word if _is_plain(word[:-1]) else _PIECE.findall(_set_punctuation_apart(word))[-1]
        return self._settle_final_dot(last, "lower") == self._settle_final_dot(last, "Upper")

    def _settle_final_dot(self, piece: str, following: str) -> str:
        """Remove, keep or split off the dot that ends `piece`, given the piece that follows it."""
        stem = piece[:-1]
        if not stem.strip("."):
            return piece
        if "." in stem and _LETTER.search(stem):
            return stem.replace(".", "")
        keeps_dot = (
            stem in self._prefixes
            or "a" <= following[:1] <= "z"
            or (stem in self._number_prefixes and "0" <= following[:1] <= "9")
        )
        return piece if keeps_dot else f"{stem} ."


def _is_plain(text: str) -> bool:
    """Whether `text` is a single word that no rewrite can touch."""
    return text.isalnum() and text.isascii()


def _set_punctuation_apart(text: str) -> str:
    text = " ".join(_SYMBOL.split(f" {text} ")).translate(_PLAIN_PUNCTUATION)
    for trigger, rewrites in _REWRITES:
        if trigger in text:
            for pattern, replacement in rewrites:
                text = pattern.sub(replacement, text)
    return text
