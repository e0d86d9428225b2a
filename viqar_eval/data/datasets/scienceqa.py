"""ScienceQA's `problems.json`, where `answer` is the index of the right option."""

from dataclasses import replace

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Record, Table


class ScienceQa(Dataset):
    name = "scienceqa"
    title = "ScienceQA"
    summary = "Options; the solution is the rationale. Pick a split with --where split=test"
    marks = frozenset({"choices", "answer", "lecture", "solution"})
    keys = {"answer": "", "right_choice": "answer", "rationale": "solution"}
    context = "hint"
    image_folders = ("images",)
    accuracies = ("choice-accuracy",)
    has_gaps = True

    def reshape(self, table: Table) -> Table:
        return replace(table, records=list(map(_with_image_path, table.records)))


def _with_image_path(record: Record) -> Record:
    """Nearly every image is called image.png, in a folder of its own."""
    if record.get("image") and isinstance(record["image"], str) and {"split", "id"} <= record.keys():
        return record | {"image": f"{record['split']}/{record['id']}/{record['image']}"}
    return record
