"""What transformers and sentence-transformers make of a model's settings is kept, so that later runs import neither."""

from collections.abc import Callable
from importlib.metadata import version
from typing import TypeVar

import msgspec
import numpy as np

from viqar_eval.assets.cache import Arrays, cached_arrays
from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.loading import reading_model

Plan = TypeVar("Plan", bound=msgspec.Struct)


def kept_plan(source: HubModel, kind: type[Plan], make: Callable[[], Plan | None], *libraries: str) -> Plan | None:
    """The result of `make`, which is called again only when the model's settings or one of the `libraries` change."""

    def build() -> Arrays:
        return {"plan": np.frombuffer(msgspec.json.encode(make()), np.uint8)}

    with reading_model(source):
        name = "-".join([kind.__name__, source.settings_digest(), *map(version, libraries)])
        stored = cached_arrays(f"plans-1/{name}", build, f"Reading the settings of {source.name} (first use only)")
    plan: Plan | None = msgspec.json.decode(stored["plan"].data, type=kind | None)
    return plan
