"""Where tensors live."""

import torch

from .errors import GnnError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes a GPU where there is one; `cuda` without one is an error, never the CPU."""
    if name not in ("auto", "cpu", "cuda"):
        raise GnnError(f"unknown device {name!r}; choose auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise GnnError("the device is cuda, but PyTorch finds no GPU; check the driver or use auto or cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
