"""What the default model does only on a large site, forced on a small one."""

import numpy as np
import pandas as pd
import pytest
import torch

from mednet.gnn.data import snapshot
from mednet.gnn.data.eligibility import Eligibility
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid import links, tiers
from mednet.gnn.ranking.audience import by_recency
from mednet.gnn.ranking.recommender import ListOptions, Recommender
from mednet.gnn.ranking.trained import TrainedModel
from support.fake_gpu import fake_gpu
from support.models import busy_site, fitted

SITE = busy_site(doctors=60, questions=400)
EVERYONE = np.arange(len(SITE.doctors))


@pytest.fixture(scope="module")
def model():
    return fitted("hybrid", busy_site(), candidates=100, graph_encoder=False)


def make_large(patch, regulars):
    patch.setattr(snapshot, "MOST_PAIRS", 0)
    patch.setattr(tiers, "FEWEST_REGULARS", regulars)


def lists(model, doctors, device=None):
    context = Context(device) if device else Context()
    recommender = Recommender(TrainedModel("hybrid", model, 0, 7), SITE, context, ListOptions({"view": 10}))
    return pd.concat(each.rows for each in recommender.lists(doctors)).set_index(["doctor_id", "rank"])


def test_neighbour_lists_find_most_of_the_best_candidates_and_none_that_is_ruled_out(model, monkeypatch):
    exact = model.bind(SITE, Context()).candidates("view", EVERYONE)
    make_large(monkeypatch, regulars=60)
    scorer, rules = model.bind(SITE, Context()), Eligibility(SITE)

    found = scorer.candidates("view", EVERYONE)
    kept = [np.isin(best[best >= 0][:20], ours) for best, ours in zip(exact, found, strict=True)]
    assert np.mean(kept) > 0.75  # a field's titles are all the same here, and ties are cut at random
    for task in "view", "answer":
        for doctor, row in enumerate(scorer.candidates(task, EVERYONE)):
            row = row[row >= 0]
            assert len(set(row)) == len(row) > 80
            assert not rules.done[task][[doctor]].toarray()[0, row].any()


@pytest.mark.parametrize("look_up_cost", [0, 10**9])
def test_the_evidence_of_a_few_pairs_is_that_of_the_whole_table(model, look_up_cost, monkeypatch):
    monkeypatch.setattr(links, "LOOK_UP_COST", look_up_cost)
    questions = torch.from_numpy(np.random.default_rng(0).integers(400, size=(60, 50)))
    for name, link in model.bind(SITE, Context()).evidence.links.items():
        if not isinstance(link, links.Similarity):
            whole = link.block(EVERYONE, torch.device("cpu")).gather(1, questions)
            assert torch.allclose(link.at(torch.arange(60), questions)[..., 0], whole, atol=1e-6), name
        if isinstance(link, links.TwoHops):
            turned = link.flipped.at(questions[0], torch.arange(60).expand(50, -1))[..., 0]
            assert torch.allclose(
                turned.T, link.block(EVERYONE, torch.device("cpu"))[:, questions[0]], atol=1e-6
            )


def test_doctors_who_are_long_away_get_fewer_candidates_but_whole_lists_in_any_batch(model, monkeypatch):
    make_large(monkeypatch, regulars=20)

    counts = (model.bind(SITE, Context()).candidates("answer", by_recency(SITE)) >= 0).sum(1)
    assert counts[:20].min() > 80 and counts[20:].max() == 20
    together, apart = lists(model, EVERYONE), pd.concat([lists(model, EVERYONE[n::2]) for n in range(2)])
    assert len(together) == 10 * len(EVERYONE)
    pd.testing.assert_frame_equal(together.sort_index(), apart.sort_index())


def test_it_also_ranks_that_way_on_a_gpu(model, monkeypatch):
    make_large(monkeypatch, regulars=20)
    expected = lists(model, EVERYONE)
    with fake_gpu() as device:
        assert (lists(model, EVERYONE, device)["question_id"] == expected["question_id"]).mean() > 0.98
