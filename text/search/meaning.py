"""The vectors of the questions' passages, a byte to a number, so that a search can read them all."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import simsimd

from ..encoder import Encoder

ANSWER_CREDIT = 0.9  # a question that is about a thing comes before an answer that is
FREE = -1


class MeaningIndex:
    """A question is known by its row. Its passages wait until some process has encoded them."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._waiting = encoder, dict[int, Mapping[str, bool]]()
        self._vectors = np.zeros((0, 0), np.int8)
        self._owners, self._is_answer = np.zeros(0, np.int32), np.zeros(0, bool)
        self._slots, self._free = dict[int, list[int]](), list[int]()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def add(self, row: int, passages: Mapping[str, bool]) -> None:
        """`passages` says of each whether it is an answer."""
        self._waiting[row] = passages

    def remove(self, row: int) -> None:
        self._waiting.pop(row, None)
        slots = self._slots.pop(row, [])
        self._owners[slots] = FREE
        self._free += slots

    def take_kept(self, count: int) -> None:
        """Of so many that came last, those whose vectors are all kept."""
        rows = list(islice(reversed(self._waiting), count))
        kept = self.encoder.kept(text for row in rows for text in self._waiting[row])
        for row in rows:
            if all(text in kept for text in self._waiting[row]):
                self._store(row, np.array([kept[text] for text in self._waiting[row]], np.float32))

    def encode_newest(self) -> None:
        row = next(reversed(self._waiting))
        self._store(row, self.encoder.vectors(list(self._waiting[row])))

    def cosines(self, text: str, rows: int, with_answers: bool) -> np.ndarray:
        """Of each question's nearest passage, or NaN if it has no vectors."""
        best = np.full(rows + 1, np.nan, np.float32)  # the last takes the free slots
        if len(self._owners):
            distances = simsimd.cdist(_quantised(self.encoder.encode([text])), self._vectors, "cosine")
            credits = np.where(self._is_answer, ANSWER_CREDIT * with_answers, 1)
            np.fmax.at(best, self._owners, ((1 - np.asarray(distances)[0]) * credits).astype(np.float32))
        return best[:rows]

    def _store(self, row: int, vectors: np.ndarray) -> None:
        passages = self._waiting.pop(row)
        if not passages:
            return
        if len(self._free) < len(passages):
            self._grow(len(passages) + len(self._owners) // 8, vectors.shape[1])
        slots = self._slots[row] = [self._free.pop() for _ in passages]
        self._vectors[slots], self._owners[slots] = _quantised(vectors), row
        self._is_answer[slots] = list(passages.values())

    def _grow(self, count: int, width: int) -> None:
        self._free += range(len(self._owners), len(self._owners) + count)
        self._vectors = np.vstack([self._vectors.reshape(-1, width), np.zeros((count, width), np.int8)])
        self._owners = np.append(self._owners, np.full(count, FREE, np.int32))
        self._is_answer = np.append(self._is_answer, np.zeros(count, bool))


def _quantised(vectors: np.ndarray) -> np.ndarray:
    return np.rint(127 * vectors / np.abs(vectors).max(1, keepdims=True)).astype(np.int8)
