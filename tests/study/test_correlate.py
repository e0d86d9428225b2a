import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

import viqar_eval
from viqar_eval import InputError, correlate
from viqar_eval.stats.coefficients import STATISTICS, Variable, coefficients
from viqar_eval.stats.resampling import Resampling, weightings
from viqar_eval.study.rated import read_rated
from viqar_eval.study.raters import Ratings


def scipy_coefficients(x, y):
    found = stats.spearmanr(x, y), stats.pearsonr(x, y), stats.kendalltau(x, y), stats.kendalltau(x, y, variant="c")
    return [each.statistic for each in found]


def first(prediction, references):
    return float(prediction.split()[0])


def second(prediction, references):
    return float(prediction.split()[1])


def made_up(size=120, noise=(0.5, 2.0), seed=0, **keys):
    """Made-up ratings of a hidden quality. A prediction spells the scores that `first` and `second` give it."""
    generator = np.random.default_rng(seed)
    return [
        {
            "prediction": " ".join(str(quality + generator.normal(0, each)) for each in noise),
            "reference": "unused",
            "ratings": (quality + generator.normal(size=3)).tolist(),
            **keys,
        }
        for quality in generator.normal(size=size)
    ]


@given(st.lists(st.tuples(st.integers(-3, 6), st.integers(0, 4), st.integers(0, 3)), min_size=1, max_size=25))
def test_weighted_coefficients_are_scipys_on_the_repeated_items(rows):
    x, y, times = np.array(rows).T
    found = coefficients([Variable.of(x / 3)], Variable.of(y / 7), times[None].astype(float))[0, 0]
    x, y = np.repeat(x / 3, times), np.repeat(y / 7, times)
    if min(len(set(x)), len(set(y))) < 2:
        assert np.isnan(found).all()
    else:
        assert found == pytest.approx(scipy_coefficients(x, y), abs=1e-12)


def test_each_weighting_of_a_block_gets_its_own_coefficients():
    generator = np.random.default_rng(0)
    xs, y = [generator.random(60), generator.integers(4, size=60) * 1e-12], generator.integers(9, size=60) / 2
    weights = generator.integers(3, size=(37, 60))
    expected = [[scipy_coefficients(x.repeat(times), y.repeat(times)) for x in xs] for times in weights]
    found = coefficients(list(map(Variable.of, xs)), Variable.of(y), weights.astype(float))
    assert found == pytest.approx(np.array(expected), abs=1e-12)


def test_it_correlates_the_item_scores_of_score_with_the_mean_rating(examples):
    references = [json.loads(line) for line in (examples / "refs.jsonl").read_text().splitlines()]
    run = viqar_eval.score(examples / "preds.jsonl", references, "cider")
    ratings = np.random.default_rng(0).integers(1, 6, (len(references), 3))
    rated = [
        {"prediction": text, "reference": item["rationale"], "ratings": own}
        for text, item, own in zip(run.predictions["rationale"], references, ratings.tolist(), strict=True)
    ]
    found = correlate(rated, "cider")["rated texts"].metrics["cider"]
    expected = scipy_coefficients(run.to_frame(items=True)["rationale.cider"], ratings.mean(axis=1))
    assert [found[each].value for each in STATISTICS] == pytest.approx(expected)


def test_the_better_metric_wins_and_a_copy_ties():
    def copy(prediction, references):
        return first(prediction, references)

    differences = correlate(made_up(400), [second, first, copy])["rated texts"].differences
    p = {(each.better, each.worse): each.p for each in differences}
    assert p["first", "second"] < 0.001
    assert p["first", "copy"] == 1


def test_equally_good_metrics_rarely_differ_and_intervals_cover():
    groups = [
        correlate(made_up(80, (1, 1), seed), [first, second], statistic="pearson", resamples=200)["rated texts"]
        for seed in range(150)
    ]
    truth = 1 / np.sqrt(2 * 4 / 3)
    estimates = [group.metrics["first"]["pearson"] for group in groups]
    assert 0.01 <= np.mean([group.differences[0].p < 0.05 for group in groups]) <= 0.1
    assert 0.9 <= np.mean([each.low < truth < each.high for each in estimates]) <= 0.99


def test_intervals_cover_with_ten_texts():
    groups = [correlate(made_up(10, (1, 1), seed), first, resamples=200)["rated texts"] for seed in range(400)]
    estimates, truth = [group.metrics["first"]["pearson"] for group in groups], 1 / np.sqrt(2 * 4 / 3)
    assert np.mean([each.low < truth < each.high for each in estimates]) >= 0.93
    assert groups[0].ceiling.low is None


def test_the_ceilings_interval_covers():
    ceilings = [correlate(made_up(30, seed=seed), first, resamples=200)["rated texts"].ceiling for seed in range(300)]
    assert 0.93 <= np.mean([each.low < np.sqrt(3 / 4) < each.high for each in ceilings]) <= 0.99


def test_a_few_texts_in_the_right_order_get_no_interval_of_zero_width():
    rated = [{"prediction": str(n), "reference": "r", "rating": n} for n in range(4)]
    found = correlate(rated, first)["rated texts"].metrics["first"]["spearman"]
    assert (found.value, found.low, found.high) == (1, None, None)


def test_a_small_group_gets_no_p_value():
    assert correlate(made_up(8), [first, second])["rated texts"].differences[0].p is None


def test_a_perfect_metric_reaches_the_ceiling():
    group = correlate(made_up(3000, noise=(0, 0)), first, resamples=0)["rated texts"]
    assert group.ceiling.value == pytest.approx(np.sqrt(3 / 4), abs=0.02)
    assert group.metrics["first"]["pearson"].value == pytest.approx(group.ceiling.value, abs=0.02)


def test_alpha_of_krippendorffs_own_example():
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    ratings = Ratings.of([list(map(int, unit)) for unit in units])
    assert ratings.alpha(np.ones((1, len(units)))) == pytest.approx([0.849], abs=5e-4)


def test_texts_about_one_image_are_drawn_together():
    weights = np.concatenate(list(weightings(["a", "b", "a", "c"], Resampling(50))))
    assert (weights[:, 0] == weights[:, 2]).all()
    assert (weights[:, [0, 1, 3]].sum(axis=1) == 3).all()
    assert weights[:, 0].std() > 0.5


def test_files_of_one_name_and_capitalised_datasets_stay_apart(tmp_path, write):
    paths = []
    for folder in "ab":
        (tmp_path / folder).mkdir()
        paths.append(write(f"{folder}/rated.jsonl", made_up(9)))
    assert list(correlate(paths, "rouge-l").groups) == ["a", "b", "mean"]
    assert list(correlate(made_up(9, Dataset="x") + made_up(9, Dataset="y"), "rouge-l").groups) == ["x", "y", "mean"]


def test_the_answer_is_not_taken_for_the_rated_text_beside_a_rationale():
    with pytest.raises(InputError, match="was 'answer' rated, or 'explanation'"):
        correlate([{"answer": "yes", "explanation": "it is wet", "reference": "it rains", "rating": 4}])


def test_datasets_stay_apart_and_have_a_mean():
    rated = made_up(40, dataset="x", system="a") + made_up(50, seed=1, dataset="y", system="b")
    result = correlate(rated, first)
    x, y, mean = (result[name].metrics["first"]["spearman"].value for name in ("x", "y", "mean"))
    assert mean == pytest.approx((x + y) / 2)
    assert x == correlate(rated[:40], first)["x"].metrics["first"]["spearman"].value
    assert list(correlate(rated, first, by="system").groups) == ["x, a", "y, b", "mean"]
    assert len(result.to_frame()) == 3 * len(STATISTICS)


def test_constant_scores_have_no_coefficient_and_say_why():
    result = correlate([{"prediction": "a", "reference": "b", "rating": rating} for rating in range(5)], "rouge-l")
    assert result["rated texts"].metrics["rouge-l"]["spearman"].value is None
    assert "all the same" in result.notes[0]


def test_answers_that_are_labels_point_to_their_own_metrics():
    rated = [{"answer": text, "reference": "yes", "rating": rating} for rating, text in enumerate(["no", "yes"])]
    assert "-m exact-match" in correlate(rated).notes[-1]
    assert correlate(rated, "exact-match").notes == []


def test_a_rationale_keeps_its_question_and_right_answer():
    record = {"id": 7, "question": "Why?", "answer": "rain", "reference": ["wet", ""], "prediction": "damp"}
    [text] = read_rated([{**record, "ratings": [1, None, 0], "system": "mine"}])
    assert (text.field, text.prediction, text.ratings) == ("rationale", "damp", (1, 0))
    assert (text.item.id, text.item.question, text.item.answer, text.item.rationale) == (
        "7",
        "Why?",
        ("rain",),
        ("wet",),
    )
    assert text.item.extra["system"] == "mine"


def test_a_spreadsheet_in_kpqas_shape_holds_answers(write):
    path = write("kpqa.csv", "\ufeffMy ratings\r\nQuestion;Answer;reference1;reference2;Scores\r\nwho?;NA;a;b;2,5\r\n")
    [text] = read_rated(path)
    assert (text.field, text.prediction, text.item.answer, text.rating) == ("answer", "NA", ("a", "b"), 2.5)


def test_a_list_of_ratings_in_one_cell_may_have_gaps(write):
    [text] = read_rated(write("rated.csv", 'prediction,reference,ratings\na,b,"[4.0, nan, None, 3.5]"\n'))
    assert text.ratings == (4, 3.5)


def test_thumbs_references_are_found_beside_it(write):
    path = write("thumb.jsonl", [{"SYS": name, "seg_id": "9", "hyp": "a bus", "human_score": 4.5} for name in "ab"])
    with pytest.raises(InputError, match="--refs"):
        read_rated(path)
    write("mscoco_references.json", [{"seg_id": "9", "refs": ["one", "two"]}, {"seg_id": "8", "refs": ["x"]}])
    assert [text.item.rationale for text in read_rated(path)] == [("one", "two")] * 2


def test_refs_also_give_the_question_the_answer_and_the_image():
    refs = [{"id": 7, "image_id": "a", "question": "Why?", "answer": "rain", "rationale": "wet", "split": "val"}]
    [text] = read_rated([{"id": "7.0", "prediction": "damp", "rating": 3}], refs)
    item = text.item
    assert (item.question, item.answer, text.cluster, item.extra["split"]) == ("Why?", ("rain",), "a", "val")
    [text] = read_rated([{"id": 7, "prediction": "damp", "rating": 3}], {7: "a text that is not the answer"})
    assert text.item.answer == ()


def test_a_line_number_is_not_taken_for_an_id():
    with pytest.raises(InputError, match="no 'id'"):
        read_rated([{"prediction": "a", "rating": 1}] * 2, [{"id": 1, "rationale": "b"}, {"id": 0, "rationale": "c"}])


@pytest.mark.parametrize(
    ("plot", "by", "message"),
    [("a.doc", (), "must end in .png"), ("file/a.png", (), "cannot write"), ("a.png", "system", "limit is 40")],
)
def test_a_plot_that_cannot_be_drawn_is_refused_before_scoring(write, plot, by, message):
    def never(prediction, references):
        pytest.fail("it was scored")

    rated = [each | {"system": number} for number, each in enumerate(made_up(40))]
    with pytest.raises(InputError, match=message):
        correlate(rated, never, by=by, plot=write("file", "").parent / plot)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ratings": "good"}, "line 2: 'ratings' must be a number"),
        ({"ratings": "4,5"}, "write several ratings as [4, 5]"),
        ({"ratings": []}, "line 2: 'ratings' must be a number"),
        ({"ratings": "inf"}, "line 2: 'ratings' must be a number"),
        ({"reference": " "}, "line 2: it has no reference"),
        ({"field": "caption"}, "line 2: 'field' must be answer or rationale"),
        ({"format": 2}, "format 2"),
    ],
)
def test_a_bad_record_is_named(command, write, change, message):
    record = {"prediction": "a", "reference": "b", "ratings": [1]}
    assert message in command("correlate", write("rated.jsonl", [record, record | change]), exit_code=2).stderr


def test_the_command_prints_and_draws(command, write, tmp_path):
    name = r"$\oops$ [red] 是"
    rated = [
        {**each, "prediction": "a b " + "c " * n, "reference": "a b"}
        for n, each in enumerate(made_up(40, dataset=name))
    ]
    path = write("rated.jsonl", rated)
    table = command("correlate", path, "-m", "rouge-l,bleu-1", "--plot", tmp_path / "plot.png").stdout
    assert f"{name}: 40 rated texts, raters' ceiling" in table
    with Image.open(tmp_path / "plot.png") as plot:
        assert plot.convert("L").getextrema()[0] < 100
    printed = json.loads(command("correlate", path, "-m", "rouge-l", "--format", "json").stdout)
    assert printed["groups"][name]["metrics"]["rouge-l"]["kendall-b"]["value"] == pytest.approx(
        stats.kendalltau(-np.arange(40), [np.mean(each["ratings"]) for each in rated]).statistic
    )


def test_the_public_files(shared):
    folder = shared / "data" / "rated"
    names = "ofax.jsonl", "marco_all.csv", "nrqa_mhpgm.csv", "mscoco_THumB-1.0.jsonl"
    result = correlate([folder / name for name in names], "meteor", resamples=0)
    assert [group.items for group in result.groups.values()] == [184, 327, 210, 1000, 500, 2500, 4721]
    found = [result[name].metrics["meteor"]["spearman"].value for name in ("vcr", "vqax", "esnlive")]
    assert found == pytest.approx([0.18, 0.24, 0.18], abs=0.006)


def test_a_text_that_one_metric_cannot_score_is_left_out_for_all():
    rated = [
        {"prediction": text, "reference": "r", "rating": rating} for text, rating in zip("12x4", "1294", strict=True)
    ]
    found = correlate(rated, metrics={"n": lambda prediction, _: float(prediction)}, resamples=0)
    (group,) = found.groups.values()
    assert group.metrics["n"]["pearson"].value == pytest.approx(1)


def test_a_record_for_each_rater_gives_what_a_list_of_ratings_gives():
    texts = made_up(40)
    rows = [
        {"prediction": text["prediction"], "reference": "unused", "worker_id": rater, "rating": text["ratings"][rater]}
        for rater in range(3)
        for text in texts
    ]
    assert correlate(rows, [first]).to_records() == correlate(texts, [first]).to_records()


@pytest.mark.parametrize("by", [(), "aspect"])
def test_a_raters_second_record_of_a_text_is_not_pooled_with_the_first(by):
    texts = [text | {"aspect": "truth"} for text in made_up(40)]
    texts += [text | {"aspect": "falsity", "ratings": [-each for each in text["ratings"]]} for text in texts]
    rows = [text | {"rater": n, "ratings": text["ratings"][n]} for n in range(3) for text in texts]
    assert correlate(rows, [first], by=by).to_records() == correlate(texts, [first], by=by).to_records()
