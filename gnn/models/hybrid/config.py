"""The default model's settings."""

from typing import Literal

from pydantic import Field

from ...features.text import TFIDF
from ..base import ModelConfig


class HybridConfig(ModelConfig):
    retired = ("graph_encoder", "width", "layers")

    text_encoder: str = Field(
        TFIDF,
        description="tfidf (beside the site's encoder), none, or a sentence model on a hub or in a folder",
    )
    pair_evidence: bool = Field(True, description="whether the network reads paths between the two nodes")
    messages: Literal["learned", "sums", "none"] = Field("learned", description="from events to candidates")
    candidates: int = Field(192, ge=32, description="questions ranked per doctor, and doctors per question")
    cuts: int = Field(96, ge=4, description="the most moments in the past to learn from")
    lists: int = Field(12_000, ge=100, description="the most lists for a head to learn from")
    hidden: int = Field(48, ge=2, description="width of the network")
    epochs: int = Field(30, ge=1, description="the most passes; validation ends training sooner")
    learning_rate: float = Field(0.005, gt=0)
    shrinkage: float = Field(
        25, ge=0, description="the network's L2 penalty, which fades as lists accumulate"
    )
    weight_decay: float = Field(0.1, ge=0)
