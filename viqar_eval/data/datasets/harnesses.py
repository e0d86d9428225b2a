"""The files of two evaluation harnesses, which hold their references beside the predictions."""

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.keys import names_an_item
from viqar_eval.data.tables import Table


class VlmEvalKit(Dataset):
    name = "vlmevalkit"
    title = "VLMEvalKit's sheet"
    summary = "Its TSV files and result sheets, with options in the columns A, B, C and so on"
    marks = frozenset({"index", "question", "answer"})
    keys = {"id": "index", "answer": "answer", "text": ""}
    context = "hint"
    has_letter_columns = True

    def recognises(self, table: Table) -> bool:
        has_own_columns = "prediction" in table.keys or {"A", "B"} <= set(table.keys)
        return has_own_columns and super().recognises(table) and not any(map(names_an_item, table.keys))


class LmmsEval(Dataset):
    name = "lmms-eval"
    title = "lmms-eval's log"
    summary = "Its log of samples, given as the references too; the target is the reference"
    marks = frozenset({"doc_id", "filtered_resps", "target"})
    keys = {"id": "doc_id", "text": "target"}
