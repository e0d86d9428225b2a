"""Print the corpus score as a user of the peer would get it: `peer_neural.py PREDS REFS FOLDER [LAYER]`.

With a layer it is bert-score's F1, and without one the cosine from sentence-transformers.
"""

import json
import sys
from pathlib import Path


def bertscore(predictions: list[str], references: list[list[str]], folder: str, layer: str) -> float:
    import bert_score

    _, _, f1 = bert_score.score(predictions, references, folder, int(layer), device="cpu", use_fast_tokenizer=True)
    return f1.mean().item()


def cosine(predictions: list[str], references: list[list[str]], folder: str) -> float:
    from sentence_transformers import SentenceTransformer

    texts = list({*predictions, *(text for texts in references for text in texts)})  # Each once, in the peer's favour.
    encoded = SentenceTransformer(folder, device="cpu").encode(texts, normalize_embeddings=True)
    vectors = dict(zip(texts, encoded, strict=True))
    pairs = zip(predictions, references, strict=True)
    return sum(max(float(vectors[ours] @ vectors[each]) for each in theirs) for ours, theirs in pairs) / len(references)


if __name__ == "__main__":
    sides = [[json.loads(line)["rationale"] for line in Path(name).read_text().splitlines()] for name in sys.argv[1:3]]
    print((bertscore if sys.argv[4:] else cosine)(*sides, *sys.argv[3:]))
