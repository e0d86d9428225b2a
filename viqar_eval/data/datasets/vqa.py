"""VQA v2 and OK-VQA, which share a format: one file of annotations, and one of questions beside it."""

import re
from dataclasses import replace
from pathlib import Path

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table, read_table
from viqar_eval.data.values import read_ids

_ANNOTATIONS = re.compile(r"(v2_|)(mscoco_\w+)_annotations(\.json(?:\.gz)?)")


class Vqa(Dataset):
    name = "vqa"
    title = "VQA"
    summary = "The annotations of VQA v2 or OK-VQA; questions come from the file beside them"
    marks = frozenset({"question_id", "answers", "question_type", "answer_type"})
    keys = {"id": "question_id", "answer": "answers"}
    image_folders = ("images", "val2014", "train2014")
    accuracies = ("vqa-accuracy",)

    def reshape(self, table: Table) -> Table:
        match = _ANNOTATIONS.fullmatch(Path(table.name).name)
        path = match and Path(table.name).with_name(match.expand(r"\1OpenEnded_\2_questions\3"))
        if not (path and path.is_file()):
            return table
        asked = read_table(path, "questions")
        questions = dict(zip(read_ids(asked, "question_id"), asked.column("question"), strict=True))
        pairs = zip(table.records, read_ids(table, "question_id"), strict=True)
        return replace(table, records=[record | {"question": questions.get(each)} for record, each in pairs])
