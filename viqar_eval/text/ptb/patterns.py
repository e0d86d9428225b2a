"""The pieces of regular expression that the rules are built from. They match a text's shape."""

from viqar_eval.text.ptb import characters as chars

ASCII_LETTER = "[A-Za-z]"
ASCII_ALNUM = "[A-Za-z0-9]"
LETTER = f"[A-Za-z{chars.OTHER_LETTER}]"
DIGIT = f"[0-9{chars.OTHER_DIGIT}]"
ALNUM = f"[A-Za-z0-9{chars.OTHER_LETTER}{chars.OTHER_DIGIT}]"

# Words also take marks, soft hyphens and the entities of accented vowels, and run on over `.`, `!` and `?`.
_ACCENT_ENTITY = "&[aeiouAEIOU](?i:acute|grave|uml);"
_WORD_LETTERS = f"A-Za-z{chars.OTHER_LETTER}{chars.MARK}{chars.SOFT_HYPHEN}"
_WORD_ALNUM = f"(?:[{_WORD_LETTERS}0-9{chars.OTHER_DIGIT}]|{_ACCENT_ENTITY})"
WORD_START = f"[{_WORD_LETTERS}&]"
WORD_LETTER = f"(?:[{_WORD_LETTERS}]|{_ACCENT_ENTITY})"
WORD = f"{WORD_LETTER}{_WORD_ALNUM}*(?:[.!?]{WORD_LETTER}{_WORD_ALNUM}*)*"
FILE_STEM = rf"{_WORD_ALNUM}+(?:\.{_WORD_ALNUM}+)*"

APOSTROPHE_START = f"[{chars.APOSTROPHES}&]"
APOSTROPHE = f"(?:[{chars.APOSTROPHES}]|&(?i:apos);)"
LOOSE_APOSTROPHE = f"(?:[{chars.APOSTROPHES}{chars.BACKWARD_APOSTROPHES}]|&(?i:apos);)"
CLITIC = f"{APOSTROPHE}(?i:[smd]|re|ve|ll)"
NEGATION = f"[nN]{LOOSE_APOSTROPHE}[tT]"
NEGATED_VERB = f"[A-Za-z{chars.SOFT_HYPHEN}]*[A-MO-Za-mo-z]{chars.SOFT_HYPHEN}*"

_COMPOUND_PART = f"(?:[dDlLoO]{LOOSE_APOSTROPHE}{ALNUM})?{ALNUM}+"
COMPOUND = f"{_COMPOUND_PART}(?:[-_{chars.HYPHENS}]{_COMPOUND_PART})*"  # o'clock, e-mail, snake_case
_INITIALS = rf"{ASCII_LETTER}(?:\.{ASCII_LETTER})+\."
DOTTED_HEAD = f"{ASCII_ALNUM}[A-Za-z0-9.,{chars.SOFT_HYPHEN}]*"
DOTTED_COMPOUND = f"{DOTTED_HEAD}(?:-(?:{_INITIALS}|[A-Za-z0-9{chars.SOFT_HYPHEN}]+))+"  # 1.5-inch, non-U.S.
_SLASHED_PART = f"{ASCII_ALNUM}+(?:-{ASCII_LETTER}+){{0,2}}"
SLASHED_WORDS = rf"{_SLASHED_PART}(?:\\?/{_SLASHED_PART}){{1,2}}"  # and/or, km/h
JOINED_CAPITALS = "[A-Z]+(?:(?:&(?i:amp);|[+&])[A-Z]+)+"  # AT&T

_NUMBER_SEPARATOR = f"[.:,{chars.SOFT_HYPHEN}{chars.ARABIC_SEPARATORS}]"
NUMBER_START = f"[-+]|{DIGIT}|{_NUMBER_SEPARATOR}"
NUMBER = f"[-+]?(?:{DIGIT}*(?:{_NUMBER_SEPARATOR}{DIGIT}+)+|{DIGIT}+)"
FRACTION = rf"{DIGIT}{{1,4}}(?:\\?/|{chars.FRACTION_SLASH}){DIGIT}{{1,4}}"
TELEPHONE_NUMBER = r"(?:\([0-9]{2,3}\) ?|\+{0,2}(?:[0-9]{2,4}[- ]){1,2})[0-9]{3,4}[- ]?[0-9]{3,5}"

_TAG_NAME = f"{ASCII_LETTER}[A-Za-z0-9_:.-]*"
_TAG_ATTRIBUTE = f"""{_TAG_NAME}(?: *= *(?:"[^"]*"|'[^']*'))?"""
TAG = f"<(?:{_TAG_NAME}(?: +{_TAG_ATTRIBUTE})* *(?:/ *)?|/{_TAG_NAME} *)>"
UNCLOSED_DECLARATION = "<[!?][A-Za-z-][^>]*"

_NEVER_IN_PATH = ' "<>|()'
_NEVER_IN_ADDRESS = _NEVER_IN_PATH + "{}"
_URL_END = f"[^{_NEVER_IN_ADDRESS}.!?,-]"
URL = f"(?i:https?)://[^{_NEVER_IN_ADDRESS}]+{_URL_END}"
URL_PATH = f"/[^{_NEVER_IN_PATH}]+{_URL_END}"
WWW_LABELS = rf"(?i:www)(?:\.[^{_NEVER_IN_ADDRESS}.!?,]+)+"
WWW_HOST = rf"{WWW_LABELS}\.{ASCII_LETTER}{{2,4}}"
BARE_LABEL_CHARACTER = f"[^{_NEVER_IN_ADDRESS}`'!$,-_]"  # The range `,-_` rules out digits and capitals too.
BARE_LABELS = rf"{BARE_LABEL_CHARACTER}+(?:\.{BARE_LABEL_CHARACTER}+)*"
MAILBOX = f"(?:<|&(?i:lt);)?{ASCII_ALNUM}[^{_NEVER_IN_ADDRESS}]*"
MAIL_HOST = rf"[^{_NEVER_IN_ADDRESS}.]+(?:\.[^{_NEVER_IN_ADDRESS}.]+)*"

EYE = "[-'<=>^~x]"
CURLY_OR_BACK_QUOTE = f"[{''.join(chars.QUOTE_SPELLINGS)}]"
