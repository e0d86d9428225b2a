"""Every form of `vectors=`."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile

import numpy as np
import pytest
import random_models

from viqar_eval.assets import hub
from viqar_eval.encoders.word_vectors import load_word_vectors
from viqar_eval.errors import MissingError

WORDS = ["the", "café", "#", '"', "7", "dog"]
MATRIX = random_models.random_matrix(0, len(WORDS), 10)

pytestmark = pytest.mark.usefixtures("own_cache")


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def glove(tmp_path):
    return random_models.write_text_vectors(tmp_path / "clean.txt", WORDS, MATRIX)


FORMS = {
    "header.vec": lambda text: b"6 10\n" + text.replace(b"\n", b" \n"),
    "windows.txt": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "windows.vec": lambda text: b"\xef\xbb\xbf6 10\r\n" + text.replace(b"\n", b"\r\n"),
    "blank-lines.txt": lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
    "no-last-newline.txt": bytes.rstrip,
    "tabs.tsv": lambda text: text.replace(b" ", b"\t"),
    "indented.txt": lambda text: b"".join(b" " + line for line in text.splitlines(keepends=True)),
    "aligned.txt": lambda text: text.replace(b" ", b" \t "),
    "GLOVE.TXT.GZ": gzip.compress,
    "glove.txt.gz": gzip.compress,
    "glove.txt.bz2": bz2.compress,
    "glove.txt.xz": lzma.compress,
    "glove.zip": lambda text: zipped(only=text),
}


def assert_same_as(path, glove):
    found = load_word_vectors(str(path))
    np.testing.assert_array_equal(found.vectors_of([*WORDS, "absent"]), [*MATRIX, np.zeros(10)])
    assert found.summary.digest == load_word_vectors(str(glove)).summary.digest


@pytest.mark.parametrize("name", FORMS)
def test_text_as_people_have_it(name, glove, write):
    assert_same_as(write(name, FORMS[name](glove.read_bytes())), glove)


def test_word2vec_binary(glove, tmp_path, write):
    path = random_models.write_binary_vectors(tmp_path / "vectors.bin", WORDS, MATRIX)
    assert_same_as(path, glove)
    assert_same_as(write("vectors.bin.gz", gzip.compress(path.read_bytes())), glove)


def test_fasttext_binary(tmp_path):
    from gensim.models import fasttext

    model = fasttext.FastText([WORDS] * 3, vector_size=8, min_count=1, bucket=50, epochs=1, workers=1)
    fasttext.save_facebook_model(model, str(tmp_path / "model.bin"))
    found = load_word_vectors(str(tmp_path / "model.bin")).vectors_of(WORDS)
    np.testing.assert_allclose(found, model.wv[WORDS], atol=1e-6)


def test_the_default_is_a_member_of_stanfords_archive(glove, write, monkeypatch, item_scores):
    archive = write(
        "glove.6B.zip", zipped(**{"glove.6B.50d.txt": "dog 1 2\n", "glove.6B.300d.txt": glove.read_bytes()})
    )
    monkeypatch.setattr(hub.HubRepository, "require", lambda _self: (archive.parent, False))
    assert_same_as(archive / "glove.6B.300d.txt", glove)
    assert load_word_vectors("glove.6B.50d").vectors_of(["dog"]).tolist() == [[1, 2]]
    default, named = item_scores(["vector-extrema", f"vector-extrema:vectors={glove}"], ["the dog"], ["café"])[0]
    assert default == named


def test_words_with_spaces_and_repeats(write):
    path = write("840B.txt", "a 1 2\n. . . 3 4\n. 5 6\nat\xa0home 7 8\na 9 9\n")
    found = load_word_vectors(str(path)).vectors_of([".", ". . .", "at\xa0home", "a", "at"])
    assert found.tolist() == [[5, 6], [3, 4], [7, 8], [1, 2], [0, 0]]


def test_the_first_word_may_have_spaces_too(write):
    path = write("phrases.txt", "New York 1.0 2.0\n2.5 3.0 4.0\n")
    assert load_word_vectors(str(path)).vectors_of(["New York", "2.5"]).tolist() == [[1, 2], [3, 4]]


def test_more_rows_than_a_block(tmp_path):
    words, matrix = [f"w{index}" for index in range(9000)], random_models.random_matrix(1, 9000, 2)
    table = load_word_vectors(str(random_models.write_text_vectors(tmp_path / "long.vec", words, matrix, header=True)))
    np.testing.assert_array_equal(table.vectors_of(words), matrix)
    np.testing.assert_allclose(table.summary.mean, matrix.mean(axis=0), atol=1e-6)


def test_is_converted_once_and_again_if_damaged(glove, write, own_cache):
    load_word_vectors(str(glove))
    (stored,) = own_cache.rglob("vectors.npy")
    written = stored.stat().st_mtime_ns
    assert_same_as(write("copy.txt", glove.read_bytes()), glove)
    assert stored.stat().st_mtime_ns == written
    write("short", stored.read_bytes()[:-8]).replace(stored)
    assert_same_as(write("another-copy.txt", glove.read_bytes()), glove)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.txt", "", "holds no vectors"),
        ("cut.txt", "dog 1 2 3\ncat 4 5", "line 2 is not a word and 3 numbers"),
        ("wide.txt", "dog 1.0 2.0\ncat 3.0 4.0 5.0\n", "line 2 is not a word and 2 numbers"),
        ("exponents.txt", "dog 1e-3 2e-3\ncat 3e-3 4e-3 5e-3\n", "line 2 is not a word and 2 numbers"),
        ("projector.tsv", "0.1\t0.2\t0.3\n-4e-01\t0.5\t0.6\n", "numbers alone"),
        ("no-words.tsv", "\t0.1\t0.2\n\t0.3\t0.4\n", "numbers alone"),
        ("one-line.txt", "dog 1 2\rcat 3 4\r", "line 1"),
        ("cut.vec", "3 2\ndog 1 2\ncat 3 4\n", "promises 3 vectors, and it holds 2"),
        ("commas.txt", "dog 1 2\ncat 0,5 1\n", "line 2"),
        ("nan.txt", "dog 1 2\ncat nan 1\n", "'cat' is not finite"),
        ("preds.jsonl", '{"id": 1, "answer": "yes"}\n', "line 1"),
        ("cut.txt.gz", gzip.compress(b"dog 1 2\n", mtime=0)[:-9], "ended before"),
        ("cut.bin", b"2 4\ndog " + MATRIX[0, :4].tobytes(), "unexpected end"),
        ("model.kv", pickle.dumps({}), "pickle"),
        ("two.zip", zipped(first="a 1", second="b 2"), "two.zip/FILE; it holds first, second"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(name, content, cause, write, why_missing):
    reason = why_missing(f"greedy-matching:vectors={write(name, content)}")
    assert name in reason
    assert cause in reason


def test_a_wrong_name_gets_a_hint(tmp_path):
    with pytest.raises(MissingError, match=r"did you mean glove\.6B\.300d"):
        load_word_vectors("glove.6b.300d")
    with pytest.raises(MissingError, match="hf:FOLDER"):
        load_word_vectors(str(tmp_path))


@pytest.mark.parametrize(
    ("repo", "table", "space"),
    [
        ("distilbert/distilbert-base-uncased", "distilbert.embeddings.word_embeddings.weight", ""),
        ("distilbert/distilgpt2", "transformer.wte.weight", " "),
    ],
)
def test_a_word_of_a_hub_model_is_the_mean_of_its_pieces(repo, table, space):
    from safetensors import safe_open
    from tokenizers import Tokenizer

    source = hub.fetch_model(repo)
    tokeniser = Tokenizer.from_file(str(source.folder / "tokenizer.json"))
    words = ["dog", "Snowboarder", "n't"]
    with safe_open(source.folder / "model.safetensors", "np") as weights:
        rows = weights.get_tensor(table)
    expected = [rows[tokeniser.encode(space + word, add_special_tokens=False).ids].mean(axis=0) for word in words]
    vectors = load_word_vectors(f"hf:{repo}")
    np.testing.assert_allclose(vectors.vectors_of(words), expected, atol=1e-6)
    assert vectors.summary.digest == source.identity
    assert vectors.vectors_of(["🦜"]).any() == bool(space)  # Bytes spell anything; BERT would say [UNK].
