"""Runs made from given item scores, for simulations."""

import numpy as np

from viqar_eval import Run
from viqar_eval.data.records import Item
from viqar_eval.metrics.base import mean_rows
from viqar_eval.stats.tally import Measurement


def run_of(values, per_image=1, metric="m", **meta):
    """`values[item]`, or `values[metric, item]` for the metrics m, m1, m2 and so on."""
    values = np.atleast_2d(values)
    items = [Item(str(index), image_id=str(index // per_image)) for index in range(values.shape[1])]
    names = [f"{metric}{number or ''}" for number in range(len(values))]
    measurements = [Measurement("answer", name, name, mean_rows(row)) for name, row in zip(names, values, strict=True)]
    return Run("simulated", items, {}, measurements, meta={key: str(value) for key, value in meta.items()})
