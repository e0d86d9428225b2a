"""The one way to load from transformers: quietly, from disk, without remote code and without random weights."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers.utils import logging as transformers_logging

from viqar_eval.assets.hub import HubModel, quiet_hub, silenced
from viqar_eval.encoders.device import move
from viqar_eval.encoders.loading import reading_model
from viqar_eval.errors import MissingError, first_few

_FROM_DISK = {"local_files_only": True, "trust_remote_code": False}
_USUAL_LIMIT = 512
_UNSTATED = 10**9
"""Where a tokeniser's files give no limit, transformers reports one far above this."""
_POSITIONS_START_AT_TWO = {"roberta", "xlm-roberta", "camembert", "mpnet", "longformer", "data2vec-text", "ibert"}


@contextmanager
def quietly() -> Iterator[None]:
    """Silence transformers' logs, warnings and progress bars."""
    had_bars = transformers_logging.is_progress_bar_enabled()
    with warnings.catch_warnings(action="ignore"), quiet_hub(), silenced("transformers"):
        transformers_logging.disable_progress_bar()
        try:
            yield
        finally:
            if had_bars:
                transformers_logging.enable_progress_bar()


@contextmanager
def loading(source: HubModel) -> Iterator[None]:
    """Be quiet, and turn a failure to read the model into a `MissingError`."""
    with reading_model(source), quietly():
        yield


def load_config(source: HubModel, **options: Any) -> Any:
    with loading(source):
        return transformers.AutoConfig.from_pretrained(source.folder, **_FROM_DISK, **options)


def load_tokeniser(source: HubModel, **options: Any) -> Any:
    with loading(source):
        tokeniser = transformers.AutoTokenizer.from_pretrained(source.folder, **_FROM_DISK, **options)
        # Given no vocabulary, transformers makes a tokeniser to which every word is unknown.
        if len(tokeniser) <= len(tokeniser.all_special_tokens) + 1:
            raise ValueError("it has no tokeniser files")
    return tokeniser


def length_limit(tokeniser: Any, config: Any) -> int:
    """The most tokens that both a tokeniser's own files and the model's positions allow."""
    positions = getattr(config, "max_position_embeddings", None) or 0
    positions -= 2 * (config.model_type in _POSITIONS_START_AT_TWO)
    stated = [limit for limit in (tokeniser.model_max_length, positions) if 0 < limit < _UNSTATED]
    return int(min(stated, default=_USUAL_LIMIT))


def load_processor(source: HubModel, kind: Any = None, **options: Any) -> Any:
    """`kind` is a class of transformers, by default `AutoProcessor`."""
    with loading(source):
        return (kind or transformers.AutoProcessor).from_pretrained(source.folder, **_FROM_DISK, **options)


def load_model(
    source: HubModel,
    kind: Any = None,
    device: torch.device | None = None,
    unused: Sequence[str] = ("pooler.",),
    dtype: torch.dtype | str = torch.float32,
    **options: Any,
) -> Any:
    """A model, ready for inference.

    Args:
        source: Its files.
        kind: A class of transformers, by default `AutoModel`.
        device: Where to put it, by default the CPU.
        unused: The starts of the names of weights that the caller never runs, and that may therefore be absent.
        dtype: Or `auto`, for that of its files. It goes as `torch_dtype`, the name that transformers 4 knows too.
        options: For `from_pretrained`.
    """
    with loading(source):
        model, report = (kind or transformers.AutoModel).from_pretrained(
            source.folder, torch_dtype=dtype, **options, **_FROM_DISK, output_loading_info=True
        )
        missing = (name.removeprefix(f"{model.base_model_prefix}.") for name in report["missing_keys"])
        if absent := sorted(name for name in missing if not name.startswith(tuple(unused))):
            raise ValueError(f"it lacks weights that a {type(model).__name__} needs: {first_few(absent, 3)}")
        # transformers 5 dropped these from BERT's family, and runs such a model as if its positions were absolute.
        positions = str(getattr(model.config, "position_embedding_type", ""))
        if positions.startswith("relative_key") and not any("distance_embedding" in key for key in model.state_dict()):
            raise MissingError(
                f"{source.name} has relative position embeddings, which transformers {transformers.__version__} "
                "would ignore: pick another model"
            )
    return move(model, device).eval().requires_grad_(False)
