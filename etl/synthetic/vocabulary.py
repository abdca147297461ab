"""The specialties, conditions and phrases that the generated site is written in."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Condition:
    name: str
    specialty: str
    subspecialty: str
    treatments: list[str]
    tests: list[str]

    def words(self, pick: int) -> dict[str, object]:
        """Fillers for a phrase; `pick` is a large random number that makes every choice."""
        pick, first = divmod(pick, len(self.treatments))
        pick, step = divmod(pick, len(self.treatments) - 1)
        pick, test = divmod(pick, len(self.tests))
        return {
            "condition": self.name,
            "treatment": self.treatments[first],
            "other": self.treatments[(first + step + 1) % len(self.treatments)],
            "test": self.tests[test],
            "months": 3 + pick % 22,
        }


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).parent.joinpath(name).read_text(encoding="utf-8"))


def _numbered(names: list[str]) -> np.ndarray:
    return np.unique(names, return_inverse=True)[1]


PHRASES = _read("phrases.toml")
ABSTRACTS = _read("abstracts.toml")
THEMES = list(PHRASES["themes"])
_SPECIALTIES = _read("medicine.toml")["specialties"]

CONDITIONS = [
    Condition(name, specialty, subspecialty, treatments.split(", "), tests.split(", "))
    for specialty, parts in _SPECIALTIES.items()
    for subspecialty, conditions in parts.items()
    if subspecialty != "share"
    for name, treatments, tests in conditions
]
SPECIALTY_OF = _numbered([condition.specialty for condition in CONDITIONS])
SUBSPECIALTY_OF = _numbered([condition.subspecialty for condition in CONDITIONS])
SHARE_OF = (
    np.array([_SPECIALTIES[condition.specialty]["share"] for condition in CONDITIONS])
    / np.bincount(SPECIALTY_OF)[SPECIALTY_OF]
)
