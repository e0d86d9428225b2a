"""TextVQA: ten human answers, many of them too long to be told from sentences."""

from viqar_eval.data.datasets.general import Dataset


class TextVqa(Dataset):
    name = "textvqa"
    title = "TextVQA"
    summary = "TextVQA_0.5.1_val.json, with ten human answers"
    marks = frozenset({"question_id", "answers", "image_classes"})
    keys = {"id": "question_id", "answer": "answers", "image": ""}
    image_folders = ("train_images",)
    accuracies = ("vqa-accuracy",)
