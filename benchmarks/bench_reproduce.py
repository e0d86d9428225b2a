"""The whole demo, which draws its own synthetic data and takes minutes. Its models are downloaded beforehand."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Result, command

import viqar_eval
from viqar_eval.assets.hub import fetch_model
from viqar_eval.model.config import Extraction
from viqar_eval.reproduce.evidence import LANGUAGE_MODEL
from viqar_eval.reproduce.presets import PRESETS


def run(data: Path | None) -> Iterator[Result]:
    for name in (Extraction().backbone, Extraction().text_encoder, LANGUAGE_MODEL):
        fetch_model(name)
    texts = [{"id": n, "answer": "a red car", "rationale": "it has wheels"} for n in range(2)]
    viqar_eval.score(texts, texts, PRESETS["demo"].metrics)
    with TemporaryDirectory() as folder:
        for job in ("`reproduce --preset demo`, from an empty folder", "`reproduce --preset demo` again"):
            yield command(job, "reproduce", "--preset=demo", "-o", folder)
