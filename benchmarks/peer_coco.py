"""pycocoevalcap, called as its own COCOEvalCap calls it: the peer in benchmarks and the oracle in tests.

As a script, it scores two files of ours and prints the corpus scores.
"""

import contextlib
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

Scores = dict[str, tuple[float, list[float]]]


def score_with_peer(
    predictions: Sequence[str], references: Sequence[Sequence[str]], meteor: Meteor | None, tokenise: bool = True
) -> Scores:
    """The corpus score and the item scores of each metric. Only METEOR and the tokeniser need Java."""
    results = {index: [text] for index, text in enumerate(predictions)}
    truths = {index: list(texts) for index, texts in enumerate(references)}
    if tokenise:
        truths, results = (
            PTBTokenizer().tokenize({key: [{"caption": text} for text in texts] for key, texts in side.items()})
            for side in (truths, results)
        )
    with contextlib.redirect_stdout(io.StringIO()):
        bleu = Bleu(4).compute_score(truths, results)
    scores = {f"bleu-{order}": both for order, both in enumerate(zip(*bleu, strict=True), 1)}
    scorers = {"meteor": meteor, "rouge-l": Rouge(), "cider": Cider()}
    return scores | {name: scorer.compute_score(truths, results) for name, scorer in scorers.items() if scorer}


def main(predictions_path: str, references_path: str) -> None:
    predictions, references = (
        [json.loads(line) for line in Path(path).read_text().splitlines()]
        for path in (predictions_path, references_path)
    )
    meteor = Meteor()  # One JVM for both fields, started early: the peer at its best.
    corpus = {}
    for field in (field for field in ("answer", "rationale") if field in predictions[0]):
        truths = [[each[field]] if isinstance(each[field], str) else each[field] for each in references]
        scores = score_with_peer([each[field] for each in predictions], truths, meteor)
        corpus[field] = {name: value for name, (value, _) in scores.items()}
    print(json.dumps(corpus))


if __name__ == "__main__":
    main(*sys.argv[1:])
