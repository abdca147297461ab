"""The settings that all graph models have. docs/study.md says which defaults are the study's."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ..base import ModelConfig

Share = Annotated[float, Field(ge=0, lt=1)]


class GraphConfig(ModelConfig):
    layers: PositiveInt = 3
    width: PositiveInt = 160
    dropout: Share = 0.5
    skip: bool = True
    decoder: Literal["dot", "linear"] = "dot"

    keywords: bool = True
    statuses: bool = False
    positions: bool = True
    activity: bool = True

    # GraphSAGE's epoch is six batches: of all labels, or of a sample if they exceed `batch_size`.
    epochs: PositiveInt = 15
    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.01
    halve_after: PositiveInt = 5
    stop_after: PositiveInt = 8
    negatives: PositiveInt = 1
    batch_size: PositiveInt = 131_072
    fanout: NonNegativeInt = 25

    backend: Literal["native", "torch-sparse"] = "native"
    precision: Literal["auto", "full", "mixed"] = "auto"
