import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from peer_vectors import word_tokenize

from viqar_eval.text import nltk_words
from viqar_eval.text.tokens import Texts

# What NLTK 3.6.7 gives with its English Punkt model.
KNOWN = {
    "She doesn't know. He can't help her.": "She does n't know . He ca n't help her .",
    "Mr. Smith met Dr. J. Jones in the U.S. last year.": "Mr. Smith met Dr. J. Jones in the U.S. last year .",
    "It opens at 9 a.m. The queue is long.": "It opens at 9 a.m . The queue is long .",
    "Fruit, e.g. apples, etc. is sold": "Fruit , e.g . apples , etc . is sold",
    "He is number 5. she is number 6. They run.": "He is number 5. she is number 6 . They run .",
    'He said "stop." Then (quietly) he left...': "He said `` stop . '' Then ( quietly ) he left ...",
    "You cannot, I'm gonna; the dogs' bowls": "You can not , I 'm gon na ; the dogs ' bowls",
    "It's $3.50 or 1,000% at 10:30--wow!": "It 's $ 3.50 or 1,000 % at 10:30 -- wow !",
    "the 'red' one—plan 'b'": "the 'red ' one—plan ' b '",
    "person2’s “hat”": "person2 ’ s “ hat ”",
    "**Step one.** Look": "* * Step one . * * Look",
}

CORES = "dog The can't she'll it's dogs' cannot Gonna well-known 3.50 1,000 10:30 a/b café 猫 #tag AT&T o'clock".split()
WORDS = st.tuples(
    st.sampled_from(["", "", "(", '"', "$", "“", "*"]),
    st.sampled_from(CORES),
    st.sampled_from(["", "", ",", ";", ":", "?", "!", ")", '"', "...", "--", "%", "”", "),"]),
).map("".join)
SENTENCES = st.lists(WORDS | st.sampled_from(["end.", "Stop.", ".", ","]), min_size=1, max_size=8).map(" ".join)
FRAGMENTS = st.sampled_from([*"a B 5 mr u.s The dog n't 's . . . .. ' '' \" ) ( , ? : * -".split(), " ", " ", " "])


@pytest.mark.parametrize("text", KNOWN)
def test_known_tokens(text):
    assert nltk_words.tokenise(text) == KNOWN[text].split()


@settings(max_examples=300)
@given(SENTENCES)
def test_agrees_with_the_installed_nltk(text):
    assert nltk_words.tokenise(text) == word_tokenize(text)


@settings(max_examples=300)
@given(st.lists(FRAGMENTS, max_size=12).map("".join))
def test_word_by_word_is_the_same_as_whole(text):
    assert Texts([text]).tokens(nltk_words).sentence(0) == nltk_words.tokenise(text)
