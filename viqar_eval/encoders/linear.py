"""A linear layer for inference that is as fast as the device allows."""

from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Model = TypeVar("Model", bound=nn.Module)

_TYPICAL_ROWS = 1024


class FastLinear(nn.Module):
    """`nn.Linear` without gradients, which may multiply in a narrower `dtype` than it takes and returns."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self.output_dtype = weight.dtype
        self.bias = None if bias is None else bias.detach()
        self._weight = weight.detach().to(dtype)
        self._bias = None if bias is None else bias.detach().to(dtype)
        self._uses_onednn = weight.is_cpu and prefers_onednn()
        if self._uses_onednn:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight.contiguous(), _TYPICAL_ROWS)

    @cached_property
    def weight(self) -> Tensor:
        """An ordinary tensor, for a model such as Mamba that reads a layer's weight rather than calling the layer.

        It takes the place of oneDNN's opaque one, so that memory holds one copy. oneDNN can multiply by either.
        """
        self._weight = self._weight.to_dense()
        return self._weight.to(self.output_dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.multiply(inputs).to(self.output_dtype)

    def multiply(self, inputs: Tensor) -> Tensor:
        """The outputs, left in the narrow type."""
        inputs = inputs.to(self._weight.dtype)
        if not self._uses_onednn:
            return functional.linear(inputs, self._weight, self._bias)
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")
        return outputs


def prefers_onednn() -> bool:
    """PyTorch multiplies through MKL, which leaves AMD's AVX-512 unused. With AVX2 alone, MKL is the faster."""
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def with_fast_linears(model: Model, dtype: torch.dtype | None = None) -> Model:
    """Swap a model's linear layers for `FastLinear`, in place. Do it last: it can then be neither trained nor moved."""
    # These pass their projections' weights to fused kernels, which would gain nothing.
    if not isinstance(model, nn.MultiheadAttention | nn.TransformerEncoderLayer):
        for name, child in model.named_children():
            if type(child) is nn.Linear:
                setattr(model, name, FastLinear(child.weight, child.bias, dtype))
            else:
                with_fast_linears(child, dtype)
    return model
