"""The normal form of a short answer, after the VQA challenge's rules."""

import re

_MARKS = re.compile(r"""[;/\[\]"{}()=+\\_\-><@`,?!]""")
_GROUPED_DIGITS = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_ARTICLES = {"a", "an", "the"}
_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]

# Contractions whose apostrophe is restored, by ending. Those that spell another word (we'll, it's) are left out.
_STEMS = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was were wo would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'ll": "how it somebody someone something they what who why you",
    "'s": "he how somebody someone that there what when where who why",
    "'re": "there they what why you",
}
_OTHER_CONTRACTIONS = ["ma'am", "o'clock", "'twas", "y'all"]
_CONTRACTIONS = [stem + ending for ending, stems in _STEMS.items() for stem in stems.split()]
_SPELLINGS = {
    "none": "0",
    **{word: str(number) for number, word in enumerate(_NUMBERS)},
    **{word.replace("'", ""): word for word in _CONTRACTIONS + _OTHER_CONTRACTIONS},
}


def normalise_answer(answer: str) -> str:
    """
    >>> [normalise_answer(text) for text in ["The two T-shirts.", "1,000", "2.5", "dont know", "A"]]
    ['2 t shirts', '1000', '2.5', "don't know", 'a']
    """
    has_grouped_digits = _GROUPED_DIGITS.search(answer) is not None

    def replace_mark(match: re.Match[str]) -> str:
        beside_a_space = f"{match[0]} " in answer or f" {match[0]}" in answer
        return "" if has_grouped_digits or beside_a_space else " "

    words = _FULL_STOP.sub("", _MARKS.sub(replace_mark, answer)).lower().split()
    # An answer that is only an article, such as the letter A, must not equal every other such answer.
    kept = [word for word in words if word not in _ARTICLES] or words
    return " ".join(_SPELLINGS.get(word, word) for word in kept)
