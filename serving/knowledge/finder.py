"""Who knows about a question or a text. It needs no model, release or graph."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...etl.rules import IS_CLOSED_SQL
from ...text.knowledge.query import WorkQuery
from ...text.knowledge.scores import LEAST_MATCH, POOLING, Evidence, Knower, best_first, matches
from ...text.knowledge.works import Work, WorkId
from ...text.markup import plain_text
from ...text.search.query import Concept, spelled_out
from ...text.terms import terms
from ..wording import KNOWLEDGE_SENTENCES, shortened
from .doctors import Profile, askable, doctors_by_field, keys_of_members, members_of
from .library import Library
from .reading import read_rows, read_works
from .results import Specialist, UnknownQuestion
from .sources import PAPERS, Source
from .specialties import Specialties

WITNESSES = 3  # the best works by words, which say what an abbreviation means here
TITLE = 0.5  # the weight of its vector, beside that of the whole question
ENOUGH = 10  # doctors; if fewer have works on a subject, others are given for their specialty alone
QUESTION = f"""
    SELECT {IS_CLOSED_SQL}, coalesce(title, ''),
           ARRAY(SELECT topic FROM mednet.question_topics WHERE question_id = id ORDER BY 1),
           coalesce(body, '')
    FROM mednet.questions AS q WHERE id = %(question)s"""


class _Shortlist(NamedTuple):
    """Of one source: works by their words' scores, the best first, their authors, and the first few whole."""

    source: Source
    words: dict[WorkId, float]
    authors: list[Any]
    works: list[Work]


class ExpertFinder:
    """The caller has the `library` catch up, between searches."""

    def __init__(self, library: Library) -> None:
        self.library, self._site = library, library.site

    def for_question(self, question_id: str, k: int, most_encoded: int = PAPERS.encoded) -> list[Specialist]:
        """Only doctors who may be asked it. Up to `most_encoded` papers are newly encoded, at 20 ms each."""
        if not (rows := read_rows(self._site, QUESTION, question=question_id)):
            raise UnknownQuestion
        [(is_closed, *texts)] = rows
        return self._find(Work(question_id, "", 0, *texts), k, most_encoded, is_closed)

    def for_text(self, text: str, k: int) -> list[Specialist]:
        return self._find(Work("", "", 0, "", (), text), k, PAPERS.encoded)

    def _find(self, question: Work, k: int, most_encoded: int, is_closed: bool = False) -> list[Specialist]:
        heading = self.library.concepts("\n".join([plain_text(question.title), *question.topics]))
        body = self.library.concepts(plain_text(question.body))
        if not (concepts := [*heading, *body]):
            return []
        question_id = question.key or None
        shortlists, profiles = self._shortlists(heading, body, question_id, is_closed)
        vector = self._meaning(question, concepts, shortlists)
        evidence = list[Evidence]()
        for shortlist in shortlists:
            evidence += self._evidence(shortlist, vector, most_encoded)

        specialties = Specialties(concepts, vector, self.library.encoder)
        if len({each.doctor_id for each in evidence if each.match >= LEAST_MATCH}) < min(k, ENOUGH):
            ids = members_of(self._site, question.key) if is_closed else self._in_fitting_fields(specialties)
            profiles |= askable(self._site, ids, question_id)
        evidence += specialties.evidence(list(profiles.values()))
        return [_specialist(knower, profiles) for knower in best_first(evidence)[:k]]

    def _in_fitting_fields(self, specialties: Specialties) -> list[str]:
        by_field = doctors_by_field(self._site, ENOUGH)
        return [id for field in specialties.fitting(by_field) for id in by_field[field]]

    def _shortlists(
        self, heading: Sequence[Concept], body: Sequence[Concept], question_id: str | None, is_closed: bool
    ) -> tuple[list[_Shortlist], dict[str, Profile]]:
        readers = self.library.readers()
        query = WorkQuery(heading, body, list(readers.values()))
        found = []
        for source, reader in readers.items():
            among = keys_of_members(self._site, source, question_id) if question_id and is_closed else None
            words = reader.best(query.of(reader), source.depth, source.encoded, among)
            keys, parts = [key for key, _ in words], [part for _, part in words]
            authors = read_rows(self._site, source.authors, keys=keys, parts=parts) if keys else []
            found.append((source, words, authors))
        profiles = askable(self._site, {row.doctor_id for *_, rows in found for row in rows}, question_id)
        shortlists = [
            self._shortlist(source, words, [row for row in rows if row.doctor_id in profiles])
            for source, words, rows in found
        ]
        return shortlists, profiles

    def _shortlist(self, source: Source, words: Mapping[WorkId, float], authors: list[Any]) -> _Shortlist:
        """One doctor's many papers on a subject must not keep all others from being read."""
        authors.sort(key=lambda row: (-words[row.key, row.part], row.key, row.part))
        counts, kept = Counter[str](), []
        for row in authors:
            counts[row.doctor_id] += 1
            if counts[row.doctor_id] <= 2 * len(POOLING):
                kept.append(row)
        scores = {(row.key, row.part): words[row.key, row.part] for row in kept}
        chosen = list(scores)[: source.encoded] if self.library.encoder else []
        works = {work.id: work for work in read_works(self._site, source, [key for key, _ in chosen])}
        return _Shortlist(source, scores, kept, [works[id] for id in chosen if id in works])

    def _meaning(
        self, question: Work, concepts: Sequence[Concept], shortlists: Sequence[_Shortlist]
    ) -> np.ndarray | None:
        if not (encoder := self.library.encoder):
            return None
        scored = [(each.words[work.id], work) for each in shortlists for work in each.works[:WITNESSES]]
        witnesses = (set(terms(work.passage)) for _, work in sorted(scored, reverse=True)[:WITNESSES])
        [vector] = encoder.encode([spelled_out(question.paper_passage, concepts, witnesses)])
        if question.title and question.body:  # which may be a long case, while the title says what is asked
            vector = vector + TITLE * encoder.encode([plain_text(question.title)])[0]
        return vector / np.linalg.norm(vector) if vector.any() else None

    def _evidence(
        self, shortlist: _Shortlist, vector: np.ndarray | None, most_encoded: int
    ) -> Iterator[Evidence]:
        source, words, authors, works = shortlist
        vectors = {} if vector is None else self.library.vectors(source, works, most_encoded)
        cosines = [vectors[id] @ vector if id in vectors else np.nan for id in words]
        found = matches(np.array(list(words.values())), np.array(cosines))
        match_of = dict(zip(words, found.tolist(), strict=True))
        for row in authors:
            named, match = row.key if source.is_named else None, match_of[row.key, row.part]
            yield Evidence(row.doctor_id, source.reason, named, row.title, source.weight(row), match)


def _specialist(knower: Knower, profiles: Mapping[str, Profile]) -> Specialist:
    score, best = knower
    profile = profiles[best.doctor_id]
    words = KNOWLEDGE_SENTENCES[best.reason].format(shortened(best.title or best.reason_id or ""))
    return Specialist(
        profile.id,
        score,
        best.reason,
        best.reason_id,
        words,
        profile.name,
        profile.specialty,
        profile.is_expert,
        best.is_real,
    )
