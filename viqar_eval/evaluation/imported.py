"""Item scores from another tool, such as SPICE or a judge model, as measurements of our own."""

import math
from typing import Any

from viqar_eval.data import keys
from viqar_eval.data.join import System
from viqar_eval.data.tables import BARE_TEXT, Source, Table, read_table
from viqar_eval.data.values import BadValueError, convert, read_ids
from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.metrics.base import mean_rows
from viqar_eval.stats.tally import Measurement


def import_scores(name: str, source: Source, system: System) -> list[Measurement]:
    """Scores under `answer.NAME` and `rationale.NAME`; or, for the last field alone, under `NAME` or `score`."""
    by_field = {field: keys.fold(f"{field}.{name}") for field in system.predictions}
    table = read_table(source, f"the {name} scores", [name, "score", *by_field.values()])
    folded = {keys.fold(key): key for key in table.keys}
    columns = {field: folded[key] for field, key in by_field.items() if key in folded}
    lone = next((folded[key] for key in (keys.fold(name), "score", "scores", BARE_TEXT) if key in folded), None)
    if not columns and lone:
        columns = {list(system.predictions)[-1]: lone}
    if not columns:
        raise InputError(f"{table.name} has no key {name!r} or 'score'; it has {first_few(table.keys, 12)}")

    ids, order = _pair(table, system)
    measurements = []
    for field, key in columns.items():
        values = convert(table, ids, key, _as_number, table.column(key))
        measurements.append(Measurement(field, name, f"imported|name={name}", mean_rows(values)[order]))
    return measurements


def _pair(table: Table, system: System) -> tuple[list[str], list[int]]:
    """The table's ids, and the record of each item."""
    id_key = keys.find(table.keys, "id", table.name)
    if id_key is None:
        raise InputError(f"{table.name}: item scores need an id, to be joined to the predictions")
    ids = read_ids(table, id_key)
    records = {item_id: index for index, item_id in enumerate(ids)}
    if absent := [item.id for item in system.items if item.id not in records]:
        raise InputError(f"{table.name} lacks the scores of {counted(len(absent), 'id')}: {first_few(absent)}")
    return ids, [records[item.id] for item in system.items]


def _as_number(value: Any) -> float:
    try:
        if isinstance(value, dict):  # As SPICE writes it.
            value = value["All"]["f"]
        if math.isfinite(number := float(value)):
            return number
    except (KeyError, TypeError, ValueError):
        pass
    raise BadValueError(f"is {value!r}, not a number such as 0.25")
