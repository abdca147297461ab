"""Which doctors an experiment reaches, and how two rankings become one page."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Team = Literal["live", "challenger", "both"]


@dataclass(frozen=True)
class Assignment:
    """All of it follows from hashes, so every process agrees, and each `salt` draws the doctors anew."""

    salt: str
    share: float
    is_interleaved: bool

    def reaches(self, doctor_ids: Iterable[str]) -> np.ndarray:
        return np.fromiter((self._uniform(id) < self.share for id in doctor_ids), bool)

    def draft(self, doctor_id: str, live: Sequence[str], challenger: Sequence[str]) -> dict[str, Team]:
        """Team-draft interleaving (Radlinski et al. 2008): questions in order, with who picked each.

        In each round both pick their best that is left, and a coin says whose stands first. The coin is
        a hash, so a page that is loaded again stays as it was. A pick with no rival earns no credit.
        """
        page: dict[str, Team] = {}
        lives, challengers = ((id for id in ranking if id not in page) for ranking in (live, challenger))
        while any(picks := (next(lives, ""), next(challengers, ""))):
            ours, theirs = picks
            if ours == theirs or not (ours and theirs):
                page[ours or theirs] = "both"
            elif self._uniform(doctor_id, ours, theirs) < 0.5:
                page[ours], page[theirs] = "live", "challenger"
            else:
                page[theirs], page[ours] = "challenger", "live"
        return page

    def _uniform(self, *ids: str) -> float:
        digest = hashlib.blake2b("\0".join([self.salt, *ids]).encode(), digest_size=6).digest()
        return int.from_bytes(digest) / 2**48
