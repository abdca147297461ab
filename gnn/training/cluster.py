"""Several processes started by `torchrun`. Without it, everything here describes a cluster of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import nn

Value = TypeVar("Value")


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Joins the other processes, if there are any, and yields this one's own device."""
    if not is_launched():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
        dist.barrier()
    finally:
        dist.destroy_process_group()


def is_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def parallel(module: nn.Module) -> nn.Module:
    """The module, with its gradients averaged over the processes. A batch may miss a rare relation."""
    return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True) if size() > 1 else module


def gathered(value: Value) -> list[Value]:
    """Every process's value, by rank."""
    values = [value] * size()
    if size() > 1:
        dist.all_gather_object(values, value)
    return values


def agreed(value: Value) -> Value:
    """The first process's value, for what different hardware may compute differently."""
    values = [value]
    if size() > 1:
        dist.broadcast_object_list(values)
    return values[0]
