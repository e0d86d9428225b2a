"""Any server with OpenAI's Chat Completions API. The `openai` library retries, and honours Retry-After."""

import multiprocessing
import os
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any

import msgspec

from viqar_eval.chat.prompts import (
    Arrivals,
    ChatPrompt,
    Completion,
    failure,
    read_response,
    refused_parameters,
    request_body,
)
from viqar_eval.errors import InputError, MissingError

MAX_CONCURRENCY = 1000

_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./~%-]*)?", re.ASCII)
_OPENAI = re.compile(r"https://(\w+\.)?api\.openai\.com(/.*)?")
_THIS_MACHINE = re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/.*)?")
_PLAIN_HEADERS = {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}
_OUTAGES_IN_A_ROW, _OUTAGES_AT_FIRST = 20, 2
"""Some servers meet a wrong name with a bare 500. One such failure could still be that item's own."""
_CONNECT_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    url: str | None = None
    """Of the server, such as http://localhost:8000/v1."""
    key_env: str | None = None
    """The environment variable that holds its key. OPENAI_API_KEY serves OpenAI and this machine only."""
    concurrency: int = 16
    """How many requests are open at once."""
    rate: float | None = None
    """The most requests in a minute."""
    timeout: float = 300
    """The seconds to wait for one reply."""
    retries: int = 5

    @property
    def may_swap_weights(self) -> bool:
        """Users serve one checkpoint after another under one name. A service that takes a key over HTTPS does not."""
        return self.url is not None and not (self.url.startswith("https:") and key_variable(self))

    def check_server(self) -> None:
        # Neither value is quoted, since it may hold a key by mistake.
        if self.url is not None and not _ADDRESS.fullmatch(self.url):
            raise InputError("url must be like http://localhost:8000/v1, with no password, key or query in it")
        if self.key_env is not None and not os.environ.get(self.key_env):
            raise InputError("key_env must be the name of an environment variable that is set, not the key itself")
        if not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise InputError(f"concurrency must be from 1 to {MAX_CONCURRENCY}, not {self.concurrency}")
        if not (0 < self.timeout <= 86_400 and self.retries >= 0 and (self.rate is None or self.rate > 0)):
            raise InputError("rate must be above 0, timeout above 0 and at most a day, and retries 0 or more")


def key_variable(options: ServerOptions) -> str | None:
    """The variable whose value the server gets. OpenAI's key goes to no other company unless the user says so."""
    is_trusted = _OPENAI.fullmatch(str(options.url)) or _THIS_MACHINE.fullmatch(str(options.url))
    return options.key_env or ("OPENAI_API_KEY" if is_trusted else None)


class Server:
    """One run of requests. If it `has_answered` for this model before, an error is not put down to a wrong name."""

    def __init__(self, options: ServerOptions, model: str, max_tokens: int, has_answered: bool) -> None:
        self._options, self._model, self._max_tokens = options, model, max_tokens
        self._url = str(options.url)
        self._variable = key_variable(options)
        self._key = os.environ.get(self._variable, "").strip() if self._variable else ""
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{self._variable} holds a space or another character that no key has")
        self._refused: frozenset[str] = frozenset()
        self._has_answered = has_answered
        self._outages = 0
        self._turn, self._next_start = threading.Lock(), 0.0

    def complete(self, prompts: Mapping[str, ChatPrompt]) -> Arrivals:
        """The first goes alone, so that a wrong key or name costs one request."""
        import openai

        client = openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",
            timeout=openai.Timeout(self._options.timeout, connect=_CONNECT_SECONDS),
            max_retries=self._options.retries,
            # A redirect would take the data to a place that the user did not name, and so would a proxy for loopback.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=not _THIS_MACHINE.fullmatch(self._url),
                event_hooks={"request": [self._before_sending]},
            ),
        )
        waiting = iter(prompts)
        # Unlike an executor's, this pool's threads do not hold up the exit after Ctrl-C.
        with client, ThreadPool(min(self._options.concurrency, len(prompts))) as pool:
            for key in waiting:
                yield [(key, self._ask(client, prompts[key]))]
                if self._has_answered or not self._outages:
                    break
            results = pool.imap_unordered(lambda key: (key, self._ask(client, prompts[key])), waiting)
            for result in results:
                arrived = [result]
                try:
                    with suppress(multiprocessing.TimeoutError, StopIteration):
                        while True:
                            arrived.append(results.next(timeout=0))
                finally:  # Also when an error among them ends the run.
                    yield arrived

    def _ask(self, client: Any, prompt: ChatPrompt, suspected: frozenset[str] = frozenset()) -> Completion:
        """An error may name a parameter only because it quotes the request. So one is given up once that has helped."""
        import openai

        refused = self._refused | suspected
        body = request_body(self._model, prompt, self._max_tokens, refused)
        try:
            response = client.post("/chat/completions", body=body, cast_to=bytes)
        except openai.APIStatusError as error:
            status, said = error.status_code, self._hidden(error.response.text)
        except openai.APITimeoutError:
            return self._outage(f"no reply came in {self._options.timeout:g} seconds")
        except openai.APIConnectionError as error:
            problem = self._hidden(f"cannot reach {self._url} ({error.__cause__})")
            if not self._has_answered and not self._outages:
                raise MissingError(f"{problem}: check the url, and that the server is running") from None
            return self._outage(problem)
        else:
            self._has_answered, self._outages = True, 0
            self._refused |= suspected
            completion = read_response(response)
            return msgspec.structs.replace(completion, text=self._hidden(completion.text))

        # Raised outside the handler, so that no traceback shows the library's error, which may quote the key.
        if status in (400, 403, 422) and (more := refused_parameters(said) & body.keys()):
            return self._ask(client, prompt, suspected | more)
        failed = failure(f"{self._url} answered {status}: {said}")
        if remedy := self._remedy(status, said):
            raise InputError(f"{failed.problem}; {remedy}")
        return self._outage(str(failed.problem)) if status in (408, 429) or status >= 500 else failed

    def _remedy(self, status: int, said: str) -> str | None:
        """Where every other request would fail in the same way."""
        if status < 400:
            return "redirects are not followed, so give the final url"
        if status == 401 or (status == 403 and not self._has_answered):
            unset = f"set {self._variable}" if self._variable else "name the variable that holds it with key_env"
            return f"check the key in {self._variable}" if self._key else f"no key was sent: {unset}"
        names_model = status != 429 and re.search(rf"(?<![\w-]){re.escape(self._model)}(?![\w-])", said)
        if status in (404, 405) or (names_model and not self._has_answered):
            return "check the model's name, and the url, which usually ends in /v1"
        return None

    def _outage(self, problem: str) -> Completion:
        """A request that failed on every try."""
        self._outages += 1
        if self._outages >= _OUTAGES_AT_FIRST and not self._has_answered:
            raise MissingError(f"the first requests failed; check the model's name and the server's log: {problem}")
        if self._outages >= _OUTAGES_IN_A_ROW:
            raise MissingError(f"{self._outages} requests in a row failed; run again to carry on. The last: {problem}")
        return failure(problem)

    def _before_sending(self, request: Any) -> None:
        """Called for every try."""
        if not _OPENAI.fullmatch(self._url):  # The library adds headers for OpenAI from the environment.
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            if self._key:
                request.headers["authorization"] = f"Bearer {self._key}"
        if self._options.rate:
            with self._turn:
                time.sleep(max(0, self._next_start - time.monotonic()))
                self._next_start = time.monotonic() + 60 / self._options.rate

    def _hidden(self, text: str) -> str:
        """Some servers quote the key. A very short one is a placeholder, and may be an ordinary word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
