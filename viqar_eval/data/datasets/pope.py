"""POPE: is this object in the image? Its `text` is the question."""

from dataclasses import replace

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table


class Pope(Dataset):
    name = "pope"
    title = "POPE"
    summary = "Questions of yes or no, with the answer under label"
    marks = frozenset({"question_id", "text", "label"})
    keys = {"question": "text", "answer": "label", "text": "", "choices": "choices"}
    image_folders = ("val2014",)
    accuracies = ("choice-accuracy", "exact-match")

    def recognises(self, table: Table) -> bool:
        return super().recognises(table) and all(str(each).lower() in ("yes", "no") for each in table.column("label"))

    def reshape(self, table: Table) -> Table:
        """As options, so that "There is no bench" names one, as it does for the official script."""
        return replace(table, records=[record | {"choices": ["yes", "no"]} for record in table.records])
