"""Visual7W's telling questions, which are listed under their images."""

from dataclasses import replace

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Record, Table


class Visual7w(Dataset):
    name = "visual7w"
    title = "Visual7W"
    summary = "Its options have no order, so a reply must name one by its text"
    marks = frozenset({"qa_pairs"})
    keys = {"id": "qa_id", "image": "filename"}
    image_folders = ("images",)
    orders_options = False

    def reshape(self, table: Table) -> Table:
        questions = table.nested("qa_pairs", unit="question")
        return replace(questions, records=list(map(_with_options, questions.records)))


def _with_options(record: Record) -> Record:
    """The file keeps the right answer apart from the three wrong ones. Sorted, their order gives nothing away."""
    if isinstance(wrong := record.get("multiple_choices"), list) and "answer" in record:
        return record | {"choices": sorted([record["answer"], *wrong], key=str)}
    return record
