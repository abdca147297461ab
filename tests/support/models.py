"""Models small enough for tests, and a small site that has a little of everything."""

import zlib

import numpy as np
import pandas as pd
import pytest

from mednet.gnn import Snapshot
from mednet.gnn.data.relations import ABOUT, ANSWERED, ASKED, CITES, COMMENTED, DAY, VIEWED, WROTE
from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid.evidence.evidence import Evidence
from mednet.gnn.models.hybrid.evidence.reader import TextReader
from mednet.gnn.models.hybrid.evidence.slow_state import SlowState
from mednet.gnn.models.hybrid.evidence.words import Words
from mednet.gnn.models.hybrid.training import trainer
from mednet.text.encoder import Encoder
from support.tiny import FIELDS, START

SMALL = {"width": 16, "epochs": 2}
QUICK = {
    "hybrid": {"cuts": 4, "lists": 100, "epochs": 3, "hidden": 16},
    "sage-two-stage": SMALL | {"answer_epochs": 2},
    "sage-single-stage": SMALL,
    "rgcn": SMALL,
    "ials": {"factors": [6, 8], "ridge": 1},
}


def take_few_steps(patch):
    """For tests in which every part of the default model must be trained, but none need learn much."""
    patch.setattr(trainer, "MIN_STEPS", 2)


def random_vectors(texts):
    vectors = np.array([np.random.default_rng(zlib.crc32(text.encode())).normal(size=16) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


WITH_ENCODER = Context(find_encoder=lambda: Encoder("random", random_vectors))


def reader_of(snapshot):
    return TextReader.fit(snapshot, "tfidf", WITH_ENCODER).bound(WITH_ENCODER)


def evidence_of(state, reader=None):
    words = Words(state, reader or reader_of(state.snapshot()))
    return Evidence(state, words, SlowState(state, words.arrays.vectors, state.now, Context()), 7)


def fitted(name, snapshot, seed=0, briefly=True, **settings):
    model = create_model(name, QUICK.get(name, {}) | settings)
    with pytest.MonkeyPatch.context() as patch:
        if briefly:
            take_few_steps(patch)
        model.fit(snapshot, Context(seed=seed))
    return model


def scores(model, snapshot):
    """For each task and for the visit, doctors x questions under their ids."""
    scorer = model.bind(snapshot, Context())
    doctors, questions = snapshot.doctors.index, snapshot.questions.index
    everyone = np.arange(len(doctors)), np.arange(len(questions))
    tables = {t: pd.DataFrame(scorer.score(t, *everyone), doctors, questions) for t in ("view", "answer")}
    tables["visit"] = pd.DataFrame(scorer.for_visit().score("view", *everyone), doctors, questions)
    return pd.concat(tables)


def busy_site(seed=0, doctors=80, questions=60, publications=30, days=120):
    """Nodes arrive throughout, and doctors mostly read in their own field."""
    random, fields = np.random.default_rng(seed), np.array(list(FIELDS))
    joined, asked = (START + np.sort(random.random(n)) ** 2 * days * DAY for n in (doctors, questions))
    own, about = random.integers(len(fields), size=doctors), random.integers(len(fields), size=questions)
    source, target = np.nonzero(
        random.random((doctors, questions)) < np.where(own[:, None] == about, 0.7, 0.1)
    )
    since = np.maximum(joined[source], asked[target])
    first_at = since + random.random(len(since)) * (START + days * DAY - since)
    views = pd.DataFrame({"source": source, "target": target, "first_at": first_at})
    views = views.assign(count=random.integers(1, 4, len(views)))

    def one_each(count, others, times, end="source"):
        ends = {end: np.arange(count), "target" if end == "source" else "source": others}
        return pd.DataFrame(ends | {"first_at": times})

    nodes = {
        "doctor": {"specialty": fields[own], "joined_at": joined},
        "question": {"title": [FIELDS[field] for field in fields[about]], "created_at": asked},
        "publication": {"published_at": np.full(publications, START)},
    }
    frames = {
        kind: pd.DataFrame(columns).rename(index=f"{kind}-{{}}".format) for kind, columns in nodes.items()
    }
    edges = {
        VIEWED: views,
        ANSWERED: views[::4],
        COMMENTED: views[1::7],
        ASKED: one_each(questions, random.integers(np.searchsorted(joined, asked).clip(1)), asked, "target"),
        ABOUT: one_each(questions, about, asked),
        CITES: one_each(questions, random.integers(publications, size=questions), asked),
        WROTE: one_each(publications, random.integers(5, size=publications), START, "target"),
    }
    return Snapshot.of(frames | {"topic": pd.DataFrame(index=fields)}, edges)
