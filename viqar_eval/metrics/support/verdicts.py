"""From what the three models say of a claim to its score."""

from typing import NamedTuple

from viqar_eval.metrics.support.claims import Claim


class SupportParts(NamedTuple):
    """Each is from 0 to 1."""

    judge: float
    entailment: float
    similarity: float


WEIGHTS = SupportParts(judge=0.30, entailment=0.35, similarity=0.35)
"""Fitted by benchmarks/support_agreement.py."""

ECHO_FACTOR = 0.5


class ClaimVerdict(NamedTuple):
    claim: Claim
    parts: SupportParts
    truncated: bool = False

    def score(self, weights: SupportParts = WEIGHTS) -> float:
        if self.claim.is_reference:
            return 1.0
        mean = sum(weight * part for weight, part in zip(weights, self.parts, strict=True))
        return mean * ECHO_FACTOR if self.claim.is_echo else mean

    @property
    def remark(self) -> str:
        """Why the score is not the weighted mean of the parts, if it is not."""
        if self.claim.is_reference:
            return "equals the reference, so scores 1"
        return "only repeats the question or the answer, so is halved" if self.claim.is_echo else ""
