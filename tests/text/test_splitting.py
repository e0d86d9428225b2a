from hypothesis import given, settings
from hypothesis import strategies as st

from viqar_eval.text.splitting import split_words

SPACES = [chr(code) for code in range(0x3100) if chr(code).isspace()]
TEXTS = st.lists(st.text(st.sampled_from([*"aab  é\0\ud83d犬", *SPACES]), max_size=12), max_size=8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS)
def test_splits_as_python_does(texts):
    words, sentences = split_words(texts)
    assert [[words[each] for each in sentences.at(index)] for index in range(len(texts))] == list(map(str.split, texts))
    assert words == list(dict.fromkeys(" ".join(texts).split()))
