"""Against `transformers serve` on the loopback address. These small models test the wiring, not the rubric."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image

import viqar_eval
from viqar_eval.assets.hub import fetch_model
from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.images import ShownImage
from viqar_eval.chat.prompts import CUT, ChatPrompt
from viqar_eval.errors import MissingError

pytestmark = pytest.mark.slow

TEXT, VISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture(scope="module")
def url():
    pytest.importorskip("uvicorn", reason="transformers[serving] is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([*command, "--dtype", "float32"], env=os.environ | {"HF_HUB_OFFLINE": "1"}) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def served(name):
    """The server is offline, so it is given the model's folder."""
    return str(fetch_model(name).folder)


def test_the_server_and_this_process_write_the_same_text(url):
    prompts = [
        ChatPrompt((text,), weighs_digits=True) for text in ("What is the capital of France?", "Tell a long story.")
    ]
    there = ChatModel(served(TEXT), url=url, max_tokens=16, concurrency=1).ask(prompts)
    here = ChatModel(f"hf:{TEXT}", max_tokens=16).ask(prompts)
    assert "Paris" in there[0].text and there[1].problem == CUT
    assert [(each.text.strip(), each.problem, each.prompt_tokens) for each in there] == [
        (each.text, each.problem, each.prompt_tokens) for each in here
    ]


def test_a_wrong_name_stops_the_run(url):
    with pytest.raises(MissingError, match="check the model's name"):
        ChatModel("nobody/no-such-model", url=url, retries=1).ask([ChatPrompt(("a",)), ChatPrompt(("b",))])


def test_the_judge_scores_an_item_or_says_what_was_wrong_with_the_reply(url):
    judge = f"judge:model={served(TEXT)}:url={url}:max_tokens=48:concurrency=1"
    references = [{"question": "Why is he wet?", "answer": "It rains.", "rationale": "There are puddles."}] * 2
    for row in viqar_eval.why(
        ["The street is wet.", "Cats purr."], references, metric=judge, field="rationale"
    ).accounts:
        assert row.score in [n / 40 for n in range(41)] or row.reason.startswith((CUT, "the reply holds no rating"))


def test_predictions_about_a_picture_are_generated_and_scored(url, tmp_path, write):
    Image.new("RGB", (256, 64), "red").save(tmp_path / "red.png")
    question = {"question": "What colour is this?", "answer": "red", "rationale": "it is all red", "image": "red.png"}
    references, output = write("refs.jsonl", [{"id": 1, **question}]), tmp_path / "preds.jsonl"
    viqar_eval.generate(references, served(VISION), output=output, url=url, max_tokens=32, timeout=900)
    assert viqar_eval.score(output, references, "contains", field="answer")["answer"]["contains"].value == 1


def test_a_batch_of_pictures_in_this_process(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (64, 64), colour).save(tmp_path / f"{colour}.png")
    texts = {"red": "What colour is this?", "blue": "Name the colour of this image in one word."}
    prompts = [ChatPrompt((text,), ShownImage(tmp_path / f"{colour}.png")) for colour, text in texts.items()]
    replies = ChatModel(f"hf:{VISION}", max_tokens=12).ask(prompts)
    assert all(colour in reply.text.lower() for colour, reply in zip(texts, replies, strict=True))
