"""Which questions are like one another. It needs no trained model."""

from collections.abc import Iterator
from typing import cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

from ...text.encoder import Encoder
from ...text.markup import plain_text
from ..algebra.rows import chunks, dense_product
from ..compiled import compiled
from ..data.relations import ABOUT, ANSWERED, CITES, COMMENTED, VIEWED
from ..data.rules import CROWD
from ..data.snapshot import Snapshot, ends
from ..features.question_rows import QuestionRows
from ..features.text import BUCKETS, hashed, sentence_vectors, term_counts
from ..state.events import flags
from ..state.ragged import Rows, last, row
from ..state.state import State
from .top import Top, best

# The weight of each cosine. Letters, in runs of four, match what stemming does not: typos, drugs, compounds.
WORDS, LETTERS, TOPICS, PAPERS, READERS, MEANING = 0.5, 0.5, 0.25, 0.25, 0.5, 1.0
DOUBT = 3  # imagined readers of each question who share nothing
LAST_EVENTS = 256  # of each doctor, which bounds the work
COMMON_RUN = 1000  # questions: letters that are in more say little, and cost the most
PUBLIC = flags(ANSWERED, COMMENTED)  # anyone on the site can see who did these
LEAST_SCORE = 0.02
COLUMNS = ["question_id", "related_id", "rank", "score"]

Related = list[tuple[str, int, float, str]]  # a question's id, rank, score and title


class Relatedness:
    """A sum of cosines, which much reading up to doubles. It follows the state, for one thread at a time.

    Terms stay as rare as at the start.
    """

    def __init__(self, state: State, encoder: Encoder | None = None) -> None:
        self._state, self._encoder, self._rarities = state, encoder, list[np.ndarray]()
        self._content, self._vectors = QuestionRows(state, self._weighted), QuestionRows(state, self._encoded)
        self._inverted, self._postings = None, sp.csr_array((0, 0))
        self._current()

    def scores(self, questions: np.ndarray) -> np.ndarray:
        """These questions x all."""
        scores = self._alike(questions)
        with self._state.lock:
            readers = self._state.timelines.readers.rows.sizes[: scores.shape[1]].astype(np.float32)
            weights = np.sqrt(READERS / (readers + DOUBT))
            scores += self._shared_readers(questions)[:, : len(readers)] * weights[questions, None] * weights
        scores[np.arange(len(questions)), questions] = 0
        # Fame counts less the more alike two questions are, so that none outranks an unread copy.
        fame = np.log1p(readers) / np.log1p(readers.max(initial=CROWD))
        room = (1 - scores / (WORDS + LETTERS + MEANING * bool(self._encoder))).clip(min=0)
        return scores * (1 + fame * room)

    def lists(self, questions: np.ndarray, k: int) -> Iterator[tuple[list[str], pd.DataFrame]]:
        """For anyone to see, a few questions at a time: their ids, and rows with `COLUMNS`.

        A closed question has none, since they would tell its subject.
        """
        ids, placements = self._state.questions.ids, self._state.placements
        for rows in chunks(questions, self._state.questions.count):
            found = _best(self.scores(rows) * ~placements.closed[rows, None], placements.public, k)
            owners, places = np.nonzero(found.indexes >= 0)
            values = (
                ids[rows[owners]],
                ids[found.indexes[owners, places]],
                places + 1,
                found.scores[owners, places],
            )
            yield (
                ids[rows].tolist(),
                pd.DataFrame(dict(zip(COLUMNS, values, strict=True))).astype({"score": float}),
            )

    def titled(self, scores: np.ndarray, is_shown: np.ndarray, k: int) -> Related:
        """The best of one row of scores."""
        [rows], [values], questions = *_best(scores, is_shown, k), self._state.questions
        ids, titles = questions.ids[rows[rows >= 0]], questions["title"][rows[rows >= 0]]
        return list(zip(ids, range(1, k + 1), values.tolist(), titles, strict=False))

    def _current(self) -> tuple[sp.csr_array, np.ndarray]:
        content = self._content.current()
        return content, self._vectors.current()[: len(content.indptr) - 1]

    def _alike(self, questions: np.ndarray) -> np.ndarray:
        content, vectors = self._current()
        if self._inverted is not content:
            self._inverted, self._postings = content, content.T.tocsr()
        scores = dense_product(content[questions], self._postings)
        if self._encoder:
            scores += MEANING * (vectors[questions] @ vectors.T).clip(min=0) ** 2
        return scores

    def _shared_readers(self, questions: np.ndarray) -> np.ndarray:
        """Unless a crowd has read both, only public acts count: a link would tell what one doctor read."""
        events, questions = self._state.timelines.arrays, questions.astype(np.int64)
        readers = _shared(events.readers, events.history, flags(VIEWED), questions)
        writers = _shared(events.responses, events.history, PUBLIC, questions)
        return np.where(readers >= CROWD, readers, writers)

    def _weighted(self, questions: Snapshot) -> sp.csr_array:
        """Side by side, so that one product sums the cosines."""
        blocks, parts = _counts(questions), []
        if not self._rarities:
            self._rarities = [_rarity(block) for block in blocks]
            self._rarities[1][np.bincount(blocks[1].indices, minlength=BUCKETS) > COMMON_RUN] = 0
        for block, rarity, weight in zip(
            blocks, self._rarities, (WORDS, LETTERS, TOPICS, PAPERS), strict=True
        ):
            block.data *= rarity[block.indices]
            block.eliminate_zeros()
            parts.append(normalize(block) * weight**0.5 if block.nnz else block)
        return cast(sp.csr_array, sp.csr_array(sp.hstack(parts, format="csr"), dtype=np.float32))

    def _encoded(self, questions: Snapshot) -> np.ndarray:
        if self._encoder:
            return sentence_vectors(questions, self._encoder)
        return np.zeros((len(questions.questions), 0), np.float32)


def _best(scores: np.ndarray, is_shown: np.ndarray, k: int) -> Top:
    return best(scores, is_shown[: scores.shape[1]] & (scores >= LEAST_SCORE), min(k, scores.shape[1]))


@compiled
def _shared(actors: Rows, history: Rows, is_counted: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """These questions x all: how many doctors have acted on both."""
    shared = np.zeros((len(questions), len(actors.sizes)), np.float32)
    last_question, last_turn, turn = np.full(len(history.sizes), -1), np.full(len(actors.sizes), -1), 0
    for at, question in enumerate(questions):
        for actor in row(actors, question):
            if is_counted[actor.kind] and last_question[actor.node] != at:  # a doctor may have acted twice
                last_question[actor.node], turn = at, turn + 1
                for event in last(history, actor.node, LAST_EVENTS):
                    if is_counted[event.kind] and last_turn[event.node] != turn:
                        last_turn[event.node] = turn
                        shared[at, event.node] += 1
    return shared


def _counts(questions: Snapshot) -> list[sp.csr_array]:
    """Each is `BUCKETS` wide, however many topics and papers there come to be."""
    runs = HashingVectorizer(
        analyzer="char_wb", ngram_range=(4, 4), n_features=BUCKETS, strip_accents="unicode"
    )
    runs.set_params(binary=True, norm=None, alternate_sign=False)
    titles = map(plain_text, questions.questions["title"])
    blocks = [term_counts(questions, stem=True), hashed(runs, titles)]
    for sources, targets in (ends(questions.edges[relation]) for relation in (ABOUT, CITES)):
        blocks.append(sp.csr_array((np.ones(len(sources)), (sources, targets % BUCKETS)), blocks[0].shape))
    return blocks


def _rarity(block: sp.csr_array) -> np.ndarray:
    frequency = np.bincount(block.indices, minlength=BUCKETS)
    return (1 + np.log(len(block.indptr) / (1 + frequency))).astype(np.float32)
