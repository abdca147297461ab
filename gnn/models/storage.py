"""Trained models on disk: tensors as safetensors, and everything else in the manifest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save

from ..data.folder import FolderFormat
from ..ranking.calibration import Calibration
from .base import Model
from .registry import create_model

MODEL = FolderFormat("model", version=1, remedy="write one with `mednet train DIR`")
WEIGHTS = "weights.safetensors"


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


def save_model(trained: TrainedModel, folder: Path) -> None:
    model = trained.model
    facts = vars(trained) | {
        "model": {
            "config": model.config.model_dump(mode="json"),
            "learned": model.learned,
            "history": model.history,
        },
        "calibration": trained.calibration.curves,
    }
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in model.state().items()}
    with MODEL.writing(folder, **facts) as draft:
        (draft / WEIGHTS).write_bytes(save(tensors))


def load_model(folder: Path | str) -> TrainedModel:
    folder = Path(folder)
    manifest = MODEL.manifest(folder)
    model = create_model(manifest["name"], manifest["model"]["config"])
    model.learned, model.history = manifest["model"]["learned"], manifest["model"]["history"]
    model.load_state(load_file(folder / WEIGHTS))
    facts = {name: manifest[name] for name in TrainedModel.__dataclass_fields__}
    return TrainedModel(**facts | {"model": model, "calibration": Calibration(manifest["calibration"])})
