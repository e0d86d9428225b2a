"""Metrics by name: `cider`, `bertscore:model=distilbert/distilbert-base-uncased:idf=true`, or a set."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any, get_type_hints

import msgspec

from viqar_eval.errors import InputError, did_you_mean
from viqar_eval.metrics.base import Metric, Settings
from viqar_eval.metrics.plugins import FunctionMetric, ItemFunction, installed_plugins, load_function

MetricLike = str | Metric | ItemFunction
MetricsLike = MetricLike | Iterable[MetricLike] | Mapping[str, Metric | ItemFunction]

# Imported on first use, so that one metric does not pay for another's libraries.
_CLASSES = {
    "bleu-1": "bleu:Bleu1",
    "bleu-2": "bleu:Bleu2",
    "bleu-3": "bleu:Bleu3",
    "bleu-4": "bleu:Bleu4",
    "meteor": "meteor:Meteor",
    "rouge-l": "rouge:RougeL",
    "cider": "cider:Cider",
    "embedding-average": "word_vectors:EmbeddingAverage",
    "vector-extrema": "word_vectors:VectorExtrema",
    "greedy-matching": "word_vectors:GreedyMatching",
    "use": "universal:Use",
    "infersent": "infersent:InferSent",
    "skipthought": "skipthought:SkipThought",
    "bertscore": "bertscore:BertScore",
    "bertscore-p": "bertscore:BertScorePrecision",
    "bertscore-r": "bertscore:BertScoreRecall",
    "use-distilled": "sbert:UseDistilled",
    "sbert": "sbert:Sbert",
    "support": "support:Support",
    "judge": "judge:Judge",
    "spice": "spice:Spice",
    "e-vil-auto": "e_vil:EVilAuto",
    "clipscore": "clipscore:ClipScore",
    "refclipscore": "clipscore:RefClipScore",
    "exact-match": "accuracy:ExactMatch",
    "contains": "accuracy:Contains",
    "vqa-accuracy": "accuracy:VqaAccuracy",
    "aokvqa-accuracy": "accuracy:AokvqaAccuracy",
    "choice-accuracy": "choice:ChoiceAccuracy",
}

_LEXICAL = ["bleu-1", "bleu-2", "bleu-3", "bleu-4", "meteor", "rouge-l", "cider"]
_WORD_VECTORS = ["embedding-average", "vector-extrema", "greedy-matching"]

SETS = {
    "lexical": _LEXICAL,
    "paper": ["use", "infersent", *_WORD_VECTORS, "meteor", "skipthought", "rouge-l", "cider", "bertscore"],
    "hub": [
        *_LEXICAL,
        *(f"{name}:vectors=hf:google-bert/bert-base-uncased" for name in _WORD_VECTORS),
        *("bertscore", "use-distilled", "sbert", "support"),
    ],
}

_OPTION_START = re.compile(r":(?=[A-Za-z][\w-]*=)")


def metric_names() -> list[str]:
    """The metrics that come with viqar-eval."""
    return list(_CLASSES)


def find_metric(name: str) -> Any:
    """The class, or the plug-in function, behind a name without options."""
    if name.lower() in _CLASSES:
        module, _, attribute = _CLASSES[name.lower()].partition(":")
        found = getattr(import_module(f"viqar_eval.metrics.{module}"), attribute)
    elif "::" in name:
        found = load_function(name)
    elif name in (plugins := installed_plugins()):
        found = plugins[name]()
    else:
        hint = did_you_mean(name.lower(), [*_CLASSES, *SETS, *plugins])
        raise InputError(f"there is no metric {name!r}{hint}; `viqar-eval metrics` lists them")
    return found


def parse_metric(spelling: str, settings: Settings | None = None) -> Metric:
    """
    >>> parse_metric("cider:idf=C:/data/train.jsonl").options
    {'idf': 'C:/data/train.jsonl'}
    """
    name, *assignments = _OPTION_START.split(spelling)
    kind = find_metric(name)
    if not isinstance(kind, type):
        if assignments:
            raise InputError(f"{name} is a plug-in function, and takes no options")
        return FunctionMetric(kind, settings=settings or Settings())
    if not issubclass(kind, Metric):
        raise InputError(f"{name} is a class but not a Metric; name a function, or an instance that can be called")
    types = {key: hint for key, hint in get_type_hints(kind).items() if key in kind.option_names()}
    options: dict[str, Any] = {}
    for key, _, value in (assignment.partition("=") for assignment in assignments):
        if key not in types:
            raise InputError(f"{name} has no option {key!r}; it has: {', '.join(types) or 'none'}")
        if key in options or not value:
            raise InputError(f"{spelling}: give {key} one value")
        try:
            options[key] = msgspec.convert(value, types[key], strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{spelling}: {key} cannot be {value!r} ({error})") from error
    return kind(**options, settings=settings or Settings())


def spell_out(metrics: MetricsLike) -> dict[str, Metric | None]:
    """The names as typed, with sets and comma-separated lists spelt out; and the metrics passed as objects."""
    named: dict[str, Metric | None] = {}
    for name, metric in _entries(metrics):
        if named.setdefault(name, metric) != metric:
            raise InputError(f"two metrics are called {name}; give each a name of its own, as in {{'mine': function}}")
    if not named:
        raise InputError("no metric was named; `viqar-eval metrics` lists them")
    return named


def resolve_metrics(metrics: MetricsLike, settings: Settings) -> dict[str, Metric]:
    return {
        name: parse_metric(name, settings) if metric is None else replace(metric, settings=settings)
        for name, metric in spell_out(metrics).items()
    }


def _entries(metrics: MetricsLike) -> Iterator[tuple[str, Metric | None]]:
    if isinstance(metrics, str):
        for spelling in filter(None, map(str.strip, metrics.split(","))):
            yield from ((name, None) for name in SETS.get(spelling.lower(), [spelling]))
    elif isinstance(metrics, Mapping):
        yield from ((name, _as_metric(each)) for name, each in metrics.items())
    elif isinstance(metrics, Iterable):
        yield from (entry for each in metrics for entry in _entries(each))
    else:
        yield _as_metric(metrics).label, _as_metric(metrics)


def _as_metric(given: Metric | ItemFunction) -> Metric:
    if not isinstance(given, Metric) and not callable(given):
        raise InputError(f"a metric is a name or a function, not {given!r}")
    return given if isinstance(given, Metric) else FunctionMetric(given)
