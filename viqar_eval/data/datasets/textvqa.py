"""TextVQA, whose answers are often too long to be told from sentences, and TextCaps, which captions its images."""

from viqar_eval.data.datasets.general import Dataset
from viqar_eval.data.tables import Table
from viqar_eval.data.values import as_text, convert


class TextVqa(Dataset):
    name = "textvqa"
    title = "TextVQA"
    summary = "TextVQA_0.5.1_val.json, with ten human answers"
    marks = frozenset({"question_id", "answers", "image_classes"})
    keys = {"id": "question_id", "answer": "answers", "image": ""}
    image_folders = ("train_images",)
    accuracies = ("vqa-accuracy",)


class TextCaps(Dataset):
    name = "textcaps"
    title = "TextCaps"
    summary = "TextCaps_0.1_val.json, with five captions for each image"
    marks = frozenset({"image_id", "reference_strs"})
    keys = {"id": "image_id", "rationale": "reference_strs", "question": "", "image": ""}
    image_folders = ("train_images",)

    def reshape(self, table: Table) -> Table:
        """The file has a record for each caption, and each repeats all the captions of its image."""
        images = convert(table, None, "image_id", as_text, table.column("image_id"))
        return table.only(list({image: index for index, image in enumerate(images)}.values()))
