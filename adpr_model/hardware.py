"""The device, its precision, and the other processes under torchrun."""

import datetime
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from adpr_model.errors import AdprError


def choose_device(name: str = "auto") -> torch.device:
    """Return the device that "auto", "cpu", "mps", "cuda" or "cuda:N" means.

    Under torchrun each process takes its own CUDA GPU.
    """
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise AdprError(f"Unknown device {name!r}. Choose auto, cpu, mps, cuda or cuda:N.")
    if name == "auto":
        name = _fastest_kind()
    if name == "mps" and not _can_use_mps():
        raise AdprError("The device mps needs a Mac's GPU, and a single process. Choose the device cpu.")
    if name in ("cpu", "mps"):
        return torch.device(name)
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise AdprError(f"There is no GPU {index}: PyTorch sees {torch.cuda.device_count()}. Choose the device cpu.")
    return torch.device("cuda", index)


def _fastest_kind() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if _can_use_mps() else "cpu"


def _can_use_mps() -> bool:
    return torch.backends.mps.is_available() and not _is_under_torchrun()  # No process group can share its tensors.


def _is_under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor to a device. A plain copy would first wait for all the work that a CUDA GPU has queued."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the other processes, if torchrun started this one."""
    joins = _is_under_torchrun() and not distributed.is_initialized()
    if joins:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # The others wait while the first decodes the crops or validates.
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=datetime.timedelta(days=1))
    try:
        yield
    finally:
        if joins:
            distributed.destroy_process_group()


def ranks() -> tuple[int, int]:
    """Return this process's number, and how many there are."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def on_first_rank[Result](work: Callable[[], Result]) -> Result:
    """Do some work in the first process alone, and give every process its result or its error."""
    rank, count = ranks()
    if count == 1:
        return work()
    outcome: list[Any] = [None, None]
    try:
        outcome[0] = work() if rank == 0 else None
    except Exception as error:
        outcome[1] = error
    distributed.broadcast_object_list(outcome)
    if outcome[1]:
        raise outcome[1]
    result: Result = outcome[0]
    return result


def gathered(part: Tensor) -> Tensor:
    """Join every process's part of a batch.

    Each then computes the whole batch's loss, but reaches only its own part with the gradient.
    DistributedDataParallel averages those, so the gradient is scaled to make that their sum.
    """
    rank, count = ranks()
    if count == 1:
        return part
    part = part.contiguous()
    parts = [torch.empty_like(part) for _ in range(count)]
    distributed.all_gather(parts, part.detach())
    if part.requires_grad:
        part.register_hook(lambda gradient: gradient * count)  # type: ignore[no-untyped-call]
    return torch.cat([*parts[:rank], part, *parts[rank + 1 :]])
