"""Visual Commonsense Reasoning: four answers and four rationales to choose among, written as words and tags."""

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table


class Vcr(Dataset):
    name = "vcr"
    title = "VCR"
    summary = "VCR and GD-VCR; the right options are the references"
    marks = frozenset({"answer_choices"})
    keys = {
        "choices": "answer_choices",
        "right_choice": "answer_label",
        "rationale_choices": "rationale_choices",
        "right_rationale_choice": "rationale_label",
        "objects": "objects",
    }
    deferred = ("answer_choices", "rationale_choices")
    image_folders = ("vcr1images",)
    accuracies = ()
    rules = {"nlx-gpt": "bertscore:model=distilbert/distilbert-base-uncased:threshold=0.92", "e-vil": "options"}

    def recognises(self, table: Table) -> bool:
        """A file of its questions alone has no options."""
        return super().recognises(table) or {"img_fn", "objects"}.issubset(table.keys)
