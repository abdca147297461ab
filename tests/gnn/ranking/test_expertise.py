import numpy as np
import pandas as pd
import pytest
import torch

from mednet.gnn import Snapshot
from mednet.gnn.data.caps import Caps
from mednet.gnn.data.relations import ABOUT, ANSWERED, CITES, SAVED, VIEWED, WROTE
from mednet.gnn.models.base import Context, Model, Reasons, Scorer
from mednet.gnn.ranking import routing
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.routing import plan_routes
from mednet.gnn.ranking.trained import TrainedModel

QUESTIONS = {
    "asked": "Antibiotics for endocarditis in pediatric cardiology",
    "twin": "Antibiotics for endocarditis in pediatric cardiology",
    "alike": "Which antibiotic treats endocarditis?",
    "removed": "Antibiotics and endocarditis",
    "tagged": "Ross procedure outcomes",
    "other": "Migraine aura",
    "obscure": "Scurvy",
}
SPECIALTIES = {  # the model prefers them in this order
    "busy": "Pediatric Surgery",
    "reader": "",
    "hidden": "",
    "specialist": "Cardiology",
    "same topic": "",
    "like words": "",
    "author": "Cardiology",
}
EVIDENCE = {
    "specialist": ("specialty", None),
    "same topic": ("topic", "valves"),
    "like words": ("answered_similar", "alike"),
    "author": ("cites_you", "paper"),
}
PAIRS = {
    ANSWERED: [("busy", "other"), ("hidden", "removed"), ("same topic", "tagged"), ("like words", "alike")],
    VIEWED: [("reader", "alike"), ("reader", "tagged"), ("reader", "asked"), ("specialist", "other")],
    SAVED: [("reader", "alike")],
    ABOUT: [("asked", "valves"), ("twin", "valves"), ("tagged", "valves"), ("removed", "valves")],
    CITES: [("asked", "paper"), ("twin", "paper")],
    WROTE: [("author", "paper")],
}


class InOrder(Model, Scorer):
    reason = "active"

    def fit(self, snapshot, context):
        pass

    def bind(self, snapshot, context):
        return self

    def score(self, task, doctors, questions):
        return -torch.tensor(doctors).float()[:, None].expand(-1, len(questions))

    def explain_experts(self, task, questions, lists):
        return Reasons.all(self.reason, lists.shape)


@pytest.fixture(scope="module")
def recommender():
    nodes = {
        "doctor": pd.DataFrame({"specialty": SPECIALTIES}),
        "question": pd.DataFrame({"title": QUESTIONS, "status": {"removed": "removed"}}),
        "topic": pd.DataFrame(index=["valves"]),
        "publication": pd.DataFrame(index=["paper"]),
    }
    edges = {
        relation: pd.DataFrame(
            [
                (nodes[relation.source].index.get_loc(a), nodes[relation.target].index.get_loc(b), 1)
                for a, b in pairs
            ],
            columns=["source", "target", "first_at"],
        )
        for relation, pairs in PAIRS.items()
    }
    return Recommender(TrainedModel("in order", InOrder(), 1, 7), Snapshot.of(nodes, edges), Context())


def routes(recommender, ids, per_question, full=(), **options):
    existing = pd.DataFrame({"question_id": "other", "doctor_id": list(full), "rank": 1})
    questions = recommender.snapshot.questions.index.get_indexer(ids)
    return plan_routes(recommender, questions, existing, per_question, caps=Caps(1), **options)


def reasons(rows):
    return {r.doctor_id: (r.reason, None if pd.isna(r.reason_id) else r.reason_id) for r in rows.itertuples()}


def test_public_evidence_comes_before_likelihood_and_is_the_reason(recommender):
    found = routes(recommender, ["asked"], 5)

    assert reasons(found) == EVIDENCE | {"busy": ("active", None)}
    assert found[["doctor_id", "rank"]].values.tolist()[-1] == ["busy", 5]
    assert list(routes(recommender, ["asked"], 1, prefer_evidence=False)["doctor_id"]) == ["busy"]
    assert list(recommender.experts(np.array([0]), 1)["doctor_id"]) == ["busy"]


def test_others_are_asked_only_when_nobody_with_evidence_has_room(recommender):
    assert list(routes(recommender, ["asked"], 1, full=list(EVIDENCE)[:3])["doctor_id"]) == ["author"]
    assert list(routes(recommender, ["asked"], 1, full=EVIDENCE)["doctor_id"]) == ["busy"]
    assert list(routes(recommender, ["obscure"], 1)["doctor_id"]) == ["busy"]
    assert routes(recommender, ["asked"], 1, full=SPECIALTIES).empty


def test_evidence_beyond_the_first_offers_is_found(recommender, monkeypatch):
    monkeypatch.setattr(routing, "DEPTHS", (2, 2))

    assert sorted(routes(recommender, ["asked", "twin"], 2)["doctor_id"]) == sorted(EVIDENCE)


def test_a_personal_reason_of_the_model_stays(recommender, monkeypatch):
    monkeypatch.setattr(InOrder, "reason", "its own")

    assert reasons(routes(recommender, ["asked"], 1)) == {"specialist": ("its own", None)}
