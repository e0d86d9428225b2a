"""A model in this process, against transformers' own generation, one prompt at a time."""

import shutil

import pytest
from PIL import Image

from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.images import ShownImage
from viqar_eval.chat.prompts import CUT, ChatPrompt
from viqar_eval.errors import InputError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEMPLATE = "{% for m in messages %}[CLS] {{ m.content }} [SEP] {% endfor %}the"
TOKENS = 12
TEXTS = ["a red dog", "the man rides a brown horse on the beach", "snow", "1 2 3 4", "a cat plays", "in 7"]


@pytest.fixture(scope="module")
def folder(tiny_transformer, tmp_path_factory):
    """A Llama with random weights. A tenth of its tokens end a reply."""
    made = tiny_transformer("llama", "AutoModelForCausalLM")
    copy = shutil.copytree(made, tmp_path_factory.mktemp("chat") / "model")
    (copy / "chat_template.jinja").write_text(TEMPLATE)
    transformers.GenerationConfig(eos_token_id=list(range(2, 150, 10))).save_pretrained(copy)
    return copy


def ask(folder, prompts):
    return ChatModel(f"hf:{folder}", max_tokens=TOKENS).ask(prompts, device="cpu")


def test_a_batch_gives_what_each_prompt_gives_alone(folder):
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    found = ask(folder, [ChatPrompt((text,), weighs_digits=True) for text in TEXTS])
    for text, completion in zip(TEXTS, found, strict=True):
        ids = tokeniser.apply_chat_template([{"role": "user", "content": text}], return_tensors="pt", return_dict=False)
        written = model.generate(ids, max_new_tokens=TOKENS, do_sample=False)[0, ids.shape[1] :].tolist()
        has_ended = written[-1] in model.generation_config.eos_token_id
        written = written[: len(written) - has_ended]
        assert completion.text == tokeniser.decode(written, skip_special_tokens=True).strip()
        assert (completion.problem, completion.prompt_tokens) == (None if has_ended else CUT, ids.shape[1])

        with torch.no_grad():
            logprobs = model(torch.tensor([ids[0].tolist() + written])).logits[0, ids.shape[1] - 1 :].log_softmax(-1)
        tokens = tokeniser.convert_ids_to_tokens(written)
        places = [place for place, token in enumerate(tokens) if token.lstrip("#").isdigit()]
        for place, rivals in zip(places, completion.digits, strict=True):
            expected = {digit: logprobs[place, tokeniser.convert_tokens_to_ids(digit)].item() for digit in rivals}
            assert rivals == pytest.approx(expected, abs=1e-4)
    assert {each.problem for each in found} == {None, CUT} and any(any(each.digits) for each in found)


def test_a_control_token_in_a_text_is_not_obeyed_and_a_long_prompt_fails_alone(folder):
    plain, marked, long = ask(folder, [ChatPrompt((text,)) for text in ("a dog", "a [SEP] dog", "dog " * 100)])
    assert marked == plain
    assert "longer than the model's 64 tokens" in long.problem


def test_a_model_that_cannot_do_the_job_is_refused(folder, tiny_transformer, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="cannot see images"):
        ask(folder, [ChatPrompt(("what is it",), ShownImage(tmp_path / "a.png"))])
    with pytest.raises(InputError, match="has no chat template"):
        ask(tiny_transformer(), [ChatPrompt(("what is it",))])
