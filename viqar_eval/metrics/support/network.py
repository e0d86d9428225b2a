"""From a claim to its features, in one pass of the frozen encoder, and from those to its score and weight."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import tokenizers
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.bert import LayerFactory
from viqar_eval.encoders.deberta import Deberta, DebertaConfig
from viqar_eval.encoders.device import pick_device, pick_dtype
from viqar_eval.encoders.loading import loaded_once, reading_model
from viqar_eval.encoders.network import Network, Packing
from viqar_eval.encoders.subwords import Subwords
from viqar_eval.encoders.weights import read_weights
from viqar_eval.encoders.word_table import Vectors
from viqar_eval.metrics.support.claims import Claim

_START, _QUESTION, _ANSWER, _REFERENCE, _SENTENCE, _SEPARATOR = range(6)

MOST_TOKENS = 400
"""Of each of a claim's four texts."""
POOLED = ((8, _SENTENCE), (12, _SENTENCE), (12, _START), (8, _ANSWER))
"""Each is a layer, and the part whose mean vector in that layer is a feature."""
COMPARED_LAYERS = (0, 2, 4, 6, 8, 10, 12)
"""Those in which the parts' tokens are matched with each other."""


class Head(nn.Module):
    """For each claim's features, its score and the logarithm of its weight."""

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, units: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.hidden, self.output = nn.Linear(width, units), nn.Linear(units, 2)

    def forward(self, features: Tensor) -> Tensor:
        hidden = functional.gelu(self.hidden((features - self.centre) / self.spread))
        score, weight = self.output(functional.dropout(hidden, 0.2, self.training)).unbind(-1)
        return torch.stack([score.sigmoid(), weight], dim=-1)


class ClaimReader(NamedTuple):
    tokeniser: tokenizers.Tokenizer
    network: Network

    def read(self, claims: Sequence[Claim]) -> tuple[list[Vectors], list[bool]]:
        """The network's output for each claim, and whether any of its texts was cut."""
        tokens = self._tokens(claims)
        return self.network.encode(tokens), [each.truncated for each in tokens]

    def _tokens(self, claims: Sequence[Claim]) -> list[Subwords]:
        wordings = [claim.wording for claim in claims]
        texts = list({text for wording in wordings for text in wording})
        encoded = self.tokeniser.encode_batch_fast(texts, add_special_tokens=False)
        ids_of = {text: each.ids for text, each in zip(texts, encoded, strict=True)}
        start, separator = ([each] for each in self.tokeniser.encode("").ids)
        kinds = _START, _QUESTION, _ANSWER, _REFERENCE, _SEPARATOR, _SENTENCE, _SEPARATOR

        def joined(wording: tuple[str, ...]) -> Subwords:
            *known, sentence = (ids_of[text][:MOST_TOKENS] for text in wording)
            parts: list[list[int]] = [start, *known, separator, sentence, separator]
            ids = tuple(each for part in parts for each in part)
            types = tuple(kind for part, kind in zip(parts, kinds, strict=True) for _ in part)
            return Subwords(ids, types, any(len(ids_of[text]) > MOST_TOKENS for text in wording))

        return list(map(joined, wordings))


@loaded_once
def load_reader(source: HubModel, head: Path | None, device: str = "auto", precision: str = "fp32") -> ClaimReader:
    """Without a head, it gives the features."""
    chosen = pick_device(device)
    finish = _load_head(head).to(chosen) if head else nn.Identity()
    with reading_model(source):
        config = msgspec.json.decode((source.folder / "config.json").read_bytes(), type=DebertaConfig)
        model = Deberta(config, LayerFactory(read_weights(source.folder), chosen, pick_dtype(precision, chosen)))
        tokeniser = tokenizers.Tokenizer.from_file(str(source.folder / "tokenizer.json"))
    tokeniser.no_truncation()
    tokeniser.no_padding()
    tokeniser.encode_special_tokens = True
    network = Network(lambda batch: map(finish, _features(model, batch)), chosen, mixes_lengths=True)
    return ClaimReader(tokeniser, network)


def _load_head(path: Path) -> Head:
    weights = load_file(path)
    with torch.device("meta"):  # Random weights would use up the caller's random numbers.
        head = Head(*reversed(weights["hidden.weight"].shape))
    head.load_state_dict(weights, assign=True)
    return head.float().eval()


def _features(model: Deberta, batch: Sequence[Subwords]) -> list[Tensor]:
    packing = Packing.of(batch)
    states = torch.stack(list(model.states(packing)))
    types = torch.tensor([kind for tokens in batch for kind in tokens.types], device=model.device)
    blocks = (packing.unpack(each) for each in (states.transpose(0, 1), types, packing.pack(model.device)))
    return [_features_of_one_length(*each) for each in zip(*blocks, strict=True)]


def _features_of_one_length(states: Tensor, types: Tensor, ids: Tensor) -> Tensor:
    """Each argument is by claim and token; `states` also by layer."""
    in_part = functional.one_hot(types, _SEPARATOR + 1).float()
    evenly = functional.normalize(in_part, p=1, dim=1)
    means = [torch.einsum("bt,btd->bd", evenly[..., part], states[:, :, layer]) for layer, part in POOLED]
    in_text = in_part[..., _QUESTION:_SEPARATOR]
    overlaps = _overlaps(states[:, :, COMPARED_LAYERS], in_text, ids)
    return torch.cat([*means, overlaps.flatten(1), in_text.sum(1).log1p()], dim=1)


def _overlaps(states: Tensor, in_text: Tensor, ids: Tensor) -> Tensor:
    """For each layer and text, how near its tokens are to those of each text, as in BERTScore.

    They are also matched with the question and answer together, and with all that is known.
    """
    units = functional.normalize(states, dim=-1)
    cosines = torch.einsum("btld,buld->bltu", units, units)
    nearest = torch.stack([(cosines * each[:, None, None]).amax(-1) for each in in_text.unbind(-1)], dim=-1)
    nearest = torch.cat([nearest, *(nearest[..., :texts].amax(-1, keepdim=True) for texts in (2, 3))], dim=-1)
    # The vocabulary is in order of frequency, so an id tells how rare a token is.
    rarity = (ids.float().log1p() - 5.5).clamp(min=0.1)
    return torch.einsum("btp,bltq->blpq", functional.normalize(in_text * rarity[..., None], p=1, dim=1), nearest)
