"""What the metrics that run a transformer share."""

import numpy as np
from numpy.typing import NDArray

from viqar_eval.assets.hub import HubModel, fetch_model
from viqar_eval.assets.sources import HUB_PREFIX
from viqar_eval.errors import require_extra
from viqar_eval.metrics.base import Settings


def model_files(name: str, *modules: str) -> HubModel:
    """A model's files, fetched only once it is known that the libraries to run it are there."""
    require_extra("neural", "torch", "transformers", *modules)
    return fetch_model(name.removeprefix(HUB_PREFIX))


def unknown_to(words: list[str], source: HubModel) -> NDArray[np.bool_]:
    """Which words the model cannot read. A table of static vectors has no transformer's tokeniser to ask."""
    from viqar_eval.encoders.transformer import unknown_words

    if not (source.folder / "config.json").is_file():
        return np.zeros(len(words), np.bool_)
    return np.asarray(unknown_words(source, words), np.bool_)


def lacks_precision(settings: Settings) -> bool:
    """Whether fp32 is used in place of bf16. It goes in the rows, as a cluster's worker may differ from its client."""
    from viqar_eval.encoders.device import has_bf16, pick_device

    return settings.precision == "bf16" and not has_bf16(pick_device(settings.device))


def precision_notes(items: float) -> list[str]:
    return ["the device has no bf16 arithmetic, so fp32 was used, which is faster there"] if items else []
