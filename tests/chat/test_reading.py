import pytest
from mock_chat_server import completion, item_of, text_of

from viqar_eval import score
from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.reading import read_with_model
from viqar_eval.data.records import Choices, Item
from viqar_eval.errors import MissingError

OPEN = Item("1", ("secret",), question="How many?")
CHOICE = Item("2", ("secret",), question="Which?", choices={"answer": Choices(("a cat", "a dog"), 0)})
LETTERS = Item("3", ("C",), question="Which?")


@pytest.mark.parametrize(
    ("item", "reading", "expected"),
    [
        (CHOICE, "B", ("a dog", 1)),
        (CHOICE, "<think>A?</think> **(B)**.", ("a dog", 1)),
        (LETTERS, "D", ("D", 3)),
        (OPEN, "2.5", ("2.5", None)),
        (OPEN, '"The second".', ("The second", None)),
        *((CHOICE, text, None) for text in ("NONE", "C", "A or B", "A dog", "", completion("B", "length"))),
        *((OPEN, text, None) for text in ("NONE", "three", "2", "5", "7", "sec", "", ",")),
    ],
)
def test_a_reading_counts_only_if_it_is_an_option_or_words_of_the_reply(server, item, reading, expected):
    server.reply = lambda _: reading
    reply = "<think>three</think>I go with the second, so 2.5 and not -7, or none"
    (found,) = read_with_model(ChatModel("mock", url=server.url), [reply], [item])
    assert (found and (found.answer, found.option)) == expected
    assert "secret" not in text_of(server.bodies[0])


def test_a_reply_that_says_nothing_is_not_sent_and_a_failed_request_is_no_reading(server):
    model, replies = ChatModel("mock", url=server.url, retries=0), ["", "<think>It is B", "the dog"]
    server.reply = lambda _: (500, {})
    with pytest.raises(MissingError, match="1 reply did not reach the reader"):
        read_with_model(model, replies, [CHOICE] * 3)
    server.reply = lambda _: "B"
    assert [each and each.option for each in read_with_model(model, replies, [CHOICE] * 3)] == [None, None, 1]
    assert item_of(server.bodies[-1]) == {"question": "Which?", "options": ["A. a cat", "B. a dog"], "reply": "the dog"}


def test_score_asks_only_about_the_unread_replies(server):
    server.reply = lambda _: "B"
    references = [{"id": n, "choices": ["a cat", "a dog"], "answer": "B"} for n in range(2)]
    run = score({0: "(A)", 1: "the one that barks"}, references, replies=f"judge:model=mock:url={server.url}")
    assert (run.details["option"], run.unread, len(server.bodies)) == (["A", "B"], {}, 1)
    assert run.reading.rules["texts"] == "replies (auto, then mock)"
