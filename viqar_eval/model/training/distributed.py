"""The processes that `torchrun` started, or this one alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from viqar_eval.encoders.device import pick_device

Value = TypeVar("Value")


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The leader alone writes files."""
        return self.rank == 0

    def share(self, values: Sequence[Value]) -> Sequence[Value]:
        return values[self.rank :: self.size]

    def synchronised(self, model: nn.Module) -> nn.Module:
        """The model, with its gradients averaged over the group."""
        return nn.parallel.DistributedDataParallel(model) if self.size > 1 else model

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values := values.clone())
        return values

    def gather(self, values: list[Value]) -> list[Value]:
        if self.size == 1:
            return values
        parts: list[Any] = [None] * self.size
        distributed.all_gather_object(parts, values)
        return [value for part in parts for value in part]


@contextmanager
def process_group(device_name: str) -> Iterator[ProcessGroup]:
    device = pick_device(device_name)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := pick_device(f"cuda:{os.environ['LOCAL_RANK']}"))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
