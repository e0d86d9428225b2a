"""The options that `score`, `compare` and `vcr_classify` share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypedDict, cast, get_args, get_origin, get_type_hints

from viqar_eval.data.join import Missing, Reader
from viqar_eval.data.records import Field
from viqar_eval.data.vcr import Rendering, TagStyle
from viqar_eval.errors import InputError, did_you_mean
from viqar_eval.metrics.base import Precision, Protocol, Settings
from viqar_eval.stats.resampling import Resampling


class Options(TypedDict, total=False):
    """Each is the command-line option of the same name."""

    protocol: Protocol
    """`coco` (the default) or `nlg-eval`, the ViQAR paper's."""
    by: str | Iterable[str]
    """Keys of the references to slice on."""
    missing: Missing
    """What to do about ids without a prediction."""
    field: Field
    """Score this field alone; a lone unnamed text is taken to be it."""
    split_because: bool
    pred_keys: Mapping[str, str]
    ref_keys: Mapping[str, str]
    """Which key holds the `id`, `answer` or `rationale`, where its name does not tell."""
    where: Mapping[str, str]
    """Keep only the predictions with these values."""
    tags: TagStyle
    """How VCR's object tags are written."""
    resamples: int
    seed: int
    device: str
    precision: Precision
    scheduler: str | None
    """The address of a Dask scheduler."""


@dataclass(frozen=True)
class Plan:
    """Options, checked and handed to the parts that they concern."""

    reader: Reader
    settings: Settings
    resampling: Resampling
    by: tuple[str, ...]
    scheduler: str | None

    @classmethod
    def of(cls, options: Options) -> "Plan":
        options = _checked(options)
        protocol = options.get("protocol", "coco")
        reader = Reader(
            options.get("missing", "error"),
            options.get("field"),
            options.get("split_because", True),
            options.get("pred_keys", {}),
            options.get("ref_keys", {}),
            options.get("where", {}),
            Rendering(options.get("tags", "class"), natural=protocol == "coco"),
        )
        hardware = options.get("device", "auto"), options.get("precision", "fp32")
        settings = Settings(protocol, *hardware, reader.rendering, tuple(reader.ref_keys.items()))
        resampling = Resampling(options.get("resamples", Resampling.resamples), options.get("seed", Resampling.seed))
        by = options.get("by") or ()
        return cls(reader, settings, resampling, (by,) if isinstance(by, str) else tuple(by), options.get("scheduler"))


def _checked(options: Options) -> Options:
    """Without those that are None, which stands for the default."""
    hints = get_type_hints(Options)
    for name, value in options.items():
        if name not in hints:
            raise TypeError(f"there is no option {name!r}{did_you_mean(name, hints)}")
        if get_origin(hints[name]) is Literal and value not in (None, *get_args(hints[name])):
            raise InputError(f"{name} must be {' or '.join(get_args(hints[name]))}, not {value!r}")
    return cast(Options, {name: value for name, value in options.items() if value is not None})
