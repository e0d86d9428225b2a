"""A-OKVQA: ten direct answers, four options and three rationales for each question."""

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table


class Aokvqa(Dataset):
    name = "a-okvqa"
    title = "A-OKVQA"
    summary = "Direct answers, options and rationales"
    marks = frozenset({"choices", "difficult_direct_answer"})
    keys = {"answer": "direct_answers", "rationale": "rationales", "choices": "choices"}
    image_folders = ("images", "val2017", "train2017", "test2017")
    accuracies = ("aokvqa-accuracy", "choice-accuracy")

    def recognises(self, table: Table) -> bool:
        """The test file has no answers."""
        return super().recognises(table) or {"choices", "direct_answers"}.issubset(table.keys)
