"""Papers' abstracts and keywords, which agree with their titles."""

from collections.abc import Iterator

import numpy as np

from .literature import Literature
from .vocabulary import ABSTRACTS, CONDITIONS, PHRASES

_SYLLABLES = [start + end for start in "bcdfghklmnprstvz" for end in ("a", "e", "i", "o", "u", "ar", "en")]
# A rare word is a made-up stem, written as one of these.
_RARE_WORDS = {
    "acronym": str.upper,
    "marker": "{}lin".format,
    "place": lambda stem: f"{stem.title()}ville",
    "town": lambda stem: f"{stem.title()}berg",
    "eponym": lambda stem: f"{stem.title()}son",
}
_RANGES = {
    "patients": (40, 6000),
    "years": (3, 16),
    "studies": (5, 40),
    "age": (34, 78),
    "few": (2, 12),
    "share": (15, 60),
    "most": (75, 100),
    "registration": (10**7, 10**8),
}


class AbstractWriter:
    """Rare words follow Zipf's law, so that a word index grows as it would with real text."""

    def __init__(self, rng: np.random.Generator, literature: Literature) -> None:
        self._rng = rng
        self._literature = literature
        stems = [_stem(number) for number in range(len(literature.titles) // 3)]
        self._rare = {name: _objects(list(map(write, stems))) for name, write in _RARE_WORDS.items()}

    def write(self, papers: slice) -> tuple[list[str], list[str]]:
        """The abstracts and the keywords of these papers."""
        subjects = self._literature.subjects[papers].tolist()
        outlines = self._outlines(len(subjects))
        fillers = self._fillers(len(subjects))
        abstracts, keywords = [], []
        for (condition, phrase, pick), outline, words in zip(subjects, outlines, fillers, strict=True):
            about, design = CONDITIONS[condition], ABSTRACTS["designs"][phrase]
            words |= about.words(pick)
            words["subject"] = words["treatment" if "{treatment}" in PHRASES["papers"][phrase] else "test"]
            words["design"] = design["sentence"].format_map(words)
            abstracts.append(outline.format_map(words))
            keywords.append(f"{about.name}; {words['subject']}; {about.subspecialty}; {design['keyword']}")
        return abstracts, keywords

    def _outlines(self, count: int) -> Iterator[str]:
        """Whole abstracts, with their blanks still to be filled."""
        parts = []
        for heading, places in ABSTRACTS["sections"].items():
            parts.append([f"{heading}:"] * count)
            parts.extend(self._choose(sentences, count) for sentences in places)
        return map(" ".join, zip(*parts, strict=True))

    def _fillers(self, count: int) -> Iterator[dict[str, object]]:
        columns = self._estimates(count)
        for name, (low, high) in _RANGES.items():
            columns[name] = self._rng.integers(low, high, count).tolist()
        for name, listed in ABSTRACTS["choices"].items():
            columns[name] = self._choose([choice.strip() for choice in listed.split(",")], count)
        for name, words in self._rare.items():
            ranks = len(words) ** self._rng.random(count)
            columns[name] = words[ranks.astype(int) - 1].tolist()
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def _estimates(self, count: int) -> dict[str, list]:
        """A ratio inside its interval, and a P value."""
        hundredths = _objects([f"{number / 100:.2f}" for number in range(100)])
        ratio = self._rng.integers(45, 85, count)
        margin = self._rng.integers(4, 15, count)
        return {
            "ratio": hundredths[ratio].tolist(),
            "low": hundredths[ratio - margin].tolist(),
            "high": hundredths[ratio + margin].tolist(),
            "p": self._choose([f"0.{number:03}" for number in range(1, 50)], count),
        }

    def _choose(self, choices: list[str], count: int) -> list[str]:
        return self._rng.choice(_objects(choices), count).tolist()


def _stem(number: int) -> str:
    """A different word for each number. All have three syllables, so that few are real words."""
    base = len(_SYLLABLES)
    scattered = (number + 1) * 1_000_003 % base**3
    return "".join(_SYLLABLES[scattered // base**place % base] for place in range(3))


def _objects(texts: list[str]) -> np.ndarray:
    return np.array(texts, dtype=object)
