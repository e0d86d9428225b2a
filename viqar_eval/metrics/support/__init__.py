"""How well a prediction is supported by the question, the right answer and a reference.

    support = 0.30 × judge + 0.35 × entailment + 0.35 × similarity

- judge: the probability that an instruction-tuned model replies yes, rather than no, when asked whether a rationale
  justifies the right answer, or whether an answer agrees with the reference.
- entailment: σ(z / 4), with z the log-odds that what is known entails the prediction, rather than contradicts it.
- similarity: the cosine of the sentence vectors of the prediction and of what is known, or 0 if it is negative.

A prediction that equals the reference scores 1, and one that only repeats the question or the answer is halved.
The best reference counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from viqar_eval.errors import InputError, counted, first_few
from viqar_eval.metrics.base import Floats, Reads, mean_rows
from viqar_eval.metrics.batch import Batch
from viqar_eval.metrics.coverage import VocabularyMetric
from viqar_eval.metrics.pretrained import lacks_precision, model_files, precision_notes, unknown_to
from viqar_eval.metrics.sbert import DEFAULT_MODEL, Sbert
from viqar_eval.metrics.support.claims import LONGEST_TEXT, Claim, claims_of
from viqar_eval.metrics.support.verdicts import ClaimVerdict, SupportParts

if TYPE_CHECKING:
    from viqar_eval.encoders.transformer import Classified

_SOFTENING = 4
"""The spread of the entailment log-odds. Unsoftened, most probabilities would be 0 or 1, and tie."""


class _Part(NamedTuple):
    values: Floats
    truncated: NDArray[np.bool_]


@dataclass(frozen=True)
class Support(VocabularyMetric):
    name = "support"
    summary = "Whether the question, the right answer and the references support the text"
    extra = "neural"
    shard_size = 1024

    judge: str = "google/flan-t5-large"
    """An instruction-tuned T5. Like the others, it is a name on the Hugging Face hub, or a folder."""
    entailment: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """A classifier with the labels entailment and contradiction."""
    similarity: str = DEFAULT_MODEL
    """A sentence-transformers model."""

    @property
    def reads(self) -> Reads:
        return "item"

    def unknown(self, words: list[str]) -> NDArray[np.bool_]:
        return unknown_to(words, *map(model_files, self.options.values()))

    def fingerprint(self) -> Mapping[str, str]:
        models = {part: model_files(name, "sentence_transformers").identity for part, name in self.options.items()}
        return {**models, "precision": self.settings.precision}

    def measure(self, batch: Batch, context: None) -> Floats:
        verdicts = self.verdicts(batch)
        return mean_rows(
            [max((verdict.score() for verdict in entry), default=0) for entry in verdicts],
            [any(verdict.truncated for verdict in entry) for entry in verdicts],
            [any(verdict.claim.is_echo and not verdict.claim.is_reference for verdict in entry) for entry in verdicts],
            [not item.question for item in batch.items],
            np.full(len(batch), lacks_precision(self.settings)),
        )

    def notes(self, totals: Floats) -> list[str]:
        _items, _score, truncated, echoes, without_question, without_precision = map(round, totals)
        notes = [
            (truncated, f"a text that was cut, to {LONGEST_TEXT} characters or a model's length limit"),
            (echoes, "half marks for only repeating the question or the answer"),
            (without_question, "no question to be judged against"),
        ]
        found = [f"{counted(items, 'item has', 'items have')} {what}" for items, what in notes if items]
        return found + precision_notes(without_precision)

    def verdicts(self, batch: Batch) -> list[list[ClaimVerdict]]:
        """For each entry, a verdict for each distinct reference; none where the prediction is blank."""
        entries = claims_of(batch)
        claims = [claim for entry in entries for claim in entry]
        verdicts = iter(self._weigh(claims) if claims else [])
        return [list(islice(verdicts, len(entry))) for entry in entries]

    def _weigh(self, claims: Sequence[Claim]) -> list[ClaimVerdict]:
        read = [claim.shortened for claim in claims]
        entailment = self._entailment(read)  # First, so that a model with the wrong labels is refused at once.
        parts = self._judge(read), entailment, self._similarity(read)
        values = np.column_stack([part.values for part in parts]).tolist()
        truncated = np.any([part.truncated for part in parts], axis=0).tolist()
        return [
            ClaimVerdict(claim, SupportParts(*row), was_cut or claim != shortened)
            for claim, shortened, row, was_cut in zip(claims, read, values, truncated, strict=True)
        ]

    def _judge(self, claims: Sequence[Claim]) -> _Part:
        source = model_files(self.judge)

        from viqar_eval.encoders.t5 import load_judge

        judge = load_judge(source, self.settings.device, self.settings.precision)
        return _preference(judge.classify([claim.prompt for claim in claims]), 0, 1)

    def _entailment(self, claims: Sequence[Claim]) -> _Part:
        source = model_files(self.entailment)

        from viqar_eval.encoders.transformer import load_classifier

        classifier = load_classifier(source, self.settings.device, self.settings.precision)
        labels = [label.lower() for label in classifier.labels]
        if not {"entailment", "contradiction"} <= set(labels):
            raise InputError(
                f"support needs a model with the labels entailment and contradiction; "
                f"{self.entailment} has {first_few(labels)}"
            )
        found = classifier.classify([claim.premise for claim in claims], [claim.hypothesis for claim in claims])
        return _preference(found, labels.index("entailment"), labels.index("contradiction"), _SOFTENING)

    def _similarity(self, claims: Sequence[Claim]) -> _Part:
        pairs = Batch.of([claim.prediction for claim in claims], [[claim.context] for claim in claims])
        _ones, cosines, truncated, *_ = Sbert(self.similarity, settings=self.settings).measure(pairs, None).T
        return _Part(cosines.clip(min=0), truncated > 0)


def _preference(found: "Classified", favourable: int, unfavourable: int, softening: float = 1) -> _Part:
    """The probability of one label, given that it is one of two."""
    log_odds = (found.logits[:, favourable] - found.logits[:, unfavourable]).astype(np.float64)
    return _Part(1 / (1 + np.exp(-log_odds / softening)), found.truncated)
