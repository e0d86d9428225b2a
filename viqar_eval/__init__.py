"""Evaluation of models that answer a question about an image and say why.

>>> import viqar_eval
>>> run = viqar_eval.score(["a dog runs on the beach"], ["a dog runs on the sand"], metrics="rouge-l")
>>> round(run["rationale"]["rouge-l"].value, 3)
0.833
"""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

from viqar_eval.errors import InputError as InputError
from viqar_eval.errors import MissingError as MissingError
from viqar_eval.version import __version__ as __version__

if TYPE_CHECKING:
    from viqar_eval.data.records import Item as Item
    from viqar_eval.data.replies import read_reply as read_reply
    from viqar_eval.evaluation.assets import fetch_assets as fetch_assets
    from viqar_eval.evaluation.assets import list_assets as list_assets
    from viqar_eval.evaluation.assets import verify_assets as verify_assets
    from viqar_eval.evaluation.catalogue import list_datasets as list_datasets
    from viqar_eval.evaluation.catalogue import list_metrics as list_metrics
    from viqar_eval.evaluation.classification import leaderboard as leaderboard
    from viqar_eval.evaluation.classification import vcr_classify as vcr_classify
    from viqar_eval.evaluation.comparison import compare as compare
    from viqar_eval.evaluation.gate import accept as accept
    from viqar_eval.evaluation.gate import check as check
    from viqar_eval.evaluation.reasons import why as why
    from viqar_eval.evaluation.rewards import Reward as Reward
    from viqar_eval.evaluation.run import Run as Run
    from viqar_eval.evaluation.run import load_run as load_run
    from viqar_eval.evaluation.scorer import Scorer as Scorer
    from viqar_eval.evaluation.scoring import score as score
    from viqar_eval.generation import generate as generate
    from viqar_eval.metrics.base import Metric as Metric
    from viqar_eval.metrics.base import Rows as Rows
    from viqar_eval.metrics.base import mean_rows as mean_rows
    from viqar_eval.metrics.batch import Batch as Batch
    from viqar_eval.model.features.extraction import extract_features as extract_features
    from viqar_eval.model.inference import ask as ask
    from viqar_eval.model.training.setup import train as train
    from viqar_eval.report.html.page import write_report as write_report
    from viqar_eval.report.table import table as table
    from viqar_eval.reproduce.demo import make_demo as make_demo
    from viqar_eval.reproduce.pipeline import reproduce_tables as reproduce_tables
    from viqar_eval.store import clear_store as clear_store
    from viqar_eval.store import store_contents as store_contents
    from viqar_eval.store import store_off as store_off
    from viqar_eval.study.analysis import analyse_study as analyse_study
    from viqar_eval.study.correlation import correlate as correlate
    from viqar_eval.study.making import make_study as make_study
    from viqar_eval.xqa.batch import explain_batch as explain_batch
    from viqar_eval.xqa.explainer import explain as explain
    from viqar_eval.xqa.serving import serve_explainer as serve_explainer

# Imported on first use, so that `viqar-eval --help` loads no numerical library.
_HOMES = {
    "Batch": "metrics.batch",
    "Item": "data.records",
    "Metric": "metrics.base",
    "Reward": "evaluation.rewards",
    "Rows": "metrics.base",
    "Run": "evaluation.run",
    "Scorer": "evaluation.scorer",
    "accept": "evaluation.gate",
    "analyse_study": "study.analysis",
    "ask": "model.inference",
    "check": "evaluation.gate",
    "clear_store": "store",
    "compare": "evaluation.comparison",
    "correlate": "study.correlation",
    "explain": "xqa.explainer",
    "explain_batch": "xqa.batch",
    "extract_features": "model.features.extraction",
    "fetch_assets": "evaluation.assets",
    "generate": "generation",
    "leaderboard": "evaluation.classification",
    "list_assets": "evaluation.assets",
    "list_datasets": "evaluation.catalogue",
    "list_metrics": "evaluation.catalogue",
    "load_run": "evaluation.run",
    "make_demo": "reproduce.demo",
    "make_study": "study.making",
    "mean_rows": "metrics.base",
    "read_reply": "data.replies",
    "reproduce_tables": "reproduce.pipeline",
    "score": "evaluation.scoring",
    "serve_explainer": "xqa.serving",
    "store_contents": "store",
    "store_off": "store",
    "table": "report.table",
    "train": "model.training.setup",
    "vcr_classify": "evaluation.classification",
    "verify_assets": "evaluation.assets",
    "why": "evaluation.reasons",
    "write_report": "report.html.page",
}

__all__ = ["InputError", "MissingError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    except MissingError as error:  # `help()` and `import *` touch every name, so only a call may fail.
        return partial(_fail, str(error))


def _fail(message: str, /, *_arguments: object, **_options: object) -> NoReturn:
    raise MissingError(message)


def __dir__() -> list[str]:
    return __all__
