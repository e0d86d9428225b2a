"""The options that `score`, `compare` and `vcr_classify` share."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, TypedDict, cast, get_args, get_origin, get_type_hints

from viqar_eval.data.join import Missing, Reader
from viqar_eval.data.records import FIELDS, Field
from viqar_eval.data.references import References
from viqar_eval.data.replies.reader import ReplyFunction, ReplyReader
from viqar_eval.data.values import as_text
from viqar_eval.data.vcr import Rendering, TagStyle
from viqar_eval.errors import InputError, did_you_mean
from viqar_eval.files import StrPath
from viqar_eval.metrics.base import Precision, Protocol, Settings
from viqar_eval.metrics.plugins import FunctionMetric, load_function
from viqar_eval.metrics.registry import parse_metric
from viqar_eval.stats.resampling import Resampling
from viqar_eval.text.answers import exact_form


class ScoringOptions(TypedDict, total=False):
    """How texts are scored. Each is the command-line option of the same name."""

    protocol: Protocol
    """`coco` (the default) or `nlg-eval`, the ViQAR paper's."""
    by: str | Iterable[str]
    """Keys of the references to slice on."""
    images: StrPath
    """The folder of the items' images, for metrics that look at them."""
    resamples: int
    """How many random resamples the intervals and tests draw."""
    seed: int
    """The seed of those resamples."""
    device: str
    """Where neural models run, such as `cpu`, `cuda:1` or `mps`."""
    precision: Precision
    """The precision of transformers: `fp32` (the default) or `bf16`."""
    scheduler: str | None
    """The address of a Dask scheduler."""


class Options(ScoringOptions, total=False):
    """`ScoringOptions`, and how the files are read."""

    dataset: str
    """The name of the references' dataset, if it is not to be recognised."""
    missing: Missing
    """Whether ids without a prediction are an `error`, scored as `empty`, or left out (`skip`)."""
    field: Field
    """Score this field alone; a lone unnamed text is taken to be it."""
    replies: str | re.Pattern[str] | ReplyFunction
    """How to read a whole reply: `auto`, `off`, a pattern with the groups `answer` and `rationale`, or a function.

    `judge:model=NAME:url=URL` lets that model read the replies that the rules leave unread.
    """
    split_because: bool
    """Split every reply at its first `because`, or none."""
    labels: Mapping[str, str]
    """The references' name for each of the model's own labels, such as `{"maybe": "neutral"}`."""
    pred_keys: Mapping[str, str]
    """The predictions' key for `id`, `answer`, `rationale` or `text`, where its name does not tell."""
    ref_keys: Mapping[str, str]
    """The same for the references."""
    where: Mapping[str, object]
    """Keep only the records with these values, in either file."""
    tags: TagStyle
    """How VCR's object tags are written."""


@dataclass(frozen=True)
class Plan:
    """Options, checked and handed to the parts that they concern."""

    reader: Reader
    settings: Settings
    resampling: Resampling
    by: tuple[str, ...]
    scheduler: str | None

    @classmethod
    def of(cls, given: ScoringOptions) -> "Plan":
        options = _checked(given)
        protocol = options.get("protocol", "coco")
        rendering = Rendering(options.get("tags", "class"), natural=protocol == "coco")
        ref_keys = options.get("ref_keys", {})
        hardware = options.get("device", "auto"), options.get("precision", "fp32")
        images = os.fspath(options["images"]) if "images" in options else None
        if images is not None and not Path(images).is_dir():
            raise InputError(f"{images}: there is no such folder of images")
        settings = Settings(protocol, *hardware, rendering, tuple(ref_keys.items()), images)
        resampling = Resampling(options.get("resamples", Resampling.resamples), options.get("seed", Resampling.seed))
        replies = _reply_reader(options.get("replies", "auto"), options.get("split_because"), settings)
        labels = {exact_form(as_text(ours)): as_text(theirs) for ours, theirs in options.get("labels", {}).items()}
        reader = Reader(
            options.get("missing"),
            options.get("field"),
            replace(replies, labels=labels),
            options.get("pred_keys", {}),
            ref_keys,
            options.get("where", {}),
            rendering,
            options.get("dataset"),
        )
        by = options.get("by") or ()
        return cls(reader, settings, resampling, (by,) if isinstance(by, str) else tuple(by), options.get("scheduler"))

    def on(self, references: References) -> "Plan":
        """With what the references decide: the language, and where the images are unless the user said."""
        images = self.settings.images or references.known_image_folder
        return replace(self, settings=replace(self.settings, images=images, language=references.language))


def _reply_reader(
    method: str | re.Pattern[str] | ReplyFunction, split_because: bool | None, settings: Settings
) -> ReplyReader:
    if isinstance(method, str) and method.startswith("judge:"):
        return _with_a_model(method, split_because, settings)
    if method in ("auto", "off"):
        return ReplyReader(cast(Literal["auto", "off"], method), split_because, str(method))
    if isinstance(method, str) and re.fullmatch(r"[^()]+::\w+", method):
        method = load_function(method)
    if callable(method):
        return ReplyReader(method, None, "{function} {source}".format_map(FunctionMetric(method).fingerprint()))
    try:
        pattern = re.compile(method, re.DOTALL) if isinstance(method, str) else method
    except re.error as error:
        raise InputError(f"--replies: {method!r} is not a regular expression ({error})") from error
    if not pattern.groups or not pattern.groupindex.keys() <= set(FIELDS):
        raise InputError(
            "--replies takes auto, off, FILE.py::FUNCTION, or a pattern with (?P<answer>...) and (?P<rationale>...)"
        )
    return ReplyReader(pattern, None, pattern.pattern)


def _with_a_model(spelling: str, split_because: bool | None, settings: Settings) -> ReplyReader:
    """The language model of a `judge` reads what the rules leave unread."""
    from viqar_eval.chat.client import ChatModel
    from viqar_eval.chat.reading import read_with_model

    model = cast(ChatModel, parse_metric(spelling, settings))
    second_reader = partial(read_with_model, model, device=settings.device)
    return ReplyReader("auto", split_because, f"auto, then {model.identity()}", second_reader=second_reader)


def _checked(options: ScoringOptions) -> Options:
    """Without those that are None, which stands for the default."""
    hints = get_type_hints(Options)
    for name, value in options.items():
        if name not in hints:
            raise TypeError(f"there is no option {name!r}{did_you_mean(name, hints)}")
        if get_origin(hints[name]) is Literal and value not in (None, *get_args(hints[name])):
            raise InputError(f"{name} must be {' or '.join(get_args(hints[name]))}, not {value!r}")
    return cast(Options, {name: value for name, value in options.items() if value is not None})
