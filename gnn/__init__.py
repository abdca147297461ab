"""Tensors in, tensors out: snapshots, models, evaluation and ranking. Nothing here needs a database."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import GnnError

if TYPE_CHECKING:
    from .data.hetero import load_snapshot
    from .data.snapshot import Snapshot

__all__ = ["GnnError", "Snapshot", "load_snapshot"]
_MODULES = {"Snapshot": ".data.snapshot", "load_snapshot": ".data.hetero"}


def __getattr__(name: str) -> Any:
    """Loads pandas on first use: `mednet --help` imports this package for its commands."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
