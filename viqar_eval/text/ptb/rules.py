"""The token rules. At each position the longest match wins, and on a tie the one listed first."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, cached_property, lru_cache

from viqar_eval.text.ptb import characters as chars
from viqar_eval.text.ptb import patterns as p
from viqar_eval.text.ptb import vocabulary

_ANY_APOSTROPHE = chars.APOSTROPHES + chars.BACKWARD_APOSTROPHES + "&"
_QUOTES = str.maketrans(chars.QUOTE_SPELLINGS)
_ROUND_BRACKETS = str.maketrans({bracket: chars.SYMBOL_SPELLINGS[bracket] for bracket in "()"})


@dataclass(eq=False)
class TokenRule:
    """One kind of token. Its patterns match a text's shape, and are compiled on first use."""

    name: str
    starts: str
    """A pattern for the characters that a match can start with."""
    token: str
    """A pattern for what is consumed."""
    _: KW_ONLY
    before: str = ""
    """A pattern for what must follow. It adds to the length of the match, but is left for the next token."""
    spell: Callable[[str], str] = str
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


def dropped(text: str) -> str:
    return ""


def without_soft_hyphens(text: str) -> str:
    return text.replace(chars.SOFT_HYPHEN, "")


def with_plain_quotes(text: str) -> str:
    return text.replace("&apos;", "'").translate(_QUOTES)


def with_plain_ampersands(text: str) -> str:
    return re.sub("(?i)&amp;", "&", text)


def with_no_break_spaces(text: str) -> str:
    return text.replace(" ", "\xa0")


def with_named_brackets(text: str) -> str:
    return with_no_break_spaces(text).translate(_ROUND_BRACKETS)


def as_symbol(text: str) -> str:
    return chars.SYMBOL_SPELLINGS.get(text, text)


def as_decoded_entity(text: str) -> str:
    return {"&amp;": "&", "&lt;": "<", "&gt;": ">"}[text.lower()]


def _also_with_a_dot(rule: TokenRule) -> tuple[TokenRule, TokenRule]:
    """`rule`, and its twin that keeps a dot before a comma or colon, where it cannot be a full stop."""
    return rule, replace(
        rule,
        name=f"{rule.name} with a dot",
        token=rf"{rule.token}\.",
        before=f"[,;:{chars.IDEOGRAPHIC_COMMA}]",
        needs=".",
    )


MARKUP = (
    TokenRule("tag", "<", p.TAG, spell=with_no_break_spaces),
    TokenRule(
        "declaration",
        "<",
        f"{p.UNCLOSED_DECLARATION}>",
        spell=with_no_break_spaces,
        dead_end=p.UNCLOSED_DECLARATION,
    ),
    TokenRule("punctuation entity", "&", "&(?:(?i:md|mdash|ndash|nbsp)|quot|apos);", spell=dropped),
    TokenRule("symbol entity", "&", "&(?i:amp|lt|gt);", spell=as_decoded_entity),
    TokenRule("other entity", "&", "&(?:(?i:ht|tl|ur|lr|qc|ql|qr|odq|cdq|quot|apos)|#[0-9]+);"),
)

WORDS = (
    TokenRule("first half of a fused word", "[cglwCGLW]", f"(?={vocabulary.FUSED_WORDS})...", before="(?i:not|..)"),
    TokenRule("'t of 'tis and 'twas", "'", "'[tT]", before="(?i:is|was)"),
    TokenRule(
        "word before a clitic",
        p.WORD_START,
        p.WORD,
        before=p.CLITIC,
        spell=without_soft_hyphens,
        needs=_ANY_APOSTROPHE,
    ),
    TokenRule(
        "verb before n't",
        p.WORD_START,
        p.NEGATED_VERB,
        before=p.NEGATION,
        spell=without_soft_hyphens,
        needs=_ANY_APOSTROPHE,
    ),
    *_also_with_a_dot(TokenRule("word", p.WORD_START, p.WORD, spell=without_soft_hyphens)),
)

WORDS_WITH_APOSTROPHES = tuple(
    replace(rule, needs=_ANY_APOSTROPHE)
    for rule in (
        TokenRule("clipped start", p.APOSTROPHE_START, f"{p.APOSTROPHE}(?i:n{p.APOSTROPHE}?|em|till?|cause|[2-9]0s)"),
        TokenRule("clipped end", "[dDjJlLoOsS]", f"(?i:dunkin|somethin|ol|[djl]){p.APOSTROPHE}"),
        TokenRule("clipped year", p.APOSTROPHE_START, f"{p.APOSTROPHE}[0-9][0-9]", before=" "),
        TokenRule("y' of y'all", "[yY]", f"[yY]{p.APOSTROPHE}", before=p.LETTER),
        TokenRule("name like M'Baku", "[A-Zn]", f"[A-HJ-XZn]{p.LOOSE_APOSTROPHE}{p.LETTER}{{2,}}"),
        TokenRule("word like ma'am", p.LETTER, f"{p.LETTER}+[aeiouyAEIOUY]{p.LOOSE_APOSTROPHE}[aeiouA-Z]{p.LETTER}*"),
        TokenRule(
            "o'o, cap'n and c'est",
            "[cCoO]",
            f"(?i:o{p.LOOSE_APOSTROPHE}o|cap{p.APOSTROPHE}n|c{p.APOSTROPHE}est)",
        ),
        TokenRule("clitic", p.APOSTROPHE_START, p.CLITIC, before="[^A-Za-z]", spell=with_plain_quotes),
        TokenRule("n't", "[nN]", p.NEGATION, before="[^A-Za-z]", spell=with_plain_quotes),
    )
)

ADDRESSES = (
    TokenRule("URL", "[hH]", p.URL, needs="/"),
    TokenRule("www address", "[wW]", f"{p.WWW_HOST}{p.URL_PATH}|{p.WWW_HOST}", needs=".", dead_end=p.WWW_LABELS),
    TokenRule(
        "bare address",
        p.BARE_LABEL_CHARACTER,
        rf"{p.BARE_LABELS}\.(?i:com|net|org|edu)(?:{p.URL_PATH})?",
        needs=".",
        dead_end=p.BARE_LABELS,
    ),
    TokenRule("e-mail address", "[A-Za-z0-9<&]", f"{p.MAILBOX}@{p.MAIL_HOST}>?", needs="@", dead_end=p.MAILBOX),
    TokenRule("user name", "@", "@[A-Za-z_][A-Za-z0-9_]*"),
    TokenRule("hashtag", "#", f"#{p.WORD_LETTER}+"),
)

NUMBERS = (
    TokenRule("date", p.DIGIT, f"{p.DIGIT}{{1,2}}[-/]{p.DIGIT}{{1,2}}[-/]{p.DIGIT}{{2,4}}", needs="-/"),
    TokenRule("number", p.NUMBER_START, p.NUMBER, spell=without_soft_hyphens),
    TokenRule(
        "superscript or subscript",
        f"[{chars.SMALL_SIGNS}{chars.SUPERSCRIPT_DIGITS}{chars.SUBSCRIPT_DIGITS}]",
        f"[{chars.SMALL_SIGNS}]?(?:[{chars.SUPERSCRIPT_DIGITS}]+|[{chars.SUBSCRIPT_DIGITS}]+)",
    ),
    TokenRule("fraction", p.DIGIT, f"(?:{p.DIGIT}{{1,4}}[- ])?{p.FRACTION}", spell=with_no_break_spaces),
    TokenRule("telephone number", "[0-9(+]", p.TELEPHONE_NUMBER, spell=with_named_brackets),
    TokenRule("dotted telephone number", "[+]", r"\+\+[0-9]{2,4}\.[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}"),
    TokenRule("dollar with its country", "[A-Z]", r"[A-Z]+\$", needs="$"),
)

ABBREVIATIONS = tuple(
    replace(rule, needs=".")
    for rule in (
        TokenRule(
            "letter before a new sentence",
            p.ASCII_LETTER,
            p.ASCII_LETTER,
            before=rf"\. +(?:(?=[A-Z]){vocabulary.SENTENCE_OPENERS}|{p.TAG}) ",
        ),
        TokenRule(
            "letter before a declaration",
            p.ASCII_LETTER,
            p.ASCII_LETTER,
            before=rf"\. +{p.UNCLOSED_DECLARATION}> ",
            dead_end=rf".\. +{p.UNCLOSED_DECLARATION}",
        ),
        TokenRule("initials", p.ASCII_LETTER, rf"(?:{p.ASCII_LETTER}\.)+"),
        TokenRule("leading abbreviation", p.ASCII_LETTER, rf"{vocabulary.LEADING_ABBREVIATIONS}\."),
        TokenRule(
            "abbreviation before a number",
            "[acfnopACFNOP]",
            rf"{vocabulary.ABBREVIATIONS_BEFORE_A_NUMBER}\.",
            before=f" ?{p.DIGIT}",
        ),
        TokenRule(
            "abbreviation before Ltd",
            "[pP]",
            rf"{vocabulary.ABBREVIATIONS_BEFORE_LTD}\.",
            before=" (?i:ltd|lim)",
        ),
        TokenRule("pair of countries", p.ASCII_LETTER, str(vocabulary.PAIRS_OF_COUNTRIES), before=" "),
        TokenRule("trailing abbreviation", p.ASCII_LETTER, rf"{vocabulary.TRAILING_ABBREVIATIONS}\.", before=".."),
    )
)

COMPOUNDS = (
    TokenRule("irregular word", "[-A-Za-z]", str(vocabulary.IRREGULAR_WORDS), needs="'-+#"),
    TokenRule("S&P-500 and S&Ls", "[sS]", "(?i:s&(?:amp;)?(?:p-500|ls))", spell=with_plain_ampersands, needs="&"),
    TokenRule("slashed words", p.ASCII_ALNUM, p.SLASHED_WORDS, needs="/"),
    TokenRule(
        "file name",
        f"{p.WORD_START}|{p.DIGIT}",
        rf"{p.FILE_STEM}\.{vocabulary.FILE_EXTENSIONS}",
        before="[ .,!?]",
        needs=".",
        dead_end=p.FILE_STEM,
    ),
    *_also_with_a_dot(TokenRule("compound", p.ALNUM, p.COMPOUND)),
    *_also_with_a_dot(
        TokenRule(
            "dotted compound",
            p.ASCII_ALNUM,
            p.DOTTED_COMPOUND,
            spell=without_soft_hyphens,
            needs="-",
            dead_end=p.DOTTED_HEAD,
        )
    ),
    *_also_with_a_dot(
        TokenRule("joined capitals", "[A-Z]", p.JOINED_CAPITALS, spell=with_plain_ampersands, needs="&+")
    ),
)

EMOTICONS = (
    TokenRule(
        "sideways face",
        "[<>:;=]",
        r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]",
        before="[^A-Za-z0-9]",
        spell=with_named_brackets,
    ),
    TokenRule("upright face", p.EYE, f"{p.EYE}_{p.EYE}"),
    TokenRule(
        "upright face in brackets",
        "[(]",
        rf"\((?:{p.EYE}[_.]?{p.EYE}|(?!-){p.EYE}-(?!-)(?:{p.EYE}|`))\)",
        spell=with_named_brackets,
    ),
)

PUNCTUATION = (
    TokenRule("opening quote", "'", "'", before=f"{p.ASCII_LETTER}[^ ]", spell=dropped),
    TokenRule("clitic run into a word", p.APOSTROPHE_START, p.CLITIC, spell=with_plain_quotes),
    TokenRule("straight quotes", "['\"]", "''?|\"", spell=dropped),
    TokenRule(
        "one or two other quotes",
        p.CURLY_OR_BACK_QUOTE,
        f"{p.CURLY_OR_BACK_QUOTE}{{1,2}}",
        spell=with_plain_quotes,
    ),
    TokenRule("ellipsis", f"[.{chars.ELLIPSIS}]", rf"\.{{3,5}}|\.(?: \.){{2,4}}|{chars.ELLIPSIS}", spell=dropped),
    TokenRule("dash", f"[-{chars.DASHES}]", f"-{{1,4}}|[{chars.DASHES}]", spell=dropped),
    TokenRule("run of one symbol", r"[-#@*_!?<>\\]", r"-+|#+|@+|\*+|_+|[!?]+|<<|>>|(?:\\\*){1,3}"),
    TokenRule(
        "character without a token",
        f"[\0-\x1f\x7f{chars.HYPHENS}{chars.ARABIC_SEPARATORS}]",
        ".",
        spell=dropped,
    ),
    TokenRule("symbol", ".", ".", spell=as_symbol),
)

RULES = (
    *MARKUP,
    *WORDS,
    *WORDS_WITH_APOSTROPHES,
    *ADDRESSES,
    *NUMBERS,
    *ABBREVIATIONS,
    *COMPOUNDS,
    *EMOTICONS,
    *PUNCTUATION,
)
NEEDED_CHARACTERS = frozenset("".join(rule.needs for rule in RULES))


@lru_cache(maxsize=4096)
def rules_to_try(first: str, present: frozenset[str]) -> tuple[TokenRule, ...]:
    """The rules that can match at the character `first`, in a word with those `NEEDED_CHARACTERS`."""
    return tuple(rule for rule in _rules_starting_with(first) if not rule.needs or present.intersection(rule.needs))


@cache
def _rules_starting_with(character: str) -> tuple[TokenRule, ...]:
    return tuple(rule for rule in RULES if re.match(rule.starts, character))
