"""Texts as the token ids of a transformer, cut to its length limit."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.pretrained import load_config, load_tokeniser, loaded_once, quietly

_USUAL_LIMIT = 512
_UNSTATED = 10**9
"""Where a tokeniser's files give no limit, transformers reports one far above this."""
_POSITIONS_START_AT_TWO = {"roberta", "xlm-roberta", "camembert", "mpnet", "longformer", "data2vec-text", "ibert"}


class Tokens(NamedTuple):
    """One text or pair of texts, with its start and end tokens."""

    ids: tuple[int, ...]
    types: tuple[int, ...]
    """In a pair, the text that each token is from. Empty where the model is not told."""
    truncated: bool


class Tokeniser:
    def __init__(self, tokeniser: Any, limit: int) -> None:
        self.limit = limit
        self.padding_id: int = tokeniser.pad_token_id or 0
        self.boundary_ids: set[int] = {tokeniser.cls_token_id, tokeniser.sep_token_id} - {None}
        self._tokeniser = tokeniser
        self._lock = Lock()  # Each call changes the tokeniser's settings.

    def __call__(self, texts: Sequence[str], seconds: Sequence[str] | None = None, **options: Any) -> list[Tokens]:
        """The tokens of each text, or of each pair of a text and a second one. `options` go to the tokeniser."""
        columns = [texts] if seconds is None else [texts, seconds]
        # One token past the limit shows which are too long.
        found = self._tokenise(columns, self.limit + 1, options)
        long = [index for index, tokens in enumerate(found) if len(tokens.ids) > self.limit]
        cut = self._tokenise([[column[index] for index in long] for column in columns], self.limit, options)
        for index, tokens in zip(long, cut, strict=True):
            found[index] = tokens._replace(truncated=True)
        return found

    def _tokenise(self, columns: Sequence[Sequence[str]], limit: int, options: dict[str, Any]) -> list[Tokens]:
        if not columns[0]:
            return []
        with self._lock, quietly():
            encoded = self._tokeniser(
                *map(list, columns), truncation=True, max_length=limit, return_attention_mask=False, **options
            )
        types = encoded.get("token_type_ids") or [()] * len(columns[0])
        return [Tokens(tuple(ids), tuple(each), False) for ids, each in zip(encoded["input_ids"], types, strict=True)]


@loaded_once
def load_subwords(source: HubModel) -> Tokeniser:
    """A model's tokeniser, limited to what both its own files and the model's positions allow."""
    tokeniser, config = load_tokeniser(source), load_config(source)
    positions = getattr(config, "max_position_embeddings", None) or 0
    positions -= 2 * (config.model_type in _POSITIONS_START_AT_TWO)
    stated = [limit for limit in (tokeniser.model_max_length, positions) if 0 < limit < _UNSTATED]
    return Tokeniser(tokeniser, int(min(stated, default=_USUAL_LIMIT)))
