"""The default model as it follows a changing site."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from mednet.gnn import Snapshot
from mednet.gnn.data.caps import Caps
from mednet.gnn.data.change import Change, EdgeChange, NodeChange
from mednet.gnn.data.relations import ABOUT, DAY, HOUR, MUTED, VIEWED
from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.lifecycle.trial import train
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid import scorer
from mednet.gnn.models.hybrid.ranker import FLOOR
from mednet.gnn.ranking import live
from mednet.gnn.ranking.lists import ListOptions, Page
from mednet.gnn.ranking.live import LiveRecommender
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.routing import Demand
from support.changing import ChangingSite
from support.models import QUICK, busy_site, take_few_steps

SITE = busy_site()
NO_ROUTES = pd.DataFrame(columns=["question_id", "doctor_id", "rank", "by_knowledge", "outcome", "age"])


@pytest.fixture(scope="module")
def trained():
    with pytest.MonkeyPatch.context() as patch:
        take_few_steps(patch)
        return train("hybrid", create_model("hybrid", QUICK["hybrid"]), SITE, Context()).trained


def lists_of(recommender, doctor_ids):
    return pd.concat((each.rows for each in recommender.lists(doctor_ids)), ignore_index=True)


def assert_same_ranking(found, expected):
    assert len(expected)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_it_ranks_as_one_that_has_just_started_from_the_same_slow_state(
    trained, seed, monkeypatch
):
    site, follower = ChangingSite(SITE, seed, monkeypatch), LiveRecommender(trained, SITE, Context())
    slow = follower._scorer.evidence.slow
    for steps in site.random.integers(1, 10, 16):
        follower.take(site.change(steps))
        if steps % 3 == 0:  # which leaves whatever it keeps between changes
            follower.site_list(), follower.doctor_ids(), follower.routes(Demand(NO_ROUTES, 3, Caps(5), 60))
    site.clock += HOUR  # past the events that are dated ahead, as the starter's real clock is
    follower.take(site.change(0))
    follower.site_list()

    monkeypatch.setattr(live, "expected_traffic", lambda *_: follower._traffic)
    monkeypatch.setattr(scorer, "SlowState", lambda *_: slow)
    starter = LiveRecommender(trained, site.snapshot(follower.state.snapshot().nodes), Context())

    doctors, questions = sorted(site.nodes["doctor"]), list(site.nodes["question"])[-5:]
    assert_same_ranking(lists_of(follower, doctors), lists_of(starter, doctors))
    assert_same_ranking(follower.site_list(), starter.site_list())
    assert_same_ranking(*(each.routes(Demand(NO_ROUTES, 3, Caps(5), 60)) for each in (follower, starter)))
    assert follower.readers(questions, 20) == starter.readers(questions, 20)
    assert follower.doctor_ids()[:30] == starter.doctor_ids()[:30]


def test_at_the_start_it_ranks_as_the_model_does_when_it_is_bound(trained):
    follower = LiveRecommender(trained, SITE, Context())
    bound = Recommender(trained, SITE, Context(), ListOptions(visit=True))

    some = np.arange(5, 80, 3)
    assert follower.rest_seconds == 0
    found, expected = lists_of(follower, SITE.doctors.index[some]), lists_of(bound, some)
    # It has one more doctor, for whoever is not known, so near ties may change places.
    assert (found["question_id"] == expected["question_id"]).mean() > 0.98
    assert found["score"].tolist() == pytest.approx(expected["score"].tolist(), rel=1e-3)


def test_a_new_question_is_listed_with_a_reason_from_its_words_and_a_new_doctor_gets_a_list(trained):
    follower, at = LiveRecommender(trained, SITE, Context()), SITE.now + DAY
    question = pd.DataFrame({"title": "atrial fibrillation ablation", "created_at": at}, ["fresh"])
    topic = pd.DataFrame({"source": ["fresh"], "target": "Cardiology", "first_at": at})
    nodes = {"question": question, "doctor": pd.DataFrame({"specialty": "Cardiology"}, ["joiner"])}
    follower.take(
        Change(
            {kind: NodeChange(list(frame.index), frame) for kind, frame in nodes.items()},
            {ABOUT: EdgeChange({"source": ["fresh"]}, topic)},
        )
    )

    assert "fresh" in lists_of(follower, ["joiner"])["question_id"].tolist()
    routes = follower.routes(Demand(NO_ROUTES, 3, Caps(5), days=0.5))
    assert routes["question_id"].tolist() == ["fresh"] * 3
    assert set(routes["reason"]) <= {"answered_similar", "topic", "specialty"}
    assert follower.routes(Demand(routes.assign(outcome=None, age=np.nan), 3, Caps(5), days=0.5)).empty


def test_an_expert_is_left_out_by_a_mute_of_the_questions_topic_and_by_no_other(trained):
    def experts(site):
        found = LiveRecommender(trained, site, Context()).experts(SITE.questions.index[question], 5)
        return found["doctor_id"].tolist()

    about = SITE.edges[ABOUT]
    question = about["source"].max()
    is_own = np.isin(np.arange(len(SITE.nodes["topic"])), about["target"][about["source"] == question])
    first, second, *_ = experts(SITE)
    doctors, topics = SITE.doctors.index.get_indexer([first, second]), [is_own.argmax(), is_own.argmin()]
    mutes = pd.DataFrame({"source": doctors, "target": topics, "first_at": 0.0})

    left = experts(Snapshot.of(SITE.nodes, {**SITE.edges, MUTED: mutes}))
    assert first not in left
    assert second in left


def test_nothing_of_an_erased_doctor_stays_in_memory(trained):
    follower = LiveRecommender(trained, SITE, Context())
    row = SITE.edges[VIEWED]["source"].mode()[0]
    id, state = SITE.doctors.index[row], follower.state
    list(follower.lists([id]))

    def traces():
        slow = follower._scorer.evidence.site.slow
        return [
            id in state.doctors.ids,
            len(state.timelines.history[row]),
            slow.peer_tastes[row].any() or slow.peer_meanings[row].any(),
            row in state.timelines.readers.rows.records["node"],
        ]

    assert row and all(traces())
    follower.take(Change({"doctor": NodeChange([id], pd.DataFrame())}))
    assert not any(traces())


def test_threads_rank_digests_as_one_does_and_from_candidates_that_a_page_may_hold(trained):
    follower = LiveRecommender(trained, SITE, Context(), ListOptions(visit=False))
    doctors, among = follower.doctor_ids()[:48], np.arange(len(SITE.questions)) % 2 == 0

    def digests(ids):
        pages = [Page(5, among=among, without=[2 * doctors.index(id) % len(among)]) for id in ids]
        return follower.pages("view", ids, pages)

    batches = [doctors[start::6] for start in range(6)]
    alone = list(map(digests, batches))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(digests, batches * 3)) == alone * 3

    listable = np.random.default_rng(0).random((len(doctors), len(among))) < 0.5
    narrow, rows = follower._maker.scorer.among(listable), follower.state.doctors.rows(doctors)
    is_candidate = narrow.score("view", rows, np.arange(len(among))).numpy() > FLOOR
    assert is_candidate.any(1).all() and not (is_candidate & ~listable).any()
