"""A linear layer for inference that is as fast as the device allows."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Model = TypeVar("Model", bound=nn.Module)

_TYPICAL_ROWS = 1024


class FastLinear(nn.Module):
    """`nn.Linear` without gradients. On a CPU it runs through oneDNN, on weights laid out once for its kernels.

    PyTorch's own goes through MKL, which lays them out on every call and holds back on AMD processors.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.weight, self.bias = weight.detach(), None if bias is None else bias.detach()
        if weight.is_cpu and torch.backends.mkldnn.is_available():
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.contiguous(), _TYPICAL_ROWS)

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.weight.is_mkldnn:
            return functional.linear(inputs, self.weight, self.bias)
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
        return outputs


def with_fast_linears(model: Model) -> Model:
    """Swap a model's linear layers for `FastLinear`, in place. Do it last: it can then be neither trained nor moved."""
    for parent in list(model.modules()):
        # Attention reads its projections' weights itself, rather than calling them.
        if not isinstance(parent, nn.MultiheadAttention | nn.TransformerEncoderLayer):
            for name, child in parent.named_children():
                if type(child) is nn.Linear:
                    setattr(parent, name, FastLinear(child.weight, child.bias))
    return model
