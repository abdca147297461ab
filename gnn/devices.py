"""Where tensors live."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from .errors import GnnError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes a GPU where there is one; `cuda` without one is an error, never the CPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise GnnError(f"unknown device {name!r}; choose auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise GnnError("the device is cuda, but PyTorch finds no GPU; check the driver or use auto or cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def sparing_a_core() -> Iterator[None]:
    """Torch's threads wait for each other at every step, so one that shares its core holds up all."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads - 1, 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
