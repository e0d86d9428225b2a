"""VQA-X, in the files that NLX-GPT distributes: an object by question id."""

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table
from viqar_eval.data.values import is_list


class VqaX(Dataset):
    name = "vqa-x"
    title = "VQA-X"
    summary = "Ten human answers and several explanations"
    marks = frozenset({"answers", "explanation", "image_name"})
    keys = {"answer": "answers", "rationale": "explanation"}
    image_folders = ("images", "val2014")
    accuracies = ("vqa-accuracy",)

    def recognises(self, table: Table) -> bool:
        """NLX-GPT's files of e-SNLI-VE and ACT-X have the same keys, but one answer."""
        answers = table.records[0].get("answers", "")
        return super().recognises(table) and is_list(answers) and len(answers) == 10
