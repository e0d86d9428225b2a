import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if content := self.do_HEAD():
            self.server.asked.append(self.path)
            self.wfile.write(content[: self.server.cut_at])

    def do_HEAD(self):
        path = self.path if self.path in self.server.files else self.path.partition("?")[0]
        refusals = self.server.refusals.get(path)
        content = self.server.files.get(path)
        status, headers = refusals.pop(0) if refusals else (404 if content is None else 200, {})
        content = content if status == 200 else b""
        kind = "text/html" if content.startswith(b"<html") else "application/octet-stream"
        self.send_response(status)
        usual = {"Content-Type": kind, "Content-Length": len(content)}
        for name, value in (usual | self.server.headers.get(path, {}) | headers).items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A server on the loopback interface: the only address that the test can reach. The hub's cache is empty."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.headers, server.refusals, server.asked, server.cut_at = {}, {}, {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        look_up = socket.getaddrinfo

        def only_the_server(host, port, *rest, **options):
            if (host, port) != server.server_address:
                pytest.fail(f"tried to reach {host}")
            return look_up(host, port, *rest, **options)

        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(socket, "getaddrinfo", only_the_server)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
