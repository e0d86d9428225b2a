"""Visual Genome's `question_answers.json`, whose questions are listed under their images."""

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table


class VisualGenome(Dataset):
    name = "visual-genome"
    title = "Visual Genome"
    summary = "question_answers.json"
    marks = frozenset({"qas"})
    keys = {"id": "qa_id"}
    image_folders = ("images", "VG_100K")
    accuracies = ("exact-match",)

    def reshape(self, table: Table) -> Table:
        return table.nested("qas", unit="question")
