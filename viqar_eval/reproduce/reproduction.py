"""The finished tables, in every format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from viqar_eval.evaluation.results import JSON_FORMAT, Tabular
from viqar_eval.evaluation.run import Run
from viqar_eval.files import write_text
from viqar_eval.report.grid import Grid
from viqar_eval.report.table import tables_page

OUTPUTS = ("tables.md", "tables.tex", "tables.html", "tables.json")
MODELS = "models"
"""The folder of the trained models, beside the tables."""


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Tabular):
    folder: Path
    grids: list[Grid]
    records: list[dict[str, Any]]
    runs: list[Run]
    notes: list[str]

    def to_records(self) -> list[dict[str, Any]]:
        keys = dict.fromkeys(key for record in self.records for key in record)
        return [keys | record for record in self.records]

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"format": JSON_FORMAT, "cells": self.to_records(), "notes": self.notes}

    def save(self) -> None:
        contents = (
            "\n\n".join(grid.to_markdown() for grid in self.grids),
            "\n\n".join(grid.to_latex() for grid in self.grids),
            tables_page("ViQAR tables", self.grids),
            msgspec.json.format(msgspec.json.encode(self.to_dict())).decode(),
        )
        for name, content in zip(OUTPUTS, contents, strict=True):
            write_text(self.folder / name, content + "\n")
