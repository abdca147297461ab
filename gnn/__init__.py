"""Tensors in, tensors out: snapshots, models, evaluation and ranking. Nothing here needs a database."""

from .data.hetero import load_snapshot
from .data.snapshot import Snapshot
from .errors import GnnError

__all__ = ["GnnError", "Snapshot", "load_snapshot"]
