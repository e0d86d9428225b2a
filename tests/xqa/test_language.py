import random

import numpy as np
import pytest
import torch
import transformers

from viqar_eval import InputError
from viqar_eval.xqa.language import LanguageModel
from viqar_eval.xqa.ranking import language_scores

PROMPT = "What room is this? A living room. It shows"


def one_call_each(folder, prompt, phrases):
    """The mean log-probability of each phrase, as transformers' own loss gives it."""
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    means = []
    for phrase in phrases:
        tokens = tokeniser(f"{tokeniser.bos_token}{prompt} {phrase}", return_tensors="pt")["input_ids"]
        labels = tokens.clone()
        labels[0, : 1 + len(tokeniser(prompt)["input_ids"])] = -100
        with torch.no_grad():
            means.append(-model(tokens, labels=labels).loss.item())
    return means


def many_phrases():
    """Repeats, shared starts, one phrase inside another, and enough for several trees."""
    generator = random.Random(0)
    words = ["a", "red", "sofa", "on", "the", "floor", "é"]
    return [" ".join(generator.choices(words, k=generator.randint(1, 6))) for _ in range(50)]


@pytest.fixture(scope="module")
def real():
    return LanguageModel("distilbert/distilgpt2")


@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize(
    ("model_type", "reads_trees"),
    [("gpt2", True), ("llama", True), ("gpt_neo", True), ("gpt_neox", True), ("bloom", False), ("mamba", False)],
)
def test_any_causal_model_gives_what_one_call_for_each_phrase_gives(random_language_model, model_type, reads_trees):
    folder = random_language_model(model_type)
    model, phrases = LanguageModel(str(folder)), many_phrases()[: 50 if reads_trees else 4]
    assert model.reads_trees == reads_trees
    expected = one_call_each(folder, PROMPT, phrases)
    assert model.mean_log_probabilities(PROMPT, phrases) == pytest.approx(expected, abs=1e-4)


def test_so_does_a_real_model(real):
    phrases = ["a sofa", "a sofa along the wall", "a lamp", "torchiere"]
    expected = one_call_each(real.source.folder, PROMPT, phrases)
    assert real.mean_log_probabilities(PROMPT, phrases) == pytest.approx(expected, abs=1e-4)


def test_the_prompt_and_shared_starts_are_read_once(tiny_language_model):
    model, read = LanguageModel(str(tiny_language_model)), []
    model.model.get_input_embeddings().register_forward_hook(lambda _, inputs, __: read.append(inputs[0].numel()))
    model.mean_log_probabilities(PROMPT, ["sofa", "soft", "sofa"])
    assert sum(read) == 1 + len(PROMPT) + len(" sof")


def test_the_relative_score_follows_the_question(real):
    phrases = ["a tennis racket", "a kitchen sink", "there is a picture on the left side of the photo"]
    assert np.argmax(language_scores(real, "What is this game?", "Tennis", phrases)) == 0
    assert np.argmax(language_scores(real, "What room is this?", "A kitchen", phrases)) == 1


def test_a_long_phrase_does_not_lose_for_its_length(real):
    phrases = ["a tennis player hitting a ball on a tennis court", "a fridge"]
    for kind in ("plain", "relative"):
        long, short = language_scores(real, "What is this game?", "Tennis", phrases, kind)
        assert long > short


def test_a_masked_model_is_refused(random_language_model):
    with pytest.raises(InputError, match="not a causal"):
        LanguageModel(str(random_language_model("bert")))


def test_text_beyond_the_models_reach_is_refused(tiny_language_model):
    with pytest.raises(InputError, match="at most 1,024"):
        LanguageModel(str(tiny_language_model)).mean_log_probabilities(PROMPT, ["x" * 1024])


def test_a_control_token_is_ordinary_text(real):
    _, (tokens,) = real.encode(PROMPT, ["<|endoftext|>"])
    assert real.tokeniser.eos_token_id not in tokens
