"""MMMU and MMMU-Pro. Few items have an explanation, so only the answer is scored."""

from viqar_eval.data.datasets.general import Dataset


class Mmmu(Dataset):
    name = "mmmu"
    title = "MMMU"
    summary = "MMMU and MMMU-Pro; the answer is a letter"
    marks = frozenset({"options", "answer", "explanation", "topic_difficulty"})
    keys = {"answer": "answer", "rationale": "", "choices": "options"}
