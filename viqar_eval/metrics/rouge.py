"""ROUGE-L (Lin, 2004), as COCO's caption evaluation computes it.

    ROUGE-L = (1 + β²) P R / (R + β² P),  β = 1.2

P and R are the longest common subsequence over the prediction's and the reference's length, each at its own
best reference.
"""

import numpy as np
from numpy.typing import NDArray

from viqar_eval.jit import in_parallel, kernel, subroutine
from viqar_eval.metrics.base import Floats, mean_rows, share
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.words import TOKENISERS, LexicalMetric
from viqar_eval.text.ragged import Ids, Ragged

BETA = 1.2

_BITS = 62  # Leaves room in an int64 for the carry.
_ONES = (1 << _BITS) - 1

Bits = NDArray[np.int64]


class RougeL(LexicalMetric):
    name = "rouge-l"
    summary = "F-measure of the longest common subsequence"

    def measure(self, batch: Batch, context: None) -> Floats:
        tokens = batch.texts.tokens(*TOKENISERS[self.tokenisation])
        sentences, (predictions, references) = tokens.sentences, batch.pairs()
        common = np.zeros(len(references))

        def compare(start: int, stop: int) -> None:
            masks, carries = np.zeros(len(tokens.words), np.int64), np.zeros(sentences.longest, np.int64)
            pairs = slice(start, stop)
            _compare(sentences, predictions[pairs], references[pairs], masks, carries, common[pairs])

        in_parallel(len(references), compare)
        lengths = sentences.lengths
        precision = batch.best(share(common, lengths[predictions]))
        recall = batch.best(share(common, lengths[references]))
        return mean_rows(share((1 + BETA**2) * precision * recall, recall + BETA**2 * precision))


@kernel
def _compare(sentences: Ragged, firsts: Ids, seconds: Ids, masks: Bits, carries: Bits, common: Floats) -> None:
    words, offsets = sentences
    for pair in range(len(common)):
        first = words[offsets[firsts[pair]] : offsets[firsts[pair] + 1]]
        second = words[offsets[seconds[pair]] : offsets[seconds[pair] + 1]]
        common[pair] = _longest_common_subsequence(first, second, masks, carries)


@subroutine
def _longest_common_subsequence(first: Ids, second: Ids, masks: Bits, carries: Bits) -> int:
    """Bit-parallel (Crochemore et al., 2001): one addition advances a whole column of the usual table.

    A column is added in blocks, and each carry out of the last block lengthens the subsequence by one.
    """
    length = 0
    for start in range(0, len(first), _BITS):
        block = first[start : start + _BITS]
        for bit in range(len(block)):
            masks[block[bit]] |= 1 << bit
        column, length = _ONES, 0
        for position in range(len(second)):
            matches = masks[second[position]]
            total = column + (column & matches) + (carries[position] if start else 0)
            carries[position] = total >> _BITS
            column = (total | (column & ~matches)) & _ONES
            length += carries[position]
        for word in block:
            masks[word] = 0
    return length
