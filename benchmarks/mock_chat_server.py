"""A stand-in for a chat server on the loopback address, for tests and benchmarks. No model is behind it."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish_reason="stop", logprobs=None, **message):
    """The body of a response."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    return {"choices": [choice | {"logprobs": logprobs and {"content": logprobs}}], "usage": usage}


def text_of(body):
    """The first turn of a request."""
    content = body["messages"][0]["content"]
    return content if isinstance(content, str) else content[-1]["text"]


def item_of(body):
    """The JSON inside a request's prompt."""
    return json.loads(re.search(r"^\{$.*^\}$", text_of(body), re.MULTILINE | re.DOTALL)[0])


def rate_by_overlap(body):
    """1, and 1 more for each word that the prediction shares with the references, up to 5."""
    item = item_of(body)
    prediction = item.get("model_answer") or item["model_rationale"]
    shared = len(set(prediction.split()) & set(" ".join(item["references"]).split()))
    return f"It shares {shared} words.\nRating: {min(5, 1 + shared)}"


class MockChatServer(ThreadingHTTPServer):
    """`reply(body)` gives a text, the body of a response, or a status with a body and any headers."""

    request_queue_size = 128

    def __init__(self, reply=rate_by_overlap):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.bodies, self.headers = reply, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The client timed out, or was killed.
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        reply = self.server.reply(body) if self.path == "/v1/chat/completions" else (404, {"detail": "Not Found"})
        if not isinstance(reply, tuple):
            reply = 200, completion(reply) if isinstance(reply, str) else reply
        status, content, *headers = reply
        payload = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(payload),
            **dict(*headers),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass
