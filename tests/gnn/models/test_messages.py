"""The default model's subgraphs and its head for the visit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from mednet.gnn import Snapshot
from mednet.gnn.data.eligibility import Eligibility
from mednet.gnn.data.relations import ANSWERED, ASKED, DAY, HOUR, VIEWED
from mednet.gnn.features.fast_state import Events
from mednet.gnn.features.text import Vocabulary, term_counts
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid.evidence import CROWD, Evidence
from mednet.gnn.models.hybrid.features import DESIGN
from mednet.gnn.models.hybrid.fitting import Fitting
from mednet.gnn.models.hybrid.messages import LearnedConv
from mednet.gnn.models.hybrid.model import Hybrid
from mednet.gnn.models.hybrid.replay import Replay
from mednet.gnn.models.hybrid.subgraphs import EDGES_KEPT, EVENTS, READERS, Subgraphs
from mednet.gnn.models.hybrid.texts import Texts
from mednet.gnn.models.hybrid.visits import VisitSide
from mednet.gnn.ranking.recommender import ListOptions, Recommender
from mednet.gnn.ranking.top import top_questions
from mednet.gnn.ranking.trained import TrainedModel
from support.models import busy_site, fitted
from support.tiny import START

SUBJECTS, PER_SUBJECT, BURST = 4, 20, 8
CIRCLES, CIRCLE = 4, 10


def evidence_of(snapshot):
    counts = term_counts(snapshot, stem=True)
    texts = Texts.of(snapshot, counts, Vocabulary.fit(counts), "tfidf", Context())
    return Evidence(snapshot, Eligibility(snapshot, up_to_now=True), texts, Context(), 320, DESIGN)


def site_of_returners(doctors, returned, seed):
    """Each doctor reads two questions on each subject, in a random order, within seconds.

    Two hours later they read on the subject that came third from last, if they have `returned`. Counts and
    times are the same for every subject. Also gives that subject for each doctor.
    """
    random, rows, wanted = np.random.default_rng(seed), [], []
    for doctor in range(doctors):
        subjects, start = random.permutation(np.arange(BURST) % SUBJECTS), START + random.uniform(1, 40) * DAY
        unread = [list(random.permutation(PER_SUBJECT) + s * PER_SUBJECT) for s in range(SUBJECTS)]
        rows += [(doctor, unread[subject].pop(), start + n) for n, subject in enumerate(subjects)]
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
    fit = Fitting.fit_head
    monkeypatch.setattr(
        Fitting, "fit_head", lambda own, head, start: head == "visit" and fit(own, head, start)
    )


@pytest.mark.usefixtures("only_for_the_visit")
def test_messages_learn_a_pattern_in_the_order_of_events_where_fixed_sums_cannot():
    past, (today, wanted) = site_of_returners(700, True, 0)[0], site_of_returners(300, False, 1)
    settings = {"lists": 12_000, "epochs": 8, "learning_rate": 0.02, "graph_encoder": False}
    learned = fitted("hybrid", past, briefly=False, **settings)
    summed = Hybrid(learned.config.model_copy(update={"messages": "sums"}))
    summed._fit(past, Context(), known=learned._cuts)

    def share_right(model):
        scorer = model.bind(today, Context()).for_visit()
        firsts = top_questions(scorer, Eligibility(today), "view", np.arange(300), 1).indexes[:, 0]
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
    return fitted("hybrid", past, briefly=False, epochs=4, lists=1200, cuts=8, graph_encoder=False)


@pytest.mark.usefixtures("only_for_the_visit")
def test_only_messages_tell_that_a_doctors_peers_are_reading_a_question_of_today(circles_model):
    (past, _), (today, circles) = site_of_circles(30), site_of_circles(31, last_day_readers=CROWD)
    learned = circles_model
    deaf = Hybrid(learned.config.model_copy(update={"messages": "none"}))
    deaf._fit(past, Context(), known=learned._cuts)
    late = np.flatnonzero(np.arange(CIRCLES * CIRCLE) % CIRCLE >= CROWD)

    def first_entries(model):
        options = ListOptions({"view": 1}, visit=True)
        [lists] = Recommender(TrainedModel("hybrid", model, 0, 7), today, Context(), options).lists(late)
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
    questions = torch.arange(len(circles))[None]

    [readers] = VisitSide.of(evidence_of(site)).subgraphs(np.array([0]), questions).readers

    filled, taste, own = readers.any(-1), readers[..., READERS.source_width], torch.tensor(circles == 0)
    assert torch.equal(filled.sum(1), CIRCLE - own.long())
    assert taste[own][filled[own]].min() > taste[~own][filled[~own]].max() + 1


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
    sources = torch.randint(-1, 5, (3, 4, EDGES_KEPT), dtype=torch.int32)
    sources[1, 2] = -1
    events, edges = torch.randn(3, 5, EVENTS.source_width), torch.randn(*sources.shape, EVENTS.edge_width)
    readers = (
        torch.randn(*sources.shape, READERS.source_width + READERS.edge_width) * (sources >= 0)[..., None]
    )
    conv = LearnedConv(kind)
    expected = torch.zeros(3, 4, conv.width)
    for row, candidate, place in (sources >= 0).nonzero():
        source, edge = events[row, sources[row, candidate, place]], edges[row, candidate, place]
        if kind is READERS:
            source, edge = readers[row, candidate, place].split([kind.source_width, kind.edge_width])
        message = (conv.edge(edge) + conv.source(source)).relu()
        expected[row, candidate] += message * conv.attention(message).sigmoid()

    heard = conv(Subgraphs(events, sources, edges, readers).batch(torch.zeros(3, 4, 1)))

    torch.testing.assert_close(heard, expected.log1p().flatten(0, 1))


def test_an_expert_hears_from_their_answers_and_never_from_their_reading():
    site = busy_site()
    answerers = np.isin(np.arange(80), site.edges[ANSWERED]["source"][:40])
    site = replace(site, edges={**site.edges, ANSWERED: site.edges[ANSWERED][:40]})

    lists = evidence_of(site).from_questions().subgraphs(np.arange(60), torch.arange(80).repeat(60, 1))

    assert ((lists.sources >= 0).any(2).any(0).numpy() == answerers).all() and not answerers.all()


def test_a_replayed_list_is_what_serving_would_have_read_at_that_moment(monkeypatch):
    site = busy_site()
    cut, events = site.now - 20 * DAY, Events.of(site)
    event = events.take(events.times > cut + 10 * DAY).only(VIEWED).take(slice(1))
    doctors, moment = event.doctors.astype(np.int64), event.times[0] - 60
    monkeypatch.setattr(Replay, "_visits", lambda *_: (doctors, np.array([moment])))
    replayed = VisitSide.of(evidence_of(replace(site, now=cut)))

    [lists] = Replay(replayed, events.take(events.times > cut), np.random.default_rng(0)).examples(
        site.now, 1
    )

    monkeypatch.setattr("time.time", lambda: moment)
    live = VisitSide.of(evidence_of(replace(site, now=moment)))
    shortlist, fast = live.shortlist(doctors), slice(2 * len(live.pair_columns), None)
    kept = lists.offsets[0].isfinite().any(-1)
    slots = ((lists.others[0, kept, None] == shortlist.others) & shortlist.open.any(-1)).int().argmax(1)
    assert lists.others[lists.labels[..., 0]].tolist() == list(event.questions) and kept.sum() > 30
    assert torch.equal(lists.offsets[0, kept].isfinite(), shortlist.open[0, slots])
    torch.testing.assert_close(lists.features[0, kept, fast], shortlist.pairs[0, slots, fast].half())
    served, of_reader = live.subgraphs(doctors, lists.others), slice(READERS.source_width)
    torch.testing.assert_close(lists.events, served.events.half())
    torch.testing.assert_close(lists.readers[..., of_reader], served.readers[..., of_reader].half())
    assert torch.equal(lists.sources, served.sources) and served.readers.any()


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
