"""`serve_explainer`: the XQA paper's live demo, for the person at this computer."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack
from unittest.mock import patch

from viqar_eval.errors import InputError, MissingError, require_extra
from viqar_eval.xqa.attention import DEFAULT_ATTENTION, NO_ATTENTION
from viqar_eval.xqa.explainer import Explainer, ExplainOptions, load_attention, load_detector, load_language_model
from viqar_eval.xqa.page import explanations_page
from viqar_eval.xqa.query import GraphSource, Query, open_graphs

HOST = "127.0.0.1"
MAX_UPLOAD = "50mb"

_TITLE = "Ask about a photograph"


@contextmanager
def serve_explainer(
    *, port: int | None = None, scene_graph: GraphSource | None = None, **options: Unpack[ExplainOptions]
) -> Iterator[str]:
    """Serve a page on which to drop a photograph and ask about it, until the `with` block ends. It gives the address.

    Only this computer can reach it. The uploaded photographs are the only files that it serves, and they are deleted
    at the end.

    Args:
        port: By default, the first that is free from 7860 up.
        scene_graph: As for `explain`; a photograph's file name picks its graph. By default a detector builds one.
        options: See `ExplainOptions`.
    """
    require_extra("serve", "gradio")
    if port is not None and not 0 < port < 2**16:
        raise InputError(f"a port is a number from 1 to 65535, not {port}")
    asker = _Asker(Explainer.of(options), scene_graph)
    # Gradio's own variables could open a tunnel or other folders, and its usual folder holds other programs' uploads.
    with TemporaryDirectory(prefix="viqar-eval-") as uploads, _environment_for_gradio(uploads):
        from starlette.middleware import Middleware
        from starlette.middleware.trustedhost import TrustedHostMiddleware

        page = _build_page(asker)
        try:
            _, address, _ = page.launch(
                server_name=HOST,
                server_port=port,
                share=False,
                inline=False,
                quiet=True,
                prevent_thread_lock=True,
                footer_links=[],
                run_history=False,
                enable_monitoring=False,
                max_file_size=MAX_UPLOAD,
                # Another site could otherwise reach the server by pointing a name of its own at this address.
                app_kwargs={"middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])]},
            )
        except OSError as error:
            raise InputError(f"cannot listen on port {port or '7860 or above'}; give another with --port") from error
        try:
            yield address
        finally:
            page.close(verbose=False)


class _Asker:
    """Loads the models at once, so that the first question does not wait for them."""

    def __init__(self, explainer: Explainer, scene_graph: GraphSource | None) -> None:
        self._explainer, self._graphs = explainer, open_graphs(scene_graph)
        self.has_attention = explainer.attention != NO_ATTENTION
        if self._graphs is None and explainer.method == "regions":
            raise InputError("--method regions needs --scene-graph")
        load_language_model(explainer.language_model, explainer.device)
        if self.has_attention:
            load_attention(explainer.attention or DEFAULT_ATTENTION, explainer.device)
        if self._graphs is None:
            load_detector(explainer.detector, explainer.device)

    def ask(self, photograph: str | None, question: str, answer: str) -> str:
        """A page that explains one answer twice: with attention, and by the language model alone."""
        if not photograph:
            raise InputError("drop in a photograph first")
        query = Query.of(Path(photograph), question, answer.strip() or None, self._graphs)
        inputs = self._explainer.read(query)
        found = []
        if self.has_attention:
            found.append(self._explainer.explain(replace(query, id="With attention"), inputs))
            query = replace(query, answer=found[0].answer)
        baseline = replace(self._explainer, attention=NO_ATTENTION)
        found.append(baseline.explain(replace(query, id="Without attention"), inputs))
        return explanations_page(found, found[0].notes, [])


def _environment_for_gradio(uploads: str) -> Any:
    others = {name: value for name, value in os.environ.items() if not name.startswith("GRADIO_")}
    return patch.dict(os.environ, others, clear=True, GRADIO_TEMP_DIR=uploads, GRADIO_ANALYTICS_ENABLED="False")


def _build_page(asker: _Asker) -> Any:
    import gradio

    def respond(photograph: str | None, question: str | None, answer: str | None) -> str:
        try:
            page = asker.ask(photograph, question or "", answer or "")
        except (InputError, MissingError) as error:
            return f'<p role="alert">Cannot explain this: {escape(str(error))}.</p>'
        return f'<iframe title="Explanation" style="width: 100%; border: 0" srcdoc="{escape(page)}"></iframe>'

    with gradio.Blocks(title=_TITLE, analytics_enabled=False) as page:
        gradio.Markdown(f"# {_TITLE}\nThe photograph stays on this computer.")
        with gradio.Row():
            photograph = gradio.Image(
                label="Photograph",
                type="filepath",
                image_mode=None,
                sources=["upload", "clipboard"],
                buttons=[],
                height=280,
            )
            with gradio.Column():
                question = gradio.Textbox(label="Question", placeholder="What room is this?", max_lines=1)
                hint = "Leave it empty, and the model answers" if asker.has_attention else "The answer to explain"
                answer = gradio.Textbox(label="Answer", placeholder=hint, max_lines=1)
                button = gradio.Button("Explain", variant="primary")
        result = gradio.HTML(padding=False, min_height=80)
        # One question at a time: the models keep the last photograph's work.
        triggers = [button.click, question.submit, answer.submit]
        gradio.on(triggers, respond, [photograph, question, answer], result, concurrency_limit=1)
    return page
