"""A fixed affine map before the network. BERT's vectors and a ResNet's lie in a narrow cone, which slows learning."""

import torch
from torch import Tensor, nn

_LEAST_SPREAD = 0.1
"""Of the mean spread. What barely varies in the sample must not be magnified without limit."""


class Standardiser(nn.Module):
    """Centres and scales each feature, and may then reduce all but the last `kept` to whitened components."""

    mean: Tensor
    scale: Tensor
    projection: Tensor | None

    def __init__(self, width: int, components: int | None = None, kept: int = 0) -> None:
        super().__init__()
        self._kept, self.width = kept, min(width, components + kept if components else width)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("projection", torch.zeros(width, self.width) if self.width < width else None)

    def fit(self, rows: Tensor) -> None:
        if not rows.numel():
            return
        spread, self.mean = torch.std_mean(rows.float(), 0, correction=0)
        self.scale = _inverse(spread)
        if self.projection is not None:
            reduced = ((rows - self.mean) * self.scale)[:, : len(self.mean) - self._kept]
            variances, directions = torch.linalg.eigh(reduced.T @ reduced / len(rows))
            largest = slice(self._kept - self.width, None)
            whitening = directions[:, largest] * _inverse(variances[largest].clamp(min=0).sqrt())
            self.projection = torch.block_diag(whitening, torch.eye(self._kept))

    def forward(self, values: Tensor) -> Tensor:
        values = (values.to(self.mean.device) - self.mean) * self.scale
        return values if self.projection is None else values @ self.projection


def _inverse(spread: Tensor) -> Tensor:
    return spread.clamp(min=_LEAST_SPREAD * float(spread.mean()) or 1.0).reciprocal()
