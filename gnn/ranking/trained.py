"""What ranking is given."""

from dataclasses import dataclass, field
from typing import Any

from ..models.base import Model
from .calibration import Calibration


@dataclass(frozen=True)
class TrainedModel:
    """A fitted model with what publishing needs to know of it. `data_until` is its snapshot's now."""

    name: str
    model: Model
    data_until: float
    horizon_days: float
    seed: int = 0
    tasks: list[str] = field(default_factory=lambda: ["view", "answer"])
    calibration: Calibration = field(default_factory=Calibration)
    evaluation: dict[str, Any] = field(default_factory=dict)
