import numpy as np
import pandas as pd
import pytest
import torch

from mednet.gnn import Snapshot
from mednet.gnn.data.change import Change, EdgeChange
from mednet.gnn.data.relations import DAY, HOUR, VIEWED
from mednet.gnn.models.base import Context, Model, Scorer
from mednet.gnn.ranking.live import LiveRecommender
from mednet.gnn.ranking.trained import TrainedModel
from support.tiny import START

AGES = {  # of each doctor's views, likeliest visitor first
    "here now": [0, 60, 120],
    "newcomer": [],
    "daily": DAY * np.arange(1, 20),
    "once today": [20 * HOUR],
    "last week": [7 * DAY],
    "dormant": [400 * DAY],
    "fan": [],
    "deactivated": [0],
}
IDS = pd.Index(sorted(AGES))
SERVED = list(AGES)[:-1]


class OneFan(Model, Scorer):
    def fit(self, snapshot, context):
        pass

    def bind(self, snapshot, context):
        self.ids = snapshot.doctors.index
        return self

    def score(self, task, doctors, questions):
        return torch.tensor(self.ids[doctors] == "fan").float()[:, None].expand(-1, len(questions))


@pytest.fixture
def live():
    doctors = pd.DataFrame({"joined_at": START - 500 * DAY, "status": "active"}, IDS)
    doctors.loc["newcomer", "joined_at"], doctors.loc["deactivated", "status"] = START, "deactivated"
    rows = [(IDS.get_loc(id), n, START - age) for id, ages in AGES.items() for n, age in enumerate(ages)]
    views = pd.DataFrame(rows, columns=["source", "target", "first_at"])
    site = Snapshot.of({"doctor": doctors, "question": pd.DataFrame(index=range(20))}, {VIEWED: views})
    return LiveRecommender(TrainedModel("fan", OneFan(), START, 7), site, Context())


def view(doctor, question, at):
    edge = pd.DataFrame({"source": [doctor], "target": question, "first_at": at, "count": 1, "last_at": at})
    return Change(edges={VIEWED: EdgeChange({"source": [doctor], "target": [question]}, edge)})


def test_the_likeliest_visitors_come_first(live):
    assert live.doctor_ids() == live.visitors() == SERVED
    assert live.visitors(3) == SERVED[:3]
    live.take(view("dormant", "5", START + 5 * HOUR))
    assert live.doctor_ids()[0] == "dormant"


def test_a_fresh_list_is_due_again_once_the_site_moves_but_after_older_ones(live):
    [lists] = live.lists(["here now", "deactivated", "unknown"])
    assert lists.doctor_ids == ["here now"]
    assert live.visitors() == SERVED[1:]
    live.take(view("daily", "19", START))
    assert live.visitors().index("here now") > live.visitors().index("once today")


def test_a_new_question_reaches_its_likeliest_reader_however_long_they_have_been_away(live):
    assert live.readers(["19", "unknown"], 1) == ["fan"]
    assert sorted(live.readers(["19"], 100)) == sorted(SERVED)


def test_the_site_has_a_list_for_anyone(live):
    assert live.site_list().groupby("task").size().to_dict() == {"view": 20, "answer": 20}
