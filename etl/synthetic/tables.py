"""The generated site as the tables that `import` reads, without the traits that drove it."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from .abstracts import AbstractWriter
from .activity import make_activity
from .doctors import Doctors, invite_experts, make_doctors, write_abouts
from .draws import Size
from .groups import GROUPS, OPEN, choose_audiences, memberships
from .literature import Literature, make_literature
from .questions import Questions, make_questions, write_answer, write_question
from .vocabulary import CONDITIONS, PHRASES, THEMES

NamedTables = Iterator[tuple[str, pa.Table | pa.RecordBatchReader]]
# No registry uses the prefix of these publications, so none can be taken for a real paper.
DOCTOR, QUESTION, ANSWER, PUBLICATION = "d", "q", "a", "synthetic:"
RETRACTED_SHARE = 0.001
PAPERS_PER_BATCH = 20_000


def site_tables(rng: np.random.Generator, size: Size, closed_share: float) -> NamedTables:
    # With streams of their own, these can change without changing the rest of a seed's site.
    profile_rng, paper_rng, group_rng = rng.spawn(3)
    doctors = make_doctors(rng, size)
    members = _doctor_table(rng, size, doctors)
    questions = make_questions(rng, size, doctors)
    audiences = choose_audiences(group_rng, questions, closed_share) if closed_share else None
    yield from _question_tables(rng, size, questions, audiences)
    events = make_activity(rng, size, doctors, questions)
    yield "activity", _activity_table(size, events)
    literature = make_literature(rng, size, doctors, questions, events["answer"])
    yield "doctors", _with_profiles(profile_rng, members, doctors, literature)
    yield "publications", _publication_table(paper_rng, size, literature)
    yield from _literature_tables(size, literature)
    yield "doctor_topics", _stance_table(rng, doctors)
    yield "answers", _answer_table(rng, size, questions, events["answer"])
    if audiences is not None:
        yield "doctor_groups", _group_table(memberships(audiences, questions, events))


def _ids(prefix: str, indices: object) -> pa.Array:
    numbers = np.asarray(indices)
    return pa.array([f"{prefix}{index + 1}" for index in range(numbers.max(initial=0) + 1)]).take(numbers)


def _doctor_table(rng: np.random.Generator, size: Size, doctors: Doctors) -> pa.Table:
    count = size.doctors
    first, last = (rng.choice(PHRASES[part].split(), count) for part in ("first_names", "last_names"))
    fields = [CONDITIONS[condition] for condition in doctors.interests[:, 0]]
    candour = rng.random(count)  # profiles are often left half filled
    return pa.table(
        {
            "id": _ids(DOCTOR, range(count)),
            "name": [f"{given} {family}" for given, family in zip(first, last, strict=True)],
            "specialty": pa.array(np.array([field.specialty for field in fields]), mask=candour < 0.04),
            "subspecialty": pa.array(np.array([field.subspecialty for field in fields]), mask=candour < 0.4),
            "status": doctors.status,
            "routable": rng.random(count) > 0.07,
            "joined_at": _times(size, doctors.joined),
        }
    )


def _with_profiles(
    rng: np.random.Generator, members: pa.Table, doctors: Doctors, literature: Literature
) -> pa.Table:
    members = members.append_column("about", pa.array(write_abouts(rng, doctors), pa.string()))
    is_expert = invite_experts(rng, doctors, literature.authors["doctor"].to_numpy())
    return members.append_column("is_expert", pa.array(is_expert))


def _stance_table(rng: np.random.Generator, doctors: Doctors) -> pa.Table:
    """A few follow their main interest, and fewer mute a theme. Neither has moved what they read."""
    everyone = rng.permutation(len(doctors.interests))
    following, muting = everyone[: len(everyone) // 30], everyone[: len(everyone) // 100]
    topics = [CONDITIONS[condition].name for condition in doctors.interests[following, 0]]
    return pa.table(
        {
            "doctor_id": _ids(DOCTOR, np.concatenate([following, muting])),
            "topic": [*topics, *rng.choice(THEMES, len(muting)).tolist()],
            "stance": ["follow"] * len(following) + ["mute"] * len(muting),
        }
    )


def _group_table(members: pd.DataFrame) -> pa.Table:
    return pa.table({"doctor_id": _ids(DOCTOR, members["doctor"]), "name": GROUPS[members["group"]]})


def _question_tables(
    rng: np.random.Generator, size: Size, questions: Questions, audiences: np.ndarray | None
) -> NamedTables:
    texts = [write_question(rng, *about) for about in zip(questions.condition, questions.theme, strict=True)]
    titles, bodies, topics = zip(*texts, strict=True)
    columns = {
        "id": _ids(QUESTION, range(size.questions)),
        "title": titles,
        "body": bodies,
        "author_id": _ids(DOCTOR, questions.author),
        "is_anonymous": rng.random(size.questions) < 0.12,
        "status": questions.status,
        "created_at": _times(size, questions.created),
    }
    if audiences is not None:
        columns["audience"] = pa.array(GROUPS[audiences], mask=audiences == OPEN)
    yield "questions", pa.table(columns)
    tagged = _ids(QUESTION, np.repeat(np.arange(size.questions), [len(tags) for tags in topics]))
    yield "question_topics", pa.table({"question_id": tagged, "topic": [t for tags in topics for t in tags]})


def _activity_table(size: Size, events: dict[str, pd.DataFrame]) -> pa.Table:
    log = pd.concat([rows.assign(kind=kind) for kind, rows in enumerate(events.values())])
    log = log.sort_values("time", kind="stable")
    return pa.table(
        {
            "doctor_id": _ids(DOCTOR, log["doctor"]),
            "question_id": _ids(QUESTION, log["question"]),
            "kind": pa.array(list(events)).take(log["kind"].to_numpy()),
            "occurred_at": _times(size, log["time"]),
        }
    )


def _answer_table(
    rng: np.random.Generator, size: Size, questions: Questions, events: pd.DataFrame
) -> pa.Table:
    """The text of each `answer` event. Most askers accept the answer that has the most votes."""
    events = events.assign(votes=rng.geometric(0.25, len(events)) - 1).sort_values("time", kind="stable")
    is_best = ~events.sort_values("votes", ascending=False, kind="stable")["question"].duplicated()
    asked = events["question"].to_numpy()
    subjects = zip(questions.condition[asked].tolist(), questions.theme[asked].tolist(), strict=True)
    return pa.table(
        {
            "id": _ids(ANSWER, range(len(events))),
            "question_id": _ids(QUESTION, asked),
            "doctor_id": _ids(DOCTOR, events["doctor"]),
            "body": [write_answer(rng, *about) for about in subjects],
            "votes": events["votes"].to_numpy(),
            "is_accepted": is_best[events.index].to_numpy() & (rng.random(len(events)) < 0.6),
            "created_at": _times(size, events["time"]),
        }
    )


def _publication_table(rng: np.random.Generator, size: Size, literature: Literature) -> pa.RecordBatchReader:
    """Written a batch at a time, since a million abstracts take gigabytes."""
    ids = _ids(PUBLICATION, range(size.publications))
    writer = AbstractWriter(rng, literature)

    def batch(start: int) -> pa.RecordBatch:
        papers = slice(start, start + PAPERS_PER_BATCH)
        abstracts, keywords = writer.write(papers)
        return pa.record_batch(
            {
                "id": ids[papers],
                "title": literature.titles[papers],
                "published_at": _times(size, literature.published[papers]),
                "abstract": abstracts,
                "keywords": keywords,
                "is_retracted": rng.random(len(abstracts)) < RETRACTED_SHARE,
            }
        )

    batches = map(batch, range(0, size.publications, PAPERS_PER_BATCH))
    first = next(batches)
    return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))


def _literature_tables(size: Size, literature: Literature) -> NamedTables:
    authors, citations = literature.authors, literature.citations
    tables = {
        "publication_authors": {
            "publication_id": _ids(PUBLICATION, authors["publication"]),
            "doctor_id": _ids(DOCTOR, authors["doctor"]),
        },
        "citations": {
            "question_id": _ids(QUESTION, citations["question"]),
            "publication_id": _ids(PUBLICATION, citations["publication"]),
            "cited_at": _times(size, citations["time"]),
        },
    }
    return ((name, pa.table(columns)) for name, columns in tables.items())


def _times(size: Size, days: object) -> pa.Array:
    return pa.array(size.timestamps(np.asarray(days)), pa.timestamp("s", "UTC"))
