"""All of the default model's weights."""

from collections.abc import Mapping
from typing import Any, cast

from torch import Tensor, nn

from .config import HybridConfig
from .encoder import PAIR, Encoder
from .ranker import Ranker
from .subgraphs import EVENTS, READERS


class Network(nn.Module):
    """Three heads, each a `Ranker`, and the GraphSAGE that may add to the first two.

    `doctor` lists questions for the horizon, `question` lists experts, and `visit` questions for the hour.
    """

    def __init__(self, config: HybridConfig, learned: Mapping[str, Any]) -> None:
        super().__init__()
        self.features: dict[str, list[str]] = dict.fromkeys(PAIR, learned["features"])
        messages = "none"
        if learned.get("design", 1) > 1:
            self.features["visit"] = learned["visit features"]
            messages = config.messages if config.pair_evidence else "none"
        self.rankers = nn.ModuleDict()
        for head, names in self.features.items():
            heard = (EVENTS, READERS) if head == "visit" else (EVENTS,)
            self.rankers[head] = Ranker(len(names), config.hidden, messages, heard)
        self.encoder = Encoder(learned["widths"], config)

    def ranker(self, head: str) -> Ranker:
        return cast(Ranker, self.rankers[head])

    def stored(self) -> dict[str, Tensor]:
        return {_stored_name(name): tensor for name, tensor in self.state_dict().items()}

    def restore(self, stored: Mapping[str, Tensor]) -> None:
        self.load_state_dict({name: stored[_stored_name(name)] for name in self.state_dict()})


def _stored_name(name: str) -> str:
    """The model format names a convolution's weights by their node type or relation alone."""
    return name.replace(".own.", ".").replace(".neighbours.", ".")
