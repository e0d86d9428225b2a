"""The client against a mock server."""

import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import nullcontext

import pytest
from mock_chat_server import MockChatServer, completion, text_of

from viqar_eval import progress
from viqar_eval.chat.client import ChatModel
from viqar_eval.chat.prompts import CUT, ChatPrompt
from viqar_eval.chat.server import ServerOptions, key_variable
from viqar_eval.errors import InputError, MissingError
from viqar_eval.store import store_contents

KEY = "sk-test-0123456789abcdef"
SOON = {"Retry-After": "0.01"}


def echo(body):
    return text_of(body).upper()


def ask(server, texts, model="mock", **options):
    prompts = [ChatPrompt((text,), weighs_digits=True) for text in texts]
    return ChatModel(model, **{"url": server.url} | options).ask(prompts)


def asked(server):
    return [text_of(body) for body in server.bodies]


@pytest.mark.usefixtures("as_a_service")
def test_each_prompt_is_asked_once_and_a_rerun_asks_a_service_nothing(server):
    server.reply = echo
    for _ in range(2):
        assert [each.text for each in ask(server, "abcabd")] == list("ABCABD")
    assert sorted(asked(server)) == list("abcd")


@pytest.mark.parametrize(
    ("url", "key_env", "is_own"),
    [
        ("http://localhost:8000/v1", None, True),
        ("http://node7:8000/v1", "MY_KEY", True),
        ("https://example.org/v1", None, True),
        ("https://example.org/v1", "MY_KEY", False),
        ("https://api.openai.com/v1", None, False),
    ],
)
def test_which_servers_may_swap_weights(url, key_env, is_own):
    assert ServerOptions(url=url, key_env=key_env).may_swap_weights == is_own


def test_new_weights_under_the_same_name_are_asked_anew(server):
    few, many = ["a", "b"], list(map(str, range(100)))
    server.reply = lambda _: "old"
    ask(server, few)
    server.reply = lambda _: "new"
    ask(server, many)
    server.bodies.clear()
    assert {each.text for each in ask(server, few + many)} == {"new"}
    assert len(server.bodies) == (2 + 8) + 2


def test_a_late_turn_in_some_replies_is_rounding_and_keeps_them(server):
    texts, opening = list(map(str, range(30))), "The rationale names what is in the picture. " * 3
    server.reply = lambda _: opening + "Good."
    first = ask(server, texts)
    server.reply = lambda _: opening + ("Fine." if len(server.bodies) % 4 == 0 else "Good.")
    assert ask(server, texts, concurrency=1) == first
    assert len(server.bodies) == 30 + 8


def test_stored_replies_are_not_trusted_while_the_server_is_down():
    with MockChatServer(echo) as stopped:
        ask(stopped, "a")
    with pytest.raises(MissingError, match="cannot reach"):
        ask(stopped, "a", retries=0)


def test_another_model_or_server_is_never_answered_from_the_store(server):
    server.reply = lambda body: body["model"]
    assert [ask(server, "a", model)[0].text for model in ("llama3:8b", "other")] == ["llama3:8b", "other"]
    with MockChatServer(lambda _: "elsewhere") as second:
        assert ask(second, "a", "other")[0].text == "elsewhere"


def test_the_number_of_requests_is_announced_before_the_first(server):
    server.reply, said = echo, []
    ask(server, "a")

    def display(description, total):
        said.append((description, len(server.bodies)))
        return nullcontext(lambda _: None)

    with progress.shown_on(display):
        ask(server, "abcc")
    assert said[:2] == [
        ("Checking that mock still gives its stored replies: 1 request", 1),
        (f"Asking mock at {server.url}: 2 requests (1 more in the store)", 2),
    ]


def test_passing_failures_are_retried_and_retry_after_is_honoured(server):
    tries, times = Counter(), []

    def reply(body):
        text = text_of(body)
        tries[text] += 1
        if text == "a":
            times.append(time.monotonic())
        if tries[text] > 1:
            return echo(body)
        time.sleep(2 * (text == "c"))
        return {"a": (429, {}, {"Retry-After": "1"}), "b": (500, {}, SOON), "c": "too late"}[text]

    server.reply = reply
    assert [each.text for each in ask(server, "abc", timeout=1)] == list("ABC")
    assert times[1] - times[0] >= 1


@pytest.mark.usefixtures("as_a_service")
def test_lasting_failures_are_problems_and_a_rerun_asks_only_for_them(server):
    failures = {
        "b": ((500, {"error": "it broke"}, SOON), "500"),
        "c": (completion("half a", "length"), CUT),
        "d": (completion(None, refusal="I cannot."), "refused"),
        "e": (completion("", "content_filter"), "refused"),
        "f": ((400, {"error": {"message": "The prompt is too long."}}), "too long"),
        "g": ({"choices": []}, "not one chat completion"),
    }
    server.reply = lambda body: failures[text_of(body)][0] if text_of(body) in failures else echo(body)
    first, *rest = ask(server, "abcdefg", retries=1)
    assert first.problem is None
    assert all(words in each.problem for each, (_, words) in zip(rest, failures.values(), strict=True))
    server.reply, server.bodies = echo, []
    assert [each.text for each in ask(server, "abcdefg", max_tokens=9999)] == list("ABCDEFG")
    assert sorted(asked(server)) == list("bcdefg")


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.usefixtures("as_a_service")
def test_a_kill_loses_no_reply_that_had_arrived(server, stop):
    released = threading.Event()
    server.reply = lambda body: echo(body) if text_of(body) < "f" or released.wait(120) else ""
    script = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
from viqar_eval.chat.client import ChatModel, ChatPrompt
ChatModel("mock", url="{server.url}", concurrency=2).ask([ChatPrompt((t,), weighs_digits=True) for t in "abcdefgh"])
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as child:
        while sum(each.entries for each in store_contents().kinds) < 5 and child.poll() is None:
            time.sleep(0.05)
        child.send_signal(stop)
        child.wait(60)  # The open requests do not hold it up.
    released.set()
    assert [each.text for each in ask(server, "abcdefgh")] == list("ABCDEFGH")
    assert [asked(server).count(text) for text in "abcde"] == [1] * 5


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {"error": {"message": f"Incorrect API key provided: {KEY}"}}), "check the key in OPENAI_API_KEY"),
        ((403, {"error": "Forbidden"}), "check the key"),
        ((404, {"error": {"message": "The model does not exist."}}), "check the model's name"),
        ((400, {"error": {"message": "mock is not a valid model ID"}}), "check the model's name"),
    ],
)
def test_a_wrong_key_or_model_stops_at_the_first_request(server, monkeypatch, response, message):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.reply = lambda _: response
    with pytest.raises(InputError, match=message) as raised:
        ask(server, "abcdef")
    assert len(server.bodies) == 1
    assert KEY not in "".join(traceback.format_exception(raised.value))


def test_a_key_that_the_server_quotes_reaches_no_completion_and_no_store(server, monkeypatch, store_folder):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.reply = lambda body: f"You sent {KEY}" if text_of(body) == "a" else (400, {"error": "x" * 240 + KEY})
    completions = ask(server, "ab")
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert KEY[:10] not in repr(completions)
    assert not any(KEY.encode() in path.read_bytes() for path in store_folder.iterdir())


def test_nothing_else_from_the_environment_is_sent_or_followed(server, monkeypatch):
    with MockChatServer() as elsewhere:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, elsewhere.url.removesuffix("/v1"))
        for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(name, "secret")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: secret\nAuthorization: secret")
        server.reply = lambda _: (307, {}, {"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(InputError, match="redirects are not followed"):
            ask(server, "a")
        with pytest.raises(InputError, match="one place where it runs"):
            ChatModel("gpt-4o")
    assert not elsewhere.bodies
    assert "secret" not in str(server.headers) and "authorization" not in server.headers[0]


@pytest.mark.parametrize(
    ("url", "gets_it"),
    [
        ("https://api.openai.com/v1", True),
        ("http://localhost:8000/v1", True),
        ("http://[::1]:8000/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://127.0.0.1.example.org/v1", False),
        ("https://example.org/api.openai.com", False),
    ],
)
def test_which_servers_would_get_openais_key(url, gets_it):
    assert key_variable(ServerOptions(url=url)) == ("OPENAI_API_KEY" if gets_it else None)


def test_key_env_names_another_key_and_a_key_given_by_mistake_is_not_quoted(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY + "\n")
    server.reply = echo
    ask(server, "a", key_env="MY_KEY")
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    host = server.url.removeprefix("http://")
    for options in ({"key_env": KEY}, {"url": f"http://me:{KEY}@{host}"}, {"url": f"{server.url}?key={KEY}"}):
        with pytest.raises(InputError) as raised:
            ask(server, "b", **options)
        assert KEY not in str(raised.value)


def test_parameters_that_a_model_refuses_are_left_out(server):
    def reply(body):
        refused = next((name for name in ("temperature", "logprobs") if name in body), None)
        return (400, {"error": {"message": f"mock does not support '{refused}'"}}) if refused else echo(body)

    server.reply = reply
    assert [each.text for each in ask(server, "abc")] == list("ABC")
    assert len(server.bodies) == 5
    assert set(server.bodies[-1]) == {"model", "messages", "max_completion_tokens"}


def test_an_error_that_quotes_one_request_leaves_the_others_greedy(server):
    server.reply = lambda body: (400, {"error": "too long", "input": body}) if text_of(body) == "b" else echo(body)
    assert [each.text for each in ask(server, "abc", concurrency=1)] == ["A", "", "C"]
    assert server.bodies[-1] == server.bodies[0] | {"messages": [{"role": "user", "content": "c"}]}
    assert server.bodies[-1]["temperature"] == 0


def test_as_many_requests_are_open_as_asked_for(server):
    together = threading.Barrier(8, timeout=30)
    server.reply = lambda body: "first" if text_of(body) == "0" else str(together.wait())
    places = [each.text for each in ask(server, map(str, range(17)), concurrency=8, retries=0)]
    assert sorted(places[1:]) == sorted(2 * list("01234567"))


def test_the_rate_limit_spaces_requests(server):
    server.reply, start = echo, time.monotonic()
    ask(server, "abcdef", rate=300)
    assert time.monotonic() - start >= 1


def test_a_hopeless_run_stops_early(server):
    texts = list(map(str, range(500)))
    server.reply = lambda _: completion("", "length")
    with pytest.raises(InputError, match="none of the first 50"):
        ask(server, texts, concurrency=1)
    server.reply = lambda body: "fine" if text_of(body) == "0" else (503, {})
    with pytest.raises(MissingError, match="20 requests in a row failed"):
        ask(server, texts, concurrency=1, retries=0)
    assert len(server.bodies) < 200


def test_a_bare_500_stops_the_run_unless_it_is_one_items_own(server):
    server.reply = lambda _: (500, {})
    with pytest.raises(MissingError, match="check the model's name"):
        ask(server, "abcdef", retries=0)
    assert len(server.bodies) == 2
    server.reply = lambda body: (500, {}) if text_of(body) in "acd" else echo(body)
    assert [each.text for each in ask(server, "abcdef", retries=0)] == ["", "B", "", "", "E", "F"]


def test_a_server_that_is_not_running_is_named():
    with MockChatServer() as stopped:
        pass
    with pytest.raises(MissingError, match=f"cannot reach {stopped.url}"):
        ask(stopped, "ab", retries=0)


@pytest.mark.parametrize(
    "options", [{"concurrency": 0}, {"rate": 0}, {"timeout": float("nan")}, {"max_tokens": 0}, {"url": "localhost:80"}]
)
def test_bad_options_are_refused(server, options):
    with pytest.raises(InputError, match=next(iter(options))):
        ask(server, "a", **options)
