"""How many requests each expert takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Caps:
    """The most open requests that a doctor may have. Some have their `own`, by id."""

    usual: int
    own: Mapping[str, int] = field(default_factory=dict)

    @property
    def largest(self) -> int:
        return max([self.usual, *self.own.values()])

    def of(self, doctor_ids: pd.Index) -> np.ndarray:
        caps = np.full(len(doctor_ids), self.usual)
        if self.own:
            rows = doctor_ids.get_indexer(pd.Index(list(self.own), dtype=doctor_ids.dtype))
            caps[rows[rows >= 0]] = np.array(list(self.own.values()))[rows >= 0]
        return caps

    def halved(self) -> "Caps":
        return Caps(self.usual // 2, {id: cap // 2 for id, cap in self.own.items()})
