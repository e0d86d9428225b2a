"""Where a neural model runs, in which precision, and in what size of batch."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar, cast

import torch

from viqar_eval.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Model = TypeVar("Model", bound=torch.nn.Module | torch.Tensor)

_DEVICE_NAME = re.compile(r"cpu|mps|cuda(:(0|[1-9]\d?))?")
# Only CUDA has an exception of its own; these are the words of the CPU's, oneDNN's and MPS's allocators.
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")


def pick_device(name: str = "auto") -> torch.device:
    """The device of that name; for `auto`, the first of CUDA, MPS and the CPU that is present.

    >>> pick_device("cpu")
    device(type='cpu')
    """
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if not _DEVICE_NAME.fullmatch(name):
        raise InputError(f"device must be auto, cpu, cuda, cuda:N or mps, not {name!r}")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"there is no device {name}: PyTorch {torch.__version__} sees {count} CUDA GPUs; try cpu")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("there is no device mps: it needs a Mac with a GPU that PyTorch supports; try cpu")
    return device


def move(model: Model, device: torch.device | None) -> Model:
    with within_memory(f"the model does not fit in the free memory of {device}; try another device"):
        return cast("Model", model.to(device))


@contextmanager
def within_memory(message: str) -> Iterator[None]:
    """Turn a failed allocation, on any device, into an `InputError`."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if _is_out_of_memory(error):
            raise InputError(message) from error
        raise


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    """What to multiply in. bf16 is asked for to save time, and without the hardware it takes ten times as long."""
    return torch.bfloat16 if precision == "bf16" and has_bf16(device) else torch.float32


@contextmanager
def inference(device: torch.device) -> Iterator[None]:
    """No gradients, and none of the autocast or TF32 that a training loop has turned on: those would change a score."""
    try:
        before = torch.get_float32_matmul_precision()
    except RuntimeError:  # PyTorch's answer when TF32 was turned on through its newer setting, `fp32_precision`.
        before = "high"
    with ExitStack() as stack, torch.inference_mode(), torch.autocast(device.type, enabled=False):
        if before != "highest":
            stack.callback(torch.set_float32_matmul_precision, before)
            torch.set_float32_matmul_precision("highest")
        if device.type == "cuda":  # cuDNN's convolutions, such as CLIP's first layer, use TF32 by default.
            stack.callback(setattr, torch.backends.cudnn, "enabled", torch.backends.cudnn.enabled)
            torch.backends.cudnn.enabled = False
        yield


def batch_tokens(device: torch.device) -> int:
    """Enough tokens to keep the device's multipliers busy; on a CPU, few enough to stay near its cache."""
    return 1536 if device.type == "cpu" else 16_384


def has_bf16(device: torch.device) -> bool:
    """Whether the device multiplies in bfloat16 itself."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def in_batches(
    work: Callable[[Sequence[Item]], Result],
    items: Sequence[Item],
    size: int,
    cost: Callable[[Item], int] = lambda _item: 1,
) -> Iterator[Result]:
    """Yield `work(batch)` for consecutive batches, which are halved for good whenever memory runs out.

    A batch holds items whose `cost`, such as a number of tokens, adds up to at most `size`, or else a single item.

    >>> list(in_batches("".join, ["a", "bc", "defg", "h"], size=3, cost=len))
    ['abc', 'defg', 'h']
    """
    start = 0
    while start < len(items):
        stop, total = start + 1, cost(items[start])
        while stop < len(items) and total + cost(items[stop]) <= size:
            stop, total = stop + 1, total + cost(items[stop])
        try:
            result = work(items[start:stop])
        except (MemoryError, RuntimeError) as error:
            if not _is_out_of_memory(error):
                raise
            if stop == start + 1:
                raise InputError(
                    "out of memory even with a batch of one: free some, or pick another device or a smaller model"
                ) from error
            size = total // 2
            continue
        yield result
        start = stop


def _is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))
