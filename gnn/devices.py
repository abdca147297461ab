"""Where tensors live. Every command that fails asks this module why, so it loads torch only when it must."""

from __future__ import annotations

import ctypes
import gc
import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

from .errors import GnnError

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

GPU_IS_FULL = (
    "The GPU ran out of memory; stop other work on it, use a larger one, or set the device to cpu "
    "(MEDNET_DEVICE, or --device where the command has it)."
)
MACHINE_IS_FULL = "The machine ran out of memory; stop other work, or use a larger machine."
# Only torch's own allocator raises its own class. The driver, NCCL and cuBLAS and its kin raise RuntimeError.
GPU_ALLOCATION_FAILED = re.compile(r"(?i:cuda).*out of memory|CU[A-Z]+_STATUS_ALLOC_FAILED")


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes a GPU where there is one that torch can run; `cuda` without one is an error."""
    import torch

    if name not in ("auto", "cpu", "cuda"):
        raise GnnError(f"unknown device {name!r}; choose auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise GnnError("the device is cuda, but PyTorch finds no GPU; check the driver or use auto or cpu")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if not (obstacle := _unsupported_card()):
        return torch.device("cuda")
    if name == "cuda":
        raise GnnError(f"the device is cuda, but {obstacle}; install a build for that card, or use cpu")
    _warn_once(f"Computing on the CPU: {obstacle}; install a build for that card, or set the device to cpu.")
    return torch.device("cpu")


def explain_memory(error: BaseException) -> str | None:
    """One line if the error means that a GPU or the machine ran out of memory."""
    said = str(error) if isinstance(error, RuntimeError) else ""
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in said:
        return MACHINE_IS_FULL
    if type(error).__name__ == "OutOfMemoryError" or GPU_ALLOCATION_FAILED.search(said):
        return GPU_IS_FULL
    return None


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """For torch, and for NumPy's matrix products."""
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def sparing_a_core() -> AbstractContextManager[None]:
    """Those threads wait for each other at every step, so one that shares its core holds up all."""
    import torch

    return using_threads(max(torch.get_num_threads() - 1, 1))


def release_memory() -> None:
    """Binding takes far more than is kept, and the allocators would hold on to all of it."""
    import pyarrow

    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def _unsupported_card() -> str | None:
    """Why torch cannot run a card that is to be used. Torchrun's processes look at all, so as to agree."""
    import torch

    built = [name for name in torch.cuda.get_arch_list() if name.startswith(("sm_", "compute_"))]
    if not built:  # ROCm names its cards otherwise
        return None
    for card in range(min(int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count())):
        with warnings.catch_warnings(action="ignore"):  # torch says the same as it starts CUDA, at length
            major, minor = torch.cuda.get_device_capability(card)
        if not any(_runs_on(name, major, minor) for name in built):
            model = f"{torch.cuda.get_device_name(card)} (sm_{major}{minor})"
            return f"PyTorch {torch.__version__} cannot run the {model}, being built for {', '.join(built)}"
    return None


def _runs_on(architecture: str, major: int, minor: int) -> bool:
    """Machine code (`sm_86`) runs on later cards of its generation, and PTX (`compute_86`) on any later."""
    oldest = divmod(int(re.sub(r"\D", "", architecture)), 10)
    if architecture.endswith("a"):  # uses what only that card has
        return (major, minor) == oldest
    return (major, minor) >= oldest and (major == oldest[0] or architecture.startswith("compute_"))


@cache
def _warn_once(line: str) -> None:
    log.warning(line)
