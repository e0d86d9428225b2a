"""The token rules. At each position the longest match wins, and on a tie the one listed first."""

import re
from collections.abc import Callable
from functools import cache, cached_property

from viqar_eval.text.ptb import characters as chars
from viqar_eval.text.ptb import spelling, vocabulary


class Rule:
    """One kind of token. Its patterns match a text's shape, and are compiled on first use.

    starts:    the characters that a match can start with.
    token:     what is consumed.
    before:    what must follow. It counts towards the length of the match, but is left for the next token.
    spell:     turns the consumed text into the token.
    dead_end:  for a rule that can read far and then fail: the stretch in which it would only fail again.
               Skipping that stretch keeps the time linear.
    """

    def __init__(
        self,
        name: str,
        starts: str,
        token: str,
        *,
        before: str = "",
        spell: Callable[[str], str] = spelling.verbatim,
        dead_end: str = "",
    ) -> None:
        self.name = name
        self.starts = starts
        self.spell = spell
        self._source = f"({token})(?:{before})"
        self._dead_end_source = dead_end

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self._source)

    @cached_property
    def dead_end(self) -> re.Pattern[str] | None:
        return re.compile(self._dead_end_source) if self._dead_end_source else None


ASCII_LETTER = "[A-Za-z]"
ASCII_ALNUM = "[A-Za-z0-9]"
LETTER = f"[A-Za-z{chars.OTHER_LETTER}]"
DIGIT = f"[0-9{chars.OTHER_DIGIT}]"
ALNUM = f"[A-Za-z0-9{chars.OTHER_LETTER}{chars.OTHER_DIGIT}]"
SOFT = chars.SOFT_HYPHEN

# Words also take marks, soft hyphens and the entities of accented vowels.
ACCENT_ENTITY = "&[aeiouAEIOU](?i:acute|grave|uml);"
WORD_LETTERS = f"A-Za-z{chars.OTHER_LETTER}{chars.MARK}{SOFT}"
WORD_START = f"[{WORD_LETTERS}&]"
WORD_LETTER = f"(?:[{WORD_LETTERS}]|{ACCENT_ENTITY})"
WORD_ALNUM = f"(?:[{WORD_LETTERS}0-9{chars.OTHER_DIGIT}]|{ACCENT_ENTITY})"
WORD = f"{WORD_LETTER}{WORD_ALNUM}*(?:[.!?]{WORD_LETTER}{WORD_ALNUM}*)*"

APOSTROPHE_START = "['\x92\u2019&]"
APOSTROPHE = "(?:['\x92\u2019]|&(?i:apos);)"
LOOSE_APOSTROPHE = "(?:['\x92\u2019`\x91\u2018\u201b]|&(?i:apos);)"
CLITIC = f"{APOSTROPHE}(?i:[smd]|re|ve|ll)"
NEGATION = f"[nN]{LOOSE_APOSTROPHE}[tT]"

ELIDED_ALNUMS = f"(?:[dDlLoO]{LOOSE_APOSTROPHE}{ALNUM})?{ALNUM}+"
COMPOUND = f"{ELIDED_ALNUMS}(?:[-_{chars.HYPHENS}]{ELIDED_ALNUMS})*"
INITIALS = rf"{ASCII_LETTER}(?:\.{ASCII_LETTER})+\."
DOTTED_HEAD = f"{ASCII_ALNUM}[A-Za-z0-9.,{SOFT}]*"
DOTTED_COMPOUND = f"{DOTTED_HEAD}(?:-(?:{INITIALS}|[A-Za-z0-9{SOFT}]+))+"
SLASHED_PART = f"{ASCII_ALNUM}+(?:-{ASCII_LETTER}+){{0,2}}"
JOINED_CAPITALS = "[A-Z]+(?:(?:&(?i:amp);|[+&])[A-Z]+)+"
MID_SENTENCE_MARK = f"[,;:{chars.IDEOGRAPHIC_COMMA}]"

NUMBER_SEPARATOR = f"[.:,{SOFT}{chars.ARABIC_SEPARATORS}]"
PROPER_FRACTION = rf"{DIGIT}{{1,4}}(?:\\?/|{chars.FRACTION_SLASH}){DIGIT}{{1,4}}"

TAG_NAME = f"{ASCII_LETTER}[A-Za-z0-9_:.-]*"
TAG_ATTRIBUTE = f"""{TAG_NAME}(?: *= *(?:"[^"]*"|'[^']*'))?"""
ELEMENT_TAG = f"<(?:{TAG_NAME}(?: +{TAG_ATTRIBUTE})* *(?:/ *)?|/{TAG_NAME} *)>"
OPEN_DECLARATION = "<[!?][A-Za-z-][^>]*"

NOT_IN_ADDRESS = ' "<>|()'
URL_END = f"[^{NOT_IN_ADDRESS}{{}}.!?,-]"
URL_PATH = f"/[^{NOT_IN_ADDRESS}]+{URL_END}"
WWW_LABEL = f"[^{NOT_IN_ADDRESS}{{}}.!?,]+"
WWW_HOST = rf"(?i:www)\.(?:{WWW_LABEL}\.)+{ASCII_LETTER}{{2,4}}"
BARE_LABEL_CHARACTER = f"[^{NOT_IN_ADDRESS}{{}}`'!$,-_]"  # `,-_` rules out digits and capitals too.
BARE_HOST = rf"(?:{BARE_LABEL_CHARACTER}+\.)+(?i:com|net|org|edu)"
MAILBOX = f"(?:<|&(?i:lt);)?{ASCII_ALNUM}[^{NOT_IN_ADDRESS}{{}}]*"
MAIL_LABEL = f"[^{NOT_IN_ADDRESS}{{}}.]+"
FILE_STEM = rf"{WORD_ALNUM}+(?:\.{WORD_ALNUM}+)*"

EYE = "[-'<=>^~x]"
QUOTE = f"[{''.join(chars.QUOTE_SPELLINGS)}]"
ANY = "."

MARKUP = (
    Rule("tag", "<", ELEMENT_TAG, spell=spelling.with_no_break_spaces),
    Rule(
        "declaration",
        "<",
        f"{OPEN_DECLARATION}>",
        spell=spelling.with_no_break_spaces,
        dead_end=OPEN_DECLARATION,
    ),
    Rule("punctuation entity", "&", "&(?:(?i:md|mdash|ndash|nbsp)|quot|apos);", spell=spelling.dropped),
    Rule("symbol entity", "&", "&(?i:amp|lt|gt);", spell=spelling.as_decoded_entity),
    Rule("other entity", "&", "&(?:(?i:ht|tl|ur|lr|qc|ql|qr|odq|cdq|quot|apos)|#[0-9]+);"),
)

WORDS = (
    Rule("first half of a fused word", "[cglwCGLW]", f"(?={vocabulary.FUSED_WORD})...", before="(?i:not|..)"),
    Rule("'t of 'tis and 'twas", "'", "'[tT]", before="(?i:is|was)"),
    Rule("word before a clitic", WORD_START, WORD, before=CLITIC, spell=spelling.without_soft_hyphens),
    Rule(
        "verb before n't",
        f"[A-Za-z{SOFT}]",
        f"[A-Za-z{SOFT}]*[A-MO-Za-mo-z]{SOFT}*",
        before=NEGATION,
        spell=spelling.without_soft_hyphens,
    ),
    Rule("word", WORD_START, WORD, spell=spelling.without_soft_hyphens),
)

WORDS_WITH_APOSTROPHES = (
    Rule("clipped start", APOSTROPHE_START, f"{APOSTROPHE}(?i:n{APOSTROPHE}?|em|till?|cause|[2-9]0s)"),
    Rule("clipped end", "[dDjJlLoOsS]", f"(?i:dunkin|somethin|ol|[djl]){APOSTROPHE}"),
    Rule("y' of y'all", "[yY]", f"[yY]{APOSTROPHE}", before=LETTER),
    Rule("name like M'Baku", "[A-Zn]", f"[A-HJ-XZn]{LOOSE_APOSTROPHE}{LETTER}{{2,}}"),
    Rule("apostrophe after a vowel", LETTER, f"{LETTER}+[aeiouyAEIOUY]{LOOSE_APOSTROPHE}[aeiouA-Z]{LETTER}*"),
    Rule("o'o and cap'n", "[cCoO]", f"(?i:o{LOOSE_APOSTROPHE}o|cap{APOSTROPHE}n|c{APOSTROPHE}est)"),
    Rule("clipped year", APOSTROPHE_START, f"{APOSTROPHE}[0-9][0-9]", before=" "),
)

ADDRESSES = (
    Rule("URL", "[hH]", f"(?i:https?)://[^{NOT_IN_ADDRESS}{{}}]+{URL_END}"),
    Rule("www address", "[wW]", f"{WWW_HOST}{URL_PATH}|{WWW_HOST}", dead_end=rf"(?i:www)(?:\.{WWW_LABEL})+"),
    Rule(
        "bare address",
        BARE_LABEL_CHARACTER,
        f"{BARE_HOST}(?:{URL_PATH})?",
        dead_end=rf"{BARE_LABEL_CHARACTER}+(?:\.{BARE_LABEL_CHARACTER}+)*",
    ),
    Rule(
        "e-mail address", "[A-Za-z0-9<&]", rf"{MAILBOX}@{MAIL_LABEL}(?:\.{MAIL_LABEL})*>?", dead_end=MAILBOX
    ),
    Rule("user name", "@", "@[A-Za-z_][A-Za-z0-9_]*"),
    Rule("hashtag", "#", f"#{WORD_LETTER}+"),
)

CLITICS = (
    Rule("clitic", APOSTROPHE_START, CLITIC, before="[^A-Za-z]", spell=spelling.with_plain_quotes),
    Rule("n't", "[nN]", NEGATION, before="[^A-Za-z]", spell=spelling.with_plain_quotes),
)

NUMBERS = (
    Rule("date", DIGIT, f"{DIGIT}{{1,2}}[-/]{DIGIT}{{1,2}}[-/]{DIGIT}{{2,4}}"),
    Rule(
        "number",
        f"[-+]|{DIGIT}|{NUMBER_SEPARATOR}",
        f"[-+]?(?:{DIGIT}*(?:{NUMBER_SEPARATOR}{DIGIT}+)+|{DIGIT}+)",
        spell=spelling.without_soft_hyphens,
    ),
    Rule(
        "superscript or subscript",
        f"[{chars.SMALL_SIGNS}{chars.SUPERSCRIPT_DIGITS}{chars.SUBSCRIPT_DIGITS}]",
        f"[{chars.SMALL_SIGNS}]?(?:[{chars.SUPERSCRIPT_DIGITS}]+|[{chars.SUBSCRIPT_DIGITS}]+)",
    ),
    Rule("fraction", DIGIT, f"(?:{DIGIT}{{1,4}}[- ])?{PROPER_FRACTION}", spell=spelling.with_no_break_spaces),
    Rule(
        "telephone number",
        "[0-9(+]",
        r"(?:\([0-9]{2,3}\) ?|\+{0,2}(?:[0-9]{2,4}[- ]){1,2})[0-9]{3,4}[- ]?[0-9]{3,5}",
        spell=spelling.with_named_brackets,
    ),
    Rule("dotted telephone number", "[+]", r"\+\+[0-9]{2,4}\.[0-9]{2,4}\.[0-9]{3,4}\.[0-9]{3,5}"),
    Rule("dollar with its country", "[A-Z]", r"[A-Z]+\$"),
)

ABBREVIATIONS = (
    Rule(
        "letter before a new sentence",
        ASCII_LETTER,
        ASCII_LETTER,
        before=rf"\. +(?:{vocabulary.SENTENCE_OPENER}|{ELEMENT_TAG}) ",
    ),
    Rule(
        "letter before a declaration",
        ASCII_LETTER,
        ASCII_LETTER,
        before=rf"\. +{OPEN_DECLARATION}> ",
        dead_end=rf".\. +{OPEN_DECLARATION}",
    ),
    Rule("initials", ASCII_LETTER, rf"(?:{ASCII_LETTER}\.)+"),
    Rule("leading abbreviation", ASCII_LETTER, rf"{vocabulary.LEADING_ABBREVIATION}\."),
    Rule(
        "abbreviation before a number",
        "[acfnopACFNOP]",
        rf"{vocabulary.NUMBER_ABBREVIATION}\.",
        before=f" ?{DIGIT}",
    ),
    Rule("abbreviation before Ltd", "[pP]", rf"{vocabulary.COMPANY_ABBREVIATION}\.", before=" (?i:ltd|lim)"),
    Rule("pair of countries", ASCII_LETTER, vocabulary.COUNTRY_PAIR, before=" "),
    Rule("trailing abbreviation", ASCII_LETTER, rf"{vocabulary.TRAILING_ABBREVIATION}\.", before=".."),
    Rule(
        "word with a dot in mid-sentence",
        WORD_START,
        rf"{WORD}\.",
        before=MID_SENTENCE_MARK,
        spell=spelling.without_soft_hyphens,
    ),
)

COMPOUNDS = (
    Rule("irregular word", "[-A-Za-z]", vocabulary.IRREGULAR_WORD),
    Rule("S&P-500 and S&Ls", "[sS]", "(?i:s&(?:amp;)?(?:p-500|ls))", spell=spelling.with_plain_ampersands),
    Rule("slashed words", ASCII_ALNUM, rf"{SLASHED_PART}(?:\\?/{SLASHED_PART}){{1,2}}"),
    Rule(
        "file name",
        f"{WORD_START}|{DIGIT}",
        rf"{FILE_STEM}\.{vocabulary.FILE_EXTENSION}",
        before="[ .,!?]",
        dead_end=FILE_STEM,
    ),
    Rule("compound", ALNUM, COMPOUND),
    Rule("compound with a dot in mid-sentence", ALNUM, rf"{COMPOUND}\.", before=MID_SENTENCE_MARK),
    Rule(
        "dotted compound",
        ASCII_ALNUM,
        DOTTED_COMPOUND,
        spell=spelling.without_soft_hyphens,
        dead_end=DOTTED_HEAD,
    ),
    Rule(
        "dotted compound with a dot in mid-sentence",
        ASCII_ALNUM,
        rf"{DOTTED_COMPOUND}\.",
        before=MID_SENTENCE_MARK,
        spell=spelling.without_soft_hyphens,
        dead_end=DOTTED_HEAD,
    ),
    Rule("joined capitals", "[A-Z]", JOINED_CAPITALS, spell=spelling.with_plain_ampersands),
    Rule(
        "joined capitals with a dot in mid-sentence",
        "[A-Z]",
        rf"{JOINED_CAPITALS}\.",
        before=MID_SENTENCE_MARK,
        spell=spelling.with_plain_ampersands,
    ),
)

EMOTICONS = (
    Rule(
        "sideways face",
        "[<>:;=]",
        r"[<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]]",
        before="[^A-Za-z0-9]",
        spell=spelling.with_named_brackets,
    ),
    Rule("upright face", EYE, f"{EYE}_{EYE}"),
    Rule(
        "upright face in brackets",
        "[(]",
        rf"\((?:{EYE}[_.]?{EYE}|(?!-){EYE}-(?!-)(?:{EYE}|`))\)",
        spell=spelling.with_named_brackets,
    ),
)

PUNCTUATION = (
    Rule("opening quote", "'", "'", before=f"{ASCII_LETTER}[^ ]"),
    Rule("clitic run into a word", APOSTROPHE_START, CLITIC, spell=spelling.with_plain_quotes),
    Rule("straight quotes", "['\"]", "''?|\"", spell=spelling.dropped),
    Rule("one or two other quotes", QUOTE, f"{QUOTE}{{1,2}}", spell=spelling.with_plain_quotes),
    Rule(
        "ellipsis",
        f"[.{chars.ELLIPSIS}]",
        rf"\.{{3,5}}|\.(?: \.){{2,4}}|{chars.ELLIPSIS}",
        spell=spelling.dropped,
    ),
    Rule("dash", f"[-{chars.DASHES}]", f"-{{1,4}}|[{chars.DASHES}]", spell=spelling.dropped),
    Rule("run of one symbol", r"[-#@*_!?<>\\]", r"-+|#+|@+|\*+|_+|[!?]+|<<|>>|(?:\\\*){1,3}"),
    Rule(
        "invisible", f"[^!-~]", f"[\0- \x7f{chars.HYPHENS}{chars.ARABIC_SEPARATORS}]", spell=spelling.dropped
    ),
    Rule("symbol", ANY, ANY, spell=spelling.as_symbol),
)

RULES = (
    MARKUP
    + WORDS
    + WORDS_WITH_APOSTROPHES
    + ADDRESSES
    + CLITICS
    + NUMBERS
    + ABBREVIATIONS
    + COMPOUNDS
    + EMOTICONS
    + PUNCTUATION
)


@cache
def rules_starting_with(character: str) -> tuple[Rule, ...]:
    return tuple(rule for rule in RULES if re.match(rule.starts, character))
