"""The token rules. At each position the longest match wins, and on a tie the one listed first."""

import re
from dataclasses import replace
from functools import cache, lru_cache

from viqar_eval.text.ptb import characters as chars
from viqar_eval.text.ptb import patterns as p
from viqar_eval.text.ptb import vocabulary
from viqar_eval.text.ptb.rule import Rule
from viqar_eval.text.ptb.spelling import (
    as_decoded_entity,
    as_symbol,
    dropped,
    with_named_brackets,
    with_no_break_spaces,
    with_plain_ampersands,
    with_plain_quotes,
    without_soft_hyphens,
)

_ANY_APOSTROPHE = chars.APOSTROPHES + chars.BACKWARD_APOSTROPHES + "&"


def _also_with_a_dot(rule: Rule) -> tuple[Rule, Rule]:
    """`rule`, and its twin that keeps a dot before a comma or colon, where it cannot be a full stop."""
    return rule, replace(
        rule,
        name=f"{rule.name} with a dot",
        token=rf"{rule.token}\.",
        before=f"[,;:{chars.IDEOGRAPHIC_COMMA}]",
        needs=".",
    )


MARKUP = (
    Rule("tag", "<", p.TAG, spell=with_no_break_spaces),
    Rule(
        "declaration",
        "<",
        f"{p.UNCLOSED_DECLARATION}>",
        spell=with_no_break_spaces,
        dead_end=p.UNCLOSED_DECLARATION,
    ),
    Rule("punctuation entity", "&", "&(?:(?i:md|mdash|ndash|nbsp)|quot|apos);", spell=dropped),
    Rule("symbol entity", "&", "&(?i:amp|lt|gt);", spell=as_decoded_entity),
    Rule("other entity", "&", "&(?:(?i:ht|tl|ur|lr|qc|ql|qr|odq|cdq|quot|apos)|#[0-9]+);"),
)

WORDS = (
    Rule("first half of a fused word", "[cglwCGLW]", f"(?={vocabulary.FUSED_WORDS})...", before="(?i:not|..)"),
    Rule("'t of 'tis and 'twas", "'", "'[tT]", before="(?i:is|was)"),
    Rule(
        "word before a clitic",
        p.WORD_START,
        p.WORD,
        before=p.CLITIC,
        spell=without_soft_hyphens,
        needs=_ANY_APOSTROPHE,
    ),
    Rule(
        "verb before n't",
        p.WORD_START,
        p.NEGATED_VERB,
        before=p.NEGATION,
        spell=without_soft_hyphens,
        needs=_ANY_APOSTROPHE,
    ),
    *_also_with_a_dot(Rule("word", p.WORD_START, p.WORD, spell=without_soft_hyphens)),
)

WORDS_WITH_APOSTROPHES = tuple(
    replace(rule, needs=_ANY_APOSTROPHE)
    for rule in (
        Rule("clipped start", p.APOSTROPHE_START, f"{p.APOSTROPHE}(?i:n{p.APOSTROPHE}?|em|till?|cause|[2-9]0s)"),
        Rule("clipped end", "[dDjJlLoOsS]", f"(?i:dunkin|somethin|ol|[djl]){p.APOSTROPHE}"),
        Rule("clipped year", p.APOSTROPHE_START, f"{p.APOSTROPHE}[0-9][0-9]", before=" "),
        Rule("y' of y'all", "[yY]", f"[yY]{p.APOSTROPHE}", before=p.LETTER),
        Rule("name like M'Baku", "[A-Zn]", f"[A-HJ-XZn]{p.LOOSE_APOSTROPHE}{p.LETTER}{{2,}}"),
        Rule("word like ma'am", p.LETTER, f"{p.LETTER}+[aeiouyAEIOUY]{p.LOOSE_APOSTROPHE}[aeiouA-Z]{p.LETTER}*"),
        Rule(
            "o'o, cap'n and c'est",
            "[cCoO]",
            f"(?i:o{p.LOOSE_APOSTROPHE}o|cap{p.APOSTROPHE}n|c{p.APOSTROPHE}est)",
        ),
        Rule("clitic", p.APOSTROPHE_START, p.CLITIC, before="[^A-Za-z]", spell=with_plain_quotes),
        Rule("n't", "[nN]", p.NEGATION, before="[^A-Za-z]", spell=with_plain_quotes),
    )
)

ADDRESSES = (
    Rule("URL", "[hH]", p.URL, needs="/"),
    Rule("www address", "[wW]", f"{p.WWW_HOST}{p.URL_PATH}|{p.WWW_HOST}", needs=".", dead_end=p.WWW_LABELS),
    Rule(
        "bare address",
        p.BARE_LABEL_CHARACTER,
        rf"{p.BARE_LABELS}\.(?i:com|net|org|edu)(?:{p.URL_PATH})?",
        needs=".",
        dead_end=p.BARE_LABELS,
    ),
    Rule("e-mail address", "[A-Za-z0-9<&]", f"{p.MAILBOX}@{p.MAIL_HOST}>?", needs="@", dead_end=p.MAILBOX),
    Rule("user name", "@", "@[A-Za-z_][A-Za-z0-9_]*"),
    Rule("hashtag", "#", f"#{p.WORD_LETTER}+"),
)

NUMBERS = (
    Rule("date", p.DIGIT, f"{p.DIGIT}{{1,2}}[-/]{p.DIGIT}{{1,2}}[-/]{p.DIGIT}{{2,4}}", needs="-/"),
    Rule("number", p.NUMBER_START, p.NUMBER, spell=without_soft_hyphens),
    Rule(
        "superscript or subscript",
        f"[{chars.SMALL_SIGNS}{chars.SUPERSCRIPT_DIGITS}{chars.SUBSCRIPT_DIGITS}]",
        f"[{chars.SMALL_SIGNS}]?(?:[{chars.SUPERSCRIPT_DIGITS}]+|[{chars.SUBSCRIPT_DIGITS}]+)",
    ),
    Rule("fraction", p.DIGIT, f"(?:{p.DIGIT}{{1,4}}[- ])?{p.FRACTION}", spell=with_no_break_spaces),
    Rule("telephone number", "[0-9(+]", p.TELEPHONE_NUMBER, spell=with_named_brackets),
    Rule("dotted telephone number", "[+]", r"\+\+[0-9]{2,4}\.[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}"),
    Rule("dollar with its country", "[A-Z]", r"[A-Z]+\$", needs="$"),
)

ABBREVIATIONS = tuple(
    replace(rule, needs=".")
    for rule in (
        Rule(
            "letter before a new sentence",
            p.ASCII_LETTER,
            p.ASCII_LETTER,
            before=rf"\. +(?:(?=[A-Z]){vocabulary.SENTENCE_OPENERS}|{p.TAG}) ",
        ),
        Rule(
            "letter before a declaration",
            p.ASCII_LETTER,
            p.ASCII_LETTER,
            before=rf"\. +{p.UNCLOSED_DECLARATION}> ",
            dead_end=rf".\. +{p.UNCLOSED_DECLARATION}",
        ),
        Rule("initials", p.ASCII_LETTER, rf"(?:{p.ASCII_LETTER}\.)+"),
        Rule("leading abbreviation", p.ASCII_LETTER, rf"{vocabulary.LEADING_ABBREVIATIONS}\."),
        Rule(
            "abbreviation before a number",
            "[acfnopACFNOP]",
            rf"{vocabulary.ABBREVIATIONS_BEFORE_A_NUMBER}\.",
            before=f" ?{p.DIGIT}",
        ),
        Rule(
            "abbreviation before Ltd",
            "[pP]",
            rf"{vocabulary.ABBREVIATIONS_BEFORE_LTD}\.",
            before=" (?i:ltd|lim)",
        ),
        Rule("pair of countries", p.ASCII_LETTER, str(vocabulary.PAIRS_OF_COUNTRIES), before=" "),
        Rule("trailing abbreviation", p.ASCII_LETTER, rf"{vocabulary.TRAILING_ABBREVIATIONS}\.", before=".."),
    )
)

COMPOUNDS = (
    Rule("irregular word", "[-A-Za-z]", str(vocabulary.IRREGULAR_WORDS), needs="'-+#"),
    Rule("S&P-500 and S&Ls", "[sS]", "(?i:s&(?:amp;)?(?:p-500|ls))", spell=with_plain_ampersands, needs="&"),
    Rule("slashed words", p.ASCII_ALNUM, p.SLASHED_WORDS, needs="/"),
    Rule(
        "file name",
        f"{p.WORD_START}|{p.DIGIT}",
        rf"{p.FILE_STEM}\.{vocabulary.FILE_EXTENSIONS}",
        before="[ .,!?]",
        needs=".",
        dead_end=p.FILE_STEM,
    ),
    *_also_with_a_dot(Rule("compound", p.ALNUM, p.COMPOUND)),
    *_also_with_a_dot(
        Rule(
            "dotted compound",
            p.ASCII_ALNUM,
            p.DOTTED_COMPOUND,
            spell=without_soft_hyphens,
            needs="-",
            dead_end=p.DOTTED_HEAD,
        )
    ),
    *_also_with_a_dot(Rule("joined capitals", "[A-Z]", p.JOINED_CAPITALS, spell=with_plain_ampersands, needs="&+")),
)

EMOTICONS = (
    Rule(
        "sideways face",
        "[<>:;=]",
        r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]",
        before="[^A-Za-z0-9]",
        spell=with_named_brackets,
    ),
    Rule("upright face", p.EYE, f"{p.EYE}_{p.EYE}"),
    Rule(
        "upright face in brackets",
        "[(]",
        rf"\((?:{p.EYE}[_.]?{p.EYE}|(?!-){p.EYE}-(?!-)(?:{p.EYE}|`))\)",
        spell=with_named_brackets,
    ),
)

PUNCTUATION = (
    Rule("opening quote", "'", "'", before=f"{p.ASCII_LETTER}[^ ]", spell=dropped),
    Rule("clitic run into a word", p.APOSTROPHE_START, p.CLITIC, spell=with_plain_quotes),
    Rule("straight quotes", "['\"]", "''?|\"", spell=dropped),
    Rule(
        "one or two other quotes",
        p.CURLY_OR_BACK_QUOTE,
        f"{p.CURLY_OR_BACK_QUOTE}{{1,2}}",
        spell=with_plain_quotes,
    ),
    Rule("ellipsis", f"[.{chars.ELLIPSIS}]", rf"\.{{3,5}}|\.(?: \.){{2,4}}|{chars.ELLIPSIS}", spell=dropped),
    Rule("dash", f"[-{chars.DASHES}]", f"-{{1,4}}|[{chars.DASHES}]", spell=dropped),
    Rule("run of one symbol", r"[-#@*_!?<>\\]", r"-+|#+|@+|\*+|_+|[!?]+|<<|>>|(?:\\\*){1,3}"),
    Rule(
        "character without a token",
        f"[\0-\x1f\x7f{chars.HYPHENS}{chars.ARABIC_SEPARATORS}]",
        ".",
        spell=dropped,
    ),
    Rule("symbol", ".", ".", spell=as_symbol),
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
def rules_to_try(first: str, present: frozenset[str]) -> tuple[Rule, ...]:
    """The rules that can match at the character `first`, in a word with those `NEEDED_CHARACTERS`."""
    return tuple(rule for rule in _rules_starting_with(first) if not rule.needs or present.intersection(rule.needs))


@cache
def _rules_starting_with(character: str) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if re.match(rule.starts, character))
