import numpy as np
import pandas as pd
import pytest
import torch

from mednet.gnn import Snapshot
from mednet.gnn.data.relations import DAY, HOUR, VIEWED
from mednet.gnn.models.base import Context, Model, Scorer
from mednet.gnn.ranking.audience import audience
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.trained import TrainedModel
from support.tiny import START

AGES = {  # of each doctor's views, likeliest visitor first
    "here now": [0, 60, 120],
    "newcomer": [],
    "daily": DAY * np.arange(1, 20),
    "once today": [20 * HOUR],
    "last week": [7 * DAY],
    "fan": [25 * DAY],
    "dormant": [400 * DAY],
    "never": [],
    "deactivated": [0],
}
IDS = pd.Index(sorted(AGES))


class OneFan(Model, Scorer):
    def fit(self, snapshot, context):
        pass

    def bind(self, snapshot, context):
        return self

    def score(self, task, doctors, questions):
        return torch.tensor(IDS[doctors] == "fan").float()[:, None].expand(-1, len(questions))


@pytest.fixture(scope="module")
def rescored():
    doctors = pd.DataFrame({"joined_at": START - 500 * DAY, "status": "active"}, IDS)
    doctors.loc["newcomer", "joined_at"], doctors.loc["deactivated", "status"] = START, "deactivated"
    rows = [(IDS.get_loc(id), n, START - age) for id, ages in AGES.items() for n, age in enumerate(ages)]
    views = pd.DataFrame(rows, columns=["source", "target", "first_at"])
    site = Snapshot.of({"doctor": doctors, "question": pd.DataFrame(index=range(20))}, {VIEWED: views})
    recommender = Recommender(TrainedModel("fan", OneFan(), START, 7), site, Context())

    def rescored(budget, changed=(), questions=()):
        return list(IDS[audience(recommender, IDS.get_indexer(changed), np.array(questions, int), budget)])

    return rescored


def test_the_likeliest_visitors_come_first_and_a_small_site_is_covered_whole(rescored):
    assert rescored(100) == list(AGES)[:-1]
    assert rescored(3) == list(AGES)[:3]


def test_those_who_acted_come_before_them_and_beyond_the_budget(rescored):
    assert rescored(3, ["never", "dormant"]) == ["dormant", "never", "here now"]
    assert rescored(0, ["never", "dormant", "deactivated"]) == ["dormant", "never"]


def test_a_new_question_reaches_its_likeliest_reader_and_leaves_room_for_visitors(rescored):
    assert rescored(5, ["never"], questions=[19]) == ["never", "fan", "here now", "newcomer", "daily"]
