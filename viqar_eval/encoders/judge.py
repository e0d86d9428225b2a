"""An instruction-tuned encoder-decoder, such as Flan-T5, asked questions to which the reply is yes or no."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn

from viqar_eval.assets.hub import HubModel
from viqar_eval.encoders.device import pick_device
from viqar_eval.encoders.pretrained import load_model, load_tokeniser, loaded_once
from viqar_eval.encoders.subwords import load_subwords
from viqar_eval.encoders.transformer import Classifier

_REPLIES = ["yes", "no"]


class _FirstWord(nn.Module):
    """Nothing is generated: one step of the decoder gives the logit of each reply."""

    def __init__(self, model: Any, reply_ids: list[int]) -> None:
        super().__init__()
        self.model, self.config, self._reply_ids = model, model.config, reply_ids
        self.config.id2label = dict(enumerate(_REPLIES))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor]:
        start = torch.full_like(input_ids[:, :1], self.config.decoder_start_token_id)
        logits = self.model(input_ids, attention_mask, decoder_input_ids=start, use_cache=False).logits
        return (logits[:, 0, self._reply_ids],)


@loaded_once
def load_judge(source: HubModel, device: str = "auto", precision: str = "fp32") -> Classifier:
    """A classifier of prompts, whose labels are yes and no."""
    chosen = pick_device(device)
    model = load_model(source, transformers.AutoModelForSeq2SeqLM, chosen, unused=())
    replies = load_tokeniser(source)(_REPLIES, add_special_tokens=False).input_ids
    return Classifier(_FirstWord(model, [ids[0] for ids in replies]), load_subwords(source), chosen, precision)
