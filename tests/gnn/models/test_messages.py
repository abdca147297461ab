"""The default model's subgraphs and its head for the visit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from mednet.gnn import Snapshot
from mednet.gnn.data.relations import ANSWERED, ASKED, DAY, HOUR, VIEWED
from mednet.gnn.data.rules import CROWD
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid import model
from mednet.gnn.models.hybrid.heads import ExpertsHead, VisitHead
from mednet.gnn.models.hybrid.model import Hybrid
from mednet.gnn.models.hybrid.network.messages import LearnedConv
from mednet.gnn.models.hybrid.network.scoring import ScoringNetwork
from mednet.gnn.models.hybrid.network.subgraphs import EVENTS, READERS, Subgraphs
from mednet.gnn.ranking.lists import ListOptions
from mednet.gnn.ranking.recommender import Recommender
from mednet.gnn.ranking.top import top_questions
from mednet.gnn.ranking.trained import TrainedModel
from mednet.gnn.state.eligibility import Eligibility
from mednet.gnn.state.state import state_of
from support.models import busy_site, evidence_of, fitted
from support.tiny import START

SUBJECTS, PER_SUBJECT, BURST = 4, 20, 8
CIRCLES, CIRCLE = 4, 10


def site_of_returners(doctors, returned, seed):
    """Each doctor reads two questions on each subject, in a random order, within a second.

    Two hours later they read on the subject that came third from last, if they have `returned`. Counts and
    times are the same for every subject. Also gives that subject for each doctor.
    """
    random, rows, wanted = np.random.default_rng(seed), [], []
    for doctor in range(doctors):
        subjects, start = random.permutation(np.arange(BURST) % SUBJECTS), START + random.uniform(1, 40) * DAY
        unread = [list(random.permutation(PER_SUBJECT) + s * PER_SUBJECT) for s in range(SUBJECTS)]
        rows += [(doctor, unread[subject].pop(), start + n / 100) for n, subject in enumerate(subjects)]
        wanted.append(subjects[-3])
        if returned:
            rows.append((doctor, unread[wanted[-1]].pop(), start + 2 * HOUR))
    # Questions on one subject are alike to different degrees, as real ones are.
    words = np.random.default_rng(0)
    titles = [
        " ".join(
            [f"subject{n // PER_SUBJECT}", *(f"word{w}" for w in words.integers(60, size=words.integers(6)))]
        )
        for n in range(SUBJECTS * PER_SUBJECT)
    ]
    nodes = {
        "doctor": pd.DataFrame(index=range(doctors)),
        "question": pd.DataFrame({"title": titles, "created_at": START}),
    }
    views = pd.DataFrame(rows, columns=["source", "target", "first_at"])
    return Snapshot.of(nodes, {VIEWED: views}), np.array(wanted)


@pytest.fixture
def only_for_the_visit(monkeypatch):
    """Spares a test that asks only for visits the training of the other heads."""
    fit = Hybrid._fit_head
    monkeypatch.setattr(
        Hybrid, "_fit_head", lambda own, head, *rest: head is VisitHead and fit(own, head, *rest)
    )


@pytest.mark.usefixtures("only_for_the_visit")
def test_messages_learn_a_pattern_in_the_order_of_events_where_fixed_sums_cannot(monkeypatch):
    past, (today, wanted) = site_of_returners(700, True, 0)[0], site_of_returners(300, False, 1)
    settings = {"lists": 12_000, "epochs": 8, "learning_rate": 0.02}
    learned = fitted("hybrid", past, briefly=False, **settings)
    monkeypatch.setattr(model, "make_cuts", lambda *_: learned._cuts)  # the same lists, and half the time
    summed = fitted("hybrid", past, briefly=False, messages="sums", **settings)

    def share_right(hybrid):
        scorer = hybrid.bind(today, Context()).for_visit()
        firsts = top_questions(scorer, Eligibility(state_of(today)), "view", np.arange(300), 1).indexes[:, 0]
        return np.mean(firsts // PER_SUBJECT == wanted)

    assert share_right(learned) > 0.7
    assert share_right(summed) < 0.45  # chance is 0.25


def site_of_circles(days, last_day_readers=CIRCLE):
    """Each morning brings a question for each circle of doctors, which only that circle reads, one by one.

    Nothing but its readers tells whose a question is, so on its own day the slow state cannot.
    """
    random, rows, asked = np.random.default_rng(0), [], []
    for day in range(days):
        morning = START // DAY * DAY + day * DAY + 8 * HOUR
        for circle in random.permutation(CIRCLES):
            members = circle * CIRCLE + np.arange(last_day_readers if day == days - 1 else CIRCLE)
            times = morning + np.sort(random.uniform(0, 6 * HOUR, len(members)))
            rows += [
                (doctor, len(asked), at)
                for doctor, at in zip(random.permutation(members), times, strict=True)
            ]
            asked.append((morning, circle))
    questions = pd.DataFrame(asked, columns=["created_at", "circle"])
    nodes = {"doctor": pd.DataFrame(index=range(CIRCLES * CIRCLE)), "question": questions}
    views = pd.DataFrame(rows, columns=["source", "target", "first_at"])
    return Snapshot.of(nodes, {VIEWED: views}), questions["circle"].to_numpy()


@pytest.fixture(scope="module")
def circles_model():
    past, _ = site_of_circles(30)
    return fitted("hybrid", past, briefly=False, epochs=4, lists=1200, cuts=8)


@pytest.mark.usefixtures("only_for_the_visit")
def test_only_messages_tell_that_a_doctors_peers_are_reading_a_question_of_today(circles_model):
    (past, _), (today, circles) = site_of_circles(30), site_of_circles(31, last_day_readers=CROWD)
    learned = circles_model
    deaf = fitted("hybrid", past, briefly=False, **learned.config.model_dump() | {"messages": "none"})
    late = np.flatnonzero(np.arange(CIRCLES * CIRCLE) % CIRCLE >= CROWD)

    def first_entries(hybrid):
        options = ListOptions({"view": 1}, visit=True)
        [lists] = Recommender(TrainedModel("hybrid", hybrid, 0, 7), today, Context(), options).lists(late)
        return lists.rows

    def share_right(rows):
        questions = rows["question_id"].astype(int)
        return np.mean((circles[questions] == late // CIRCLE) & (questions >= len(circles) - CIRCLES))

    heard = first_entries(learned)
    assert share_right(heard) > 0.9 and share_right(first_entries(deaf)) < 0.5  # chance is 0.25
    assert set(heard["reason"]) == {"similar"}
    assert (circles[heard["reason_id"].astype(int)] == late // CIRCLE).all()


def test_a_readers_edge_tells_how_like_the_visitor_they_are_and_never_comes_from_the_visitor():
    site, circles = site_of_circles(5)
    questions, head = np.arange(len(circles))[None], VisitHead(evidence_of(state_of(site)), 320, {})

    found, _ = head.subgraphs(np.array([0]), questions, questions.T)

    taste, own = found.readers[:, READERS.source_width], circles == 0
    assert (np.bincount(found.reader_targets) == CIRCLE - own).all()
    assert taste[own[found.reader_targets]].min() > taste[~own[found.reader_targets]].max() + 1


@pytest.mark.parametrize("visit", [False, True])
def test_no_reason_tells_what_the_asker_of_an_unread_question_has_read(circles_model, visit):
    site, circles = site_of_circles(31, last_day_readers=0)
    unread = np.arange(len(circles))[-CIRCLES:]
    asked = pd.DataFrame({"source": circles[unread] * CIRCLE, "target": unread, "first_at": site.now - DAY})
    site = Snapshot.of(site.nodes, {**site.edges, ASKED: asked})
    options = ListOptions({"view": 20}, visit=visit)

    [lists] = Recommender(TrainedModel("hybrid", circles_model, 0, 7), site, Context(), options).lists(
        np.arange(40)
    )

    entries = lists.rows[lists.rows["question_id"].astype(int).isin(unread)]
    assert len(entries) > 20 and entries["reason_id"].isna().all()


def test_a_question_that_nobody_has_read_is_new_and_not_trending(circles_model):
    site, circles = site_of_circles(31, last_day_readers=0)
    options = ListOptions({"view": CIRCLES}, visit=True)

    [lists] = Recommender(TrainedModel("hybrid", circles_model, 0, 7), site, Context(), options).lists(
        np.arange(20)
    )

    unread = lists.rows[lists.rows["question_id"].astype(int) >= len(circles) - CIRCLES]
    assert len(unread) > 20 and set(unread["reason"]) == {"new"}


@pytest.mark.parametrize("kind", [EVENTS, READERS], ids=lambda kind: kind.source)
def test_the_convolution_is_what_a_plain_loop_gives(kind):
    torch.manual_seed(0)
    random, conv = np.random.default_rng(0), LearnedConv(kind)
    widths = 1, EVENTS.source_width, EVENTS.edge_width, READERS.source_width + READERS.edge_width

    def subgraph():
        shapes = zip((4, 5, 9, 7), widths, strict=True)
        ends = random.integers(5, size=9), random.integers(3, size=9), random.integers(3, size=7)
        return Subgraphs(*(random.standard_normal(shape, np.float32) for shape in shapes), *ends)

    lists, expected = [subgraph() for _ in range(3)], torch.zeros(3, 4, conv.width)
    for row, each in enumerate(lists):
        edges = zip(each.events[each.sources], each.edges, each.targets, strict=True)
        if kind is READERS:
            edges = zip(*np.split(each.readers, [kind.source_width], 1), each.reader_targets, strict=True)
        for source, edge, candidate in edges:
            message = (conv.edge(torch.tensor(edge)) + conv.source(torch.tensor(source))).relu()
            expected[row, candidate] += message * conv.attention(message).sigmoid()

    batch = Subgraphs.join(lists).batch(torch.device("cpu"))
    found = conv(batch.edges[kind], batch.candidates)

    torch.testing.assert_close(found, expected.log1p().flatten(0, 1))


@pytest.mark.parametrize("messages", ["learned", "sums", "none"])
def test_the_merged_perceptron_gives_the_mean_of_the_members(messages):
    torch.manual_seed(0)
    head = VisitHead(evidence_of(state_of(busy_site())), 320, {})
    network = ScoringNetwork(len(head.features), 6, messages, head.edge_types)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.2)
    shortlist = head.shortlist(np.arange(20))  # more rows than it takes at once
    batch = head.subgraphs(np.arange(20), shortlist.nodes, shortlist.features)[0].batch(network.device)
    network.standardise(batch.candidates, torch.ones(len(head.features)))

    found = network.merged()(torch.cat([batch.candidates, network.messages(batch)], 1))

    torch.testing.assert_close(found, network(batch).mean(0), atol=1e-3, rtol=1e-4)


def test_an_expert_hears_from_their_answers_and_never_from_their_reading():
    site = busy_site()
    answerers = np.isin(np.arange(80), site.edges[ANSWERED]["source"][:40])
    site = replace(site, edges={**site.edges, ANSWERED: site.edges[ANSWERED][:40]})

    head, doctors = ExpertsHead(evidence_of(state_of(site)), 320, {}), np.tile(np.arange(80), (60, 1))

    found, _ = head.subgraphs(np.arange(60), doctors, doctors.reshape(-1, 1))

    assert (np.isin(np.arange(80), found.targets % 80) == answerers).all() and not answerers.all()


@pytest.fixture(scope="module")
def unspecialised():
    """No doctor states a specialty, so nothing can be learned of one. Topics are named as specialties are."""
    site = busy_site(doctors=150, questions=200)
    site = replace(site, nodes={**site.nodes, "doctor": site.doctors.assign(specialty="")})
    return site, TrainedModel(
        "hybrid", fitted("hybrid", site, briefly=False, epochs=2, lists=1200), site.now, 7
    )


@pytest.mark.parametrize("visit", [False, True])
def test_a_newcomer_gets_their_specialty_and_a_regular_personal_reasons(unspecialised, visit):
    site, trained = unspecialised
    newcomers = pd.DataFrame({"specialty": ["Cardiology", ""]}, ["cardiologist", "blank"])
    site = Snapshot.of({**site.nodes, "doctor": pd.concat([site.doctors, newcomers])}, site.edges)
    recommender = Recommender(trained, site, Context(), ListOptions({"view": 20}, visit=visit))

    rows = pd.concat(lists.rows for lists in recommender.lists(np.arange(152))).set_index("doctor_id")

    rows["in_field"] = site.questions["title"][rows["question_id"]].str.contains("atrial").to_numpy()
    own, blank, regulars = rows.loc["cardiologist"], rows.loc["blank"], rows.drop(newcomers.index)
    assert own["in_field"].sum() >= max(10, blank["in_field"].sum() + 5)
    assert own["in_field"][own["reason"] == "specialty"].sum() == (own["reason"] == "specialty").sum() >= 10
    assert set(blank["reason"]) == {"fallback"}
    assert (
        regulars["reason"][regulars["rank"] == 1].isin(["similar", "answered_similar", "topic"]).mean() > 0.7
    )
