"""`explain --serve`, with a language model of random weights and stand-ins for the other two."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from viqar_eval import InputError
from viqar_eval.xqa.attention import Look
from viqar_eval.xqa.detector import Detector
from viqar_eval.xqa.graph_formats import parse_graph
from viqar_eval.xqa.serving import serve_explainer

pytest.importorskip("gradio")


class LooksRight:
    name = "a stand-in"

    def look(self, asked):
        return Look(asked.answer or "A hall", [[0, 1]])


@pytest.fixture
def serve(tiny_language_model):
    return lambda **options: serve_explainer(attention=LooksRight(), language_model=tiny_language_model, **options)


def get(url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=30, **options)


def ask(page, question):
    """The headings of the page in the frame, once it shows this question."""
    page.fill("input[placeholder^=What]", question + "\n")
    shown = "document.querySelector('iframe')?.contentDocument?.querySelectorAll('.label, .question, h2, .glow') ?? []"
    texts = f"[...{shown}].map((node) => node.textContent || node.className)"
    return page.until(lambda: question in (found := page.js(texts)) and found, seconds=60)


def test_a_photograph_is_explained_with_and_without_attention(serve, room, room_graph, open_page, hostile, monkeypatch):
    detected = []
    detector = Detector.__new__(Detector)  # Without its model.
    detector._last = None
    detector._detect = lambda picture: detected.append(picture.size) or parse_graph(room_graph, "room").objects
    for module in ("serving", "explainer"):
        monkeypatch.setattr(f"viqar_eval.xqa.{module}.load_detector", lambda *_: detector)
    with serve() as address:
        page = open_page(address)
        page.until(lambda: page.all("button", "Explain"), seconds=60)
        page.click("button", "Explain")
        page.find("[role=alert]", "drop in a photograph first")
        page.upload("input[type=file]", room)
        uploaded = page.find("img[src*='room.png']").get_attribute("src")
        assert Path(uploaded.partition("file=")[2]).is_file()
        for question in ("Where?", hostile):
            expected = ["glow", "With attention", question, "A hall", "Without attention", question, "A hall"]
            assert ask(page, question) == expected
        assert detected == [(80, 40)]
        page.until(lambda: page.box("iframe")["height"] > 600)
        fetched = page.js("performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert {urlsplit(url).netloc for url in fetched} - {""} == {urlsplit(address).netloc}
        page.driver.get(room.as_uri())
    assert not Path(uploaded.partition("file=")[2]).exists()


def test_gradios_own_settings_open_nothing(serve, room, room_graph, monkeypatch):
    monkeypatch.chdir(room.parent)
    monkeypatch.setenv("GRADIO_ALLOWED_PATHS", str(room.parent))
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(room.parent))
    with serve(scene_graph=room_graph) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        assert get(f"{address}config").json()["analytics_enabled"] is False
        assert [get(f"{address}gradio_api/file={path}").status_code for path in (room, room.name)] == [403, 403]
        assert get(address, headers={"Host": "elsewhere.test"}).status_code == 400
    assert os.environ["GRADIO_TEMP_DIR"] == str(room.parent)


def test_a_port_that_is_taken_is_refused(serve, room_graph):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="another with --port"):
        serve(scene_graph=room_graph, port=taken.getsockname()[1]).__enter__()


def test_the_command_serves_until_it_is_stopped(command, tiny_language_model, write, tmp_path):
    assert "from its page" in command("explain", "--serve", "a.jpg", "Why?", exit_code=2).stderr
    assert "needs --serve" in command("explain", "a.jpg", "Why?", "--port", "8000", exit_code=2).stderr

    arguments = ["explain", "--serve", "--attention", "none", "--language-model", tiny_language_model]
    arguments += ["--scene-graph", write("graph.json", '{"format": 1}')]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-m", "viqar_eval", *arguments], stdout=subprocess.PIPE, env=environment
    ) as server:
        try:
            assert get(server.stdout.readline().decode().split()[1]).ok
            assert list(tmp_path.glob("viqar-eval-*"))
        finally:
            server.send_signal(signal.SIGTERM)
    assert (server.returncode, list(tmp_path.glob("viqar-eval-*"))) == (0, [])
