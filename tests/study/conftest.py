import pytest
from PIL import Image

from tests.study.studies import QUALITY
from viqar_eval import make_study


@pytest.fixture
def turing(tmp_path, examples):
    def make(name="study", **options):
        options = {"refs": examples / "refs.jsonl", "raters": 6, "items": 10, "truth": 0.2} | options
        systems = examples / "preds.jsonl", examples / "baseline.jsonl"
        return make_study(*systems, output=tmp_path / name, names=list(QUALITY)[:2], **options)

    return make


@pytest.fixture
def xqa(tmp_path):
    """Two systems on two questions. A piece of evidence spells the relevance that it is to be given."""
    Image.new("RGB", (1440, 720), "grey").save(tmp_path / "room.png")

    def explained(*rankings, answer="A room"):
        return [
            {
                "id": number,
                "question": f"Where is {number}?",
                "answer": answer,
                "image": str(tmp_path / "room.png"),
                "evidence": [
                    {"text": text, "box": [360, 180, 720, 180], "score": 0.123456} for text in ranking.split()
                ],
            }
            for number, ranking in enumerate(rankings)
        ]

    def make(ours=("5 -1 2", "-3 1"), theirs=("-1 4", "-3 1"), answer="a room.", **options):
        systems = explained(*ours), explained(*theirs, answer=answer)
        return make_study(*systems, design="xqa", output=tmp_path / "xqa", names=["secret-a", "secret-b"], **options)

    return make
