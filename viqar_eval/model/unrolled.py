"""A linear layer that is applied at every time step, and whose weight gets its gradient once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Tape = list[tuple[Tensor, Tensor]]
"""Each step's input, and the gradient of its output."""


def unrolled(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """`layer`, which has no bias, for the steps of one batch.

    Autograd would write and add a whole weight-sized gradient at each step, which for a few short rows takes longer
    than the step itself. Here the steps only note what they saw, and one large product follows the last.
    """
    device = layer.weight.device.type
    weight = layer.weight.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else layer.weight
    tape: Tape = []
    token, constant = _WeightGradient.apply(weight, tape), weight.detach()  # type: ignore[no-untyped-call]
    return lambda inputs: _Step.apply(inputs.to(constant.dtype), token, constant, tape)  # type: ignore[no-untyped-call]


class _WeightGradient(torch.autograd.Function):
    """Every step depends on its token, so its backward runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, tape: Tape) -> Tensor:
        ctx.tape = tape
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor, None]:
        inputs, gradients = map(torch.cat, zip(*ctx.tape, strict=True))
        ctx.tape.clear()
        return gradients.T @ inputs, None


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, _token: Tensor, weight: Tensor, tape: Tape) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.tape = tape
        return nn.functional.linear(inputs, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (inputs, weight), (gradient,) = ctx.saved_tensors, gradients
        ctx.tape.append((inputs.detach(), gradient))
        return gradient @ weight, None, None, None
