"""InferSent and SkipThought."""

import os
import pickle
import shutil

import numpy as np
import peer_vectors
import pytest
import random_models
import torch

import viqar_eval
from viqar_eval.assets import digests
from viqar_eval.encoders import recurrent
from viqar_eval.encoders.memo import RECENT
from viqar_eval.encoders.skipthought import read_rows
from viqar_eval.metrics.recurrent import LONGEST_TEXT

pytestmark = pytest.mark.usefixtures("no_store")

PREDICTIONS = ["A man is riding a brown horse.", "A man is riding", "She does not know qzxv.", "red"]
REFERENCES = ["A man rides a horse on the beach.", "The dog is riding", "She doesn't know.", "dark red"]


@pytest.fixture
def infersent(random_infersent, random_vectors):
    return f"infersent:model={random_infersent}:vectors={random_vectors}"


@pytest.fixture
def skipthought(random_skipthought):
    return f"skipthought:model={random_skipthought}"


@pytest.fixture(params=["infersent", "skipthought"])
def metric(request):
    RECENT.clear()
    return request.getfixturevalue(request.param)


@pytest.fixture
def peer(metric, random_infersent, random_table, random_skipthought):
    if metric.startswith("infersent"):
        return peer_vectors.padded_infersent(random_infersent, random_table)
    return peer_vectors.padded_skipthought(random_skipthought)


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("version", [1, 2])
def test_golden_infersent(version, check_golden):
    files = f"model={{}}/infersent/infersent{version}.pkl:vectors={{}}/infersent/vectors.vec"
    check_golden(f"infersent-v{version}", f"infersent:version={version}:{files}")


def test_golden_skipthought(check_golden):
    check_golden("skipthought", "skipthought:model={}/skipthought")


def test_full_size_infersent_is_a_bidirectional_lstm_on_each_sentence_alone(tmp_path, random_table, item_scores):
    words = list(random_table)
    table = dict(zip(words, matrix := random_models.random_matrix(0, len(words), 300), strict=True))
    vectors = random_models.write_text_vectors(tmp_path / "glove.840B.300d.txt", words, matrix)
    weights = random_models.write_infersent(tmp_path / "infersent1.pkl")
    network = torch.nn.ModuleDict({"enc_lstm": torch.nn.LSTM(300, 2048, bidirectional=True, device="meta")})
    network.load_state_dict(torch.load(weights), assign=True)

    @torch.inference_mode()
    def alone(sentence):
        rows = np.array([table[word] for word in ["<s>", *sentence, "</s>"] if word in table])
        return network.enc_lstm(torch.from_numpy(rows))[0].amax(0).numpy()

    expected = peer_vectors.cosines(lambda each: np.array(list(map(alone, each))), PREDICTIONS[1:], REFERENCES[1:])
    found = item_scores(f"infersent:model={weights}:vectors={vectors}", PREDICTIONS[1:], REFERENCES[1:])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_full_size_skipthought(tmp_path, random_table, item_scores):
    folder = random_models.write_skipthought(tmp_path, list(random_table))
    expected = peer_vectors.cosines(peer_vectors.padded_skipthought(folder), PREDICTIONS, REFERENCES)
    np.testing.assert_allclose(item_scores(f"skipthought:model={folder}", PREDICTIONS, REFERENCES), expected, atol=1e-5)


def test_sentences_that_share_beginnings_and_ends(metric, peer, item_scores):
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.choice(["a", "dog", "red"], generator.integers(1, 11))) for _ in range(2400)]
    expected = peer_vectors.cosines(peer, texts[::2], texts[1::2])
    np.testing.assert_allclose(item_scores(metric, texts[::2], texts[1::2]), expected, atol=1e-5)


def test_running_out_of_memory_halves_the_batch(metric, peer, item_scores, monkeypatch):
    run = recurrent.Recurrent._run

    def cramped(self, words, sentences):
        if sentences.size > 2:
            raise torch.OutOfMemoryError
        return run(self, words, sentences)

    monkeypatch.setattr(recurrent.Recurrent, "_run", cramped)
    expected = peer_vectors.cosines(peer, PREDICTIONS, REFERENCES)
    np.testing.assert_allclose(item_scores(metric, PREDICTIONS, REFERENCES), expected, atol=1e-5)


def test_notes_count_long_texts_and_unknown_words(metric):
    run = viqar_eval.score(["red dog " * 2500, "qzxv dog"], ["red dog " * (LONGEST_TEXT // 2), "a dog"], [metric])
    notes = " ".join(run.notes)
    assert "1 item has a text that was cut" in notes
    assert "1 of 5,002 predicted words" in notes


def test_version_2_moves_the_n_unless_it_ends_the_text(infersent, item_scores):
    predictions, references = ["he don't know", "he don't"], ["he don 't know", "he don 't"]
    assert np.isclose(item_scores(f"{infersent}:version=2", predictions, references), 1).tolist() == [True, False]
    assert not np.isclose(item_scores(infersent, predictions, references), 1).any()


def test_a_text_without_any_vector_matches_itself(random_infersent, tmp_path, item_scores):
    vectors = random_models.write_text_vectors(tmp_path / "dog.txt", ["dog"], random_models.random_matrix(0, 1, 12))
    metric = f"infersent:model={random_infersent}:vectors={vectors}"
    assert item_scores(metric, ["qzxv wkpj"], ["qzxv wkpj"]) == pytest.approx([1])


def test_infersent_refuses_what_does_not_fit(random_infersent, random_vectors, tiny_vectors, tmp_path, why_missing):
    assert "12 dimensions, not 3" in why_missing(f"infersent:model={random_infersent}:vectors={tiny_vectors}")
    second = shutil.copy(random_infersent, tmp_path / "infersent2.pkl")
    assert "give version=2" in why_missing(f"infersent:model={second}:vectors={random_vectors}")
    torch.save({"weight": torch.zeros(1)}, other := tmp_path / "other.pt")
    assert "no enc_lstm.weight_ih_l0" in why_missing(f"infersent:model={other}:vectors={random_vectors}")
    with pytest.raises(viqar_eval.InputError, match="version cannot be '3'"):
        why_missing("infersent:version=3")


def test_infersent_runs_no_pickle(tmp_path, random_vectors, why_missing):
    torch.save(MakesAFolder(tmp_path / "made"), path := tmp_path / "model.pkl")
    assert "other than tensors" in why_missing(f"infersent:model={path}:vectors={random_vectors}")
    assert not (tmp_path / "made").exists()


@pytest.fixture
def folder(random_skipthought, tmp_path):
    return shutil.copytree(random_skipthought, tmp_path / "copy")


def test_skipthought_runs_no_pickle(folder, why_missing):
    np.save(folder / "btable.npy", np.array([MakesAFolder(folder / "made")]))
    assert "only arrays are admitted" in why_missing(f"skipthought:model={folder}")
    assert not (folder / "made").exists()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("dictionary.txt", lambda content: content + b"extra\n", "rows, and dictionary.txt has"),
        ("dictionary.txt", lambda content: content.replace(b"UNK", b"unk"), "does not list UNK"),
        ("utable.npy", lambda content: content[:-50], "utable.npy"),
        ("bi_skip.npz", lambda content: content[:-50], "bi_skip.npz"),
    ],
)
def test_skipthought_names_a_damaged_file(name, change, cause, folder, why_missing):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    assert cause in why_missing(f"skipthought:model={folder}")


def test_skipthought_takes_the_last_row_of_a_word_listed_twice(folder, item_scores):
    listed = (dictionary := folder / "dictionary.txt").read_bytes()
    expected = item_scores(f"skipthought:model={folder}", ["warm"], ["red"])
    dictionary.write_bytes(listed.replace(b"\nwarm\n", "\ndog\xa0\n".encode()))
    assert item_scores(f"skipthought:model={folder}", ["dog"], ["red"]) == pytest.approx(expected)


def test_a_file_that_may_not_be_read_is_named(folder, why_missing, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(digests, "_BLOCK_BYTES", 0)
    monkeypatch.setattr(digests, "sha256", refuse)
    assert "dictionary.txt: Permission denied" in why_missing(f"skipthought:model={folder}")


def test_skipthought_names_an_absent_file(folder, why_missing):
    (folder / "uni_skip.npz").unlink()
    assert "lacks uni_skip.npz" in why_missing(f"skipthought:model={folder}")


@pytest.mark.parametrize("protocol", [2, 3, 4])
@pytest.mark.parametrize("kind", ["<f4", ">f4", "<f8"])
def test_tables_that_python_3_saved_again(protocol, kind, tmp_path):
    matrix, rows = random_models.random_matrix(0, 3, 5), np.empty(3, object)
    rows[:] = list(matrix.astype(kind))
    with (tmp_path / "rows.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(rows))
        pickle.dump(rows, stream, protocol)
    np.save(tmp_path / "plain.npy", matrix.astype(kind))
    np.testing.assert_array_equal(read_rows(tmp_path / "rows.npy"), matrix)
    np.testing.assert_array_equal(read_rows(tmp_path / "plain.npy"), matrix)
