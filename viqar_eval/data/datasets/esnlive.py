"""e-SNLI-VE, in e-ViL's CSV files."""

from viqar_eval.data.datasets.general import Dataset


class Esnlive(Dataset):
    name = "e-snli-ve"
    title = "e-SNLI-VE"
    summary = "The hypothesis is the question, and the label the answer"
    marks = frozenset({"pairID", "hypothesis", "gold_label"})
    keys = {
        "id": "pairID",
        "question": "hypothesis",
        "answer": "gold_label",
        "rationale": "explanation",
        "image": "Flickr30kID",
    }
    image_folders = ("flickr30k_images", "flickr30k-images")
    accuracies = ("exact-match",)
