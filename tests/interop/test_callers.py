"""The ways in which published programs call pycocoevalcap, pyciderevalcap and nlg-eval, run on our classes."""

import json
import math
import pickle
from collections import Counter, OrderedDict, defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider as PeerCider
from pycocoevalcap.cider.cider_scorer import CiderScorer
from pycocotools.coco import COCO

from viqar_eval import InputError
from viqar_eval.assets import spice_files
from viqar_eval.interop import Bleu, Cider, CiderD, COCOEvalCap, Meteor, NLGEval, PTBTokenizer, Spice

IMAGES, SAMPLES = 30, 3


def word_numbers(rng):
    """Self-critical training scores the numbers of words, and ends each text with 0."""
    return " ".join(map(str, [*rng.integers(1, 9, rng.integers(0, 12)), 0]))


@pytest.fixture
def training(tmp_path, monkeypatch):
    """References, with their document frequencies where the preprocessing script leaves them."""
    rng, counter = np.random.default_rng(0), CiderScorer()
    gts = {image: [word_numbers(rng) for _ in range(1 + image % 4)] for image in range(IMAGES)}
    for references in gts.values():
        counter += (None, references)
    counter.compute_doc_freq()
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    content = {"document_frequency": counter.document_frequency, "ref_len": IMAGES}
    Path("data/train-idxs.p").write_bytes(pickle.dumps(content, protocol=2))
    systems = [{image: [f"{word_numbers(rng)} 77"] for image in gts} for _ in range(SAMPLES)]
    return SimpleNamespace(gts=gts, systems=systems, frequency=counter.document_frequency)


def plain_cider(text, other, frequency):
    """Equation 2 of Vedantam et al., times ten."""

    def vector(words, order):
        counts = Counter(zip(*(words[start:] for start in range(order)), strict=False))
        return {ngram: count * math.log(IMAGES / max(1, frequency.get(ngram, 0))) for ngram, count in counts.items()}

    def cosine(first, second):
        norms = math.hypot(*first.values()) * math.hypot(*second.values())
        return sum(weight * second.get(ngram, 0) for ngram, weight in first.items()) / norms if norms else 0

    return 10 * np.mean([cosine(vector(text.split(), order), vector(other.split(), order)) for order in (1, 2, 3, 4)])


@pytest.mark.parametrize("df", ["train-idxs", "data/train-idxs.p", Path("data/train-idxs.p")])
def test_self_critical_rewards(df, training):
    """A batch of a few images, each sampled several times, gets the scores that it has in the whole training set."""
    batch = [(image, sample) for image in (7, 2, 11) for sample in range(SAMPLES)]
    res = [{"image_id": n, "caption": training.systems[sample][image]} for n, (image, sample) in enumerate(batch)]
    gts = OrderedDict((n, training.gts[image]) for n, (image, _) in enumerate(batch))
    whole = [PeerCider().compute_score(training.gts, system)[1] for system in training.systems]
    expected = [whole[sample][image] for image, sample in batch]

    mean, rewards = CiderD(df=df).compute_score(gts, res)
    np.testing.assert_allclose(rewards, expected, rtol=0, atol=1e-9)
    assert mean == pytest.approx(np.mean(expected))
    assert max(expected) > 0
    as_dict = {each["image_id"]: each["caption"] for each in res}
    np.testing.assert_allclose(Cider(df=df).compute_score(gts, as_dict)[1], expected, rtol=0, atol=1e-9)


def test_a_list_may_name_an_image_twice_and_leave_others_out(training):
    res = [{"image_id": image, "caption": training.systems[n][image]} for n, image in enumerate([5, 3, 5])]
    expected = PeerCider().compute_score(
        {n: training.gts[each["image_id"]] for n, each in enumerate(res)},
        {n: each["caption"] for n, each in enumerate(res)},
    )
    np.testing.assert_allclose(CiderD(df="corpus").compute_score(training.gts, res)[1], expected[1], rtol=0, atol=1e-9)
    with pytest.raises(InputError, match="differ in: 99"):
        CiderD().compute_score(training.gts, [{"image_id": 99, "caption": ["1 0"]}])


@pytest.mark.parametrize("df", ["train-idxs", "corpus"])
def test_pyciderevalcaps_cider_is_the_plain_one(df, training):
    system = training.systems[0] | {4: [""]}
    res = [{"image_id": image, "caption": texts} for image, texts in system.items()]
    expected = [
        np.mean([plain_cider(text, reference, training.frequency) for reference in training.gts[image]])
        for image, (text,) in system.items()
    ]
    np.testing.assert_allclose(Cider(df=df).compute_score(training.gts, res)[1], expected, rtol=0, atol=1e-9)


def test_the_reward_for_diversity(training):
    texts = [*training.gts[3], training.gts[3][0]]
    (matrix,) = Cider(df="train-idxs").my_self_cider([texts])
    expected = [[plain_cider(text, other, training.frequency) for other in texts] for text in texts]
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=1e-9)


def test_the_first_releases_file_from_python_2(write):
    """A bare defaultdict in protocol 0, where `a` is in all of COCO's 40,504 validation images."""
    path = write("coco-val.p", b"ccollections\ndefaultdict\n(c__builtin__\nfloat\ntR(S'a'\ntF40504.0\ns.")
    res = [{"image_id": 0, "caption": ["a"]}, {"image_id": 1, "caption": ["dog"]}]
    assert CiderD(df=path).compute_score({0: ["a"], 1: ["dog"]}, res)[1].tolist() == pytest.approx([0, 2.5])


def test_a_pickle_is_never_run(write, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(InputError, match=r"it names _?io\.open"):
        CiderD(df=write("df.p", pickle.dumps({"document_frequency": MakesAFile(), "ref_len": 2})))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"not a pickle",
        pickle.dumps(defaultdict(float, {("a",): 1.0})),
        pickle.dumps({"document_frequency": {"a dog": 1.0}, "ref_len": 2}),
        pickle.dumps({"document_frequency": {("a",): 1.0}, "ref_len": 0}),
    ],
)
def test_any_other_file_is_refused(content, write):
    with pytest.raises(InputError, match="document_frequency and ref_len"):
        CiderD(df=write("df.p", content))


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"coco-train-idxs\.p"):
        CiderD(df="coco-train-idxs")


@pytest.fixture
def coco(write):
    """Annotations and results, with ids that are not in order."""
    texts = {9: ("A brown dog.", "A brown dog."), 2: ("A red bus.", "A small cat.")}
    annotations = [{"id": image, "image_id": image, "caption": text} for image, (text, _) in texts.items()]
    dataset = {"info": {}, "images": [{"id": image} for image in texts], "annotations": annotations}
    truths = COCO(str(write("captions.json", json.dumps(dataset))))
    return truths, truths.loadRes([{"image_id": image, "caption": text} for image, (_, text) in texts.items()])


def test_a_subclass_with_its_own_scorers(coco):
    class OnlySome(COCOEvalCap):
        def evaluate(self):
            gts, res = (PTBTokenizer().tokenize(side.imgToAnns) for side in (self.coco, self.cocoRes))
            for scorer, names in [(Bleu(2), ["Bleu_1", "Bleu_2"]), (Meteor(), "METEOR")]:
                corpus, items = scorer.compute_score(gts, res)
                results = (
                    zip(corpus, items, names, strict=True) if isinstance(names, list) else [(corpus, items, names)]
                )
                for value, values, name in results:
                    self.setEval(value, name)
                    self.setImgToEvalImgs(values, gts.keys(), name)
                if isinstance(scorer, Meteor):
                    scorer.close()
            self.setEvalImgs()

    (evaluation := OnlySome(*coco)).evaluate()
    assert list(evaluation.eval) == ["Bleu_1", "Bleu_2", "METEOR"]
    assert evaluation.eval["Bleu_1"] == pytest.approx(4 / 6)
    assert evaluation.evalImgs[0] == pytest.approx({"image_id": 9, "Bleu_1": 1, "Bleu_2": 1, "METEOR": 1})


def test_coco_eval_cap_gives_each_image_its_own_spice(coco, corenlp, monkeypatch):
    monkeypatch.setattr(spice_files, "CORENLP", SimpleNamespace(require=lambda _option: corenlp))
    (evaluation := COCOEvalCap(*coco)).evaluate()
    assert evaluation.eval["SPICE"] == 0.5
    assert {image: each["SPICE"]["All"]["f"] for image, each in evaluation.imgToEval.items()} == {9: 1, 2: 0}


def test_spice_has_the_originals_shape(corenlp):
    gts = {"b": ["a brown dog"], "a": ["a red bus"], "c": ["a dog"]}
    with pytest.warns(UserWarning, match="1 item is NaN.*'c'.*too long"):
        mean, items = Spice(corenlp=corenlp).compute_score(gts, {"b": ["a dog"], "a": [""], "c": ["dog " * 300]})
    assert mean == pytest.approx(1 / 3)
    assert [item["All"]["f"] for item in items] == pytest.approx([0, 2 / 3, np.nan], nan_ok=True)
    assert items[1].keys() == {"All", "Object", "Attribute", "Relation", "Cardinality", "Color", "Size"}
    assert items[1]["Color"] == {"pr": 0, "re": 0, "f": 0, "fn": 1, "fp": 0, "tp": 0, "numImages": 1}
    assert math.isnan(items[1]["Size"]["f"])


def test_omitting_all_but_one_of_nlg_evals_metrics():
    omitted = [name for name in [*NLGEval.valid_metrics, *NLGEval.glove_metrics, "SPICE"] if name != "METEOR"]
    assert NLGEval(metrics_to_omit=omitted).compute_metrics([["a dog", "a cat"]], ["a dog", "a cat"]) == {"METEOR": 1}


def test_nlg_evals_hypothesis_is_not_read_as_a_chat_reply(write):
    vectors = write("vectors.txt", "yes 1 0 0\nbecause 0 1 0\nrain 0 0 1\n")
    scorer = NLGEval(no_overlap=True, no_skipthoughts=True, vectors=vectors)
    found = scorer.compute_individual_metrics(["yes"], "yes because rain")
    assert found["EmbeddingAverageCosineSimilarity"] == pytest.approx(3**-0.5)
