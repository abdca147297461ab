"""The vectors of the questions' passages, a byte to a number."""

from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np
import simsimd

from ..encoder import Encoder

ANSWER_CREDIT = 0.9  # a question that is about a thing comes before an answer that is
SHORTLIST = 20  # passages by their signs, for each question that is wanted
FREE = -1


class MeaningIndex:
    """A question is known by its row. Its passages wait until some process has encoded them."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._waiting = encoder, dict[int, Mapping[str, bool]]()
        self._vectors, self._signs = np.zeros((0, 0), np.int8), np.zeros((0, 0), np.uint8)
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

    def nearest(self, vector: np.ndarray, count: int, with_answers: bool, hidden: Iterable[int]) -> list[int]:
        """So many questions, or fewer. The signs alone are compared first, which are an eighth as large."""
        if not self._slots:
            return []
        differing = np.asarray(simsimd.cdist(_signs(vector[None]), self._signs, "hamming", dtype="bin8"))[0]
        is_left_out = np.isin(self._owners, [FREE, *hidden])
        slots = np.flatnonzero(~is_left_out & (with_answers | ~self._is_answer))
        slots = _least(slots, differing[slots], SHORTLIST * count)
        slots = slots[np.argsort(-self._cosines(vector, slots, with_answers))]
        return list(dict.fromkeys(self._owners[slots].tolist()))[:count]

    def cosines(self, vector: np.ndarray, rows: Iterable[int], with_answers: bool) -> dict[int, float]:
        """Of each question's nearest passage. One without vectors is left out."""
        slots = np.array([slot for row in rows for slot in self._slots.get(row, ())], int)
        cosines = self._cosines(vector, slots, with_answers)
        rising = np.argsort(cosines)
        return dict(zip(self._owners[slots[rising]].tolist(), cosines[rising].tolist(), strict=True))

    def _cosines(self, vector: np.ndarray, slots: np.ndarray, with_answers: bool) -> np.ndarray:
        if not len(slots):
            return np.zeros(0)
        distances = np.asarray(simsimd.cdist(_quantised(vector[None]), self._vectors[slots], "cosine"))[0]
        return (1 - distances) * np.where(self._is_answer[slots], ANSWER_CREDIT * with_answers, 1)

    def _store(self, row: int, vectors: np.ndarray) -> None:
        is_answer = np.array(list(self._waiting.pop(row).values()), bool)
        if not vectors.any():
            return
        is_read = vectors.any(axis=1)
        vectors, is_answer = vectors[is_read], is_answer[is_read]
        if len(self._free) < len(vectors):
            self._grow(len(vectors) + len(self._owners) // 8, vectors.shape[1])
        slots = self._slots[row] = [self._free.pop() for _ in vectors]
        self._vectors[slots], self._owners[slots] = _quantised(vectors), row
        self._signs[slots], self._is_answer[slots] = _signs(vectors), is_answer

    def _grow(self, count: int, width: int) -> None:
        self._free += range(len(self._owners), len(self._owners) + count)
        self._vectors = np.vstack([self._vectors.reshape(-1, width), np.zeros((count, width), np.int8)])
        signs = _signs(self._vectors[-count:])
        self._signs = np.vstack([self._signs.reshape(-1, signs.shape[1]), signs])
        self._owners = np.append(self._owners, np.full(count, FREE, np.int32))
        self._is_answer = np.append(self._is_answer, np.zeros(count, bool))


def _quantised(vectors: np.ndarray) -> np.ndarray:
    return np.rint(127 * vectors / np.abs(vectors).max(1, keepdims=True)).astype(np.int8)


def _signs(vectors: np.ndarray) -> np.ndarray:
    return np.packbits(vectors > 0, axis=1)


def _least(items: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return items[np.argpartition(values, count)[:count]] if len(items) > count else items
