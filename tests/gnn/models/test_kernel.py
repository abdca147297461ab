"""The kernel, against plain loops over a snapshot."""

from collections import Counter, defaultdict
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp

from mednet.gnn.data.relations import ABOUT, ANSWERED, ASKED, CITES, COMMENTED, DAY, HOUR, VIEWED, WROTE
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid.evidence import readership, words
from mednet.gnn.models.hybrid.heads import ExpertsHead, HorizonHead, VisitHead
from mednet.gnn.models.hybrid.kernel.mixture import GUESSES
from mednet.gnn.models.hybrid.kernel.pair_features import COSINE_UNIT, PAIR_VALUES, PATH_UNIT, PATHS
from mednet.gnn.state.events import KINDS
from mednet.gnn.state.state import state_of
from support.models import busy_site, evidence_of, reader_of

SITE = busy_site()
DOCTORS, QUESTIONS = np.arange(0, 80, 9), np.arange(0, 60, 7)
WEIGHTS = dict.fromkeys([*GUESSES, "new place"], 0.1)


@cache
def evidence():
    return evidence_of(state_of(SITE))


@cache
def linked(relation, end="source"):
    """For each node at one end: the nodes at the other, with their edges' times."""
    found, other = defaultdict(dict), "target" if end == "source" else "source"
    for edge in SITE.edges[relation].to_dict("records"):
        found[edge[end]][edge[other]] = edge["first_at"]
    return found


@cache
def word_cosines():
    terms = sp.csr_array(reader_of(SITE).read(SITE)[0])
    return (terms @ terms.T).toarray()


def unit(vector):
    return vector / max(np.linalg.norm(vector), 1e-12)


def days(time):
    return (SITE.now - time) / DAY


def described(kind):
    """Each pair that a head describes, with its features by name."""
    head, anchors = kind(evidence(), 40, WEIGHTS), QUESTIONS if kind is ExpertsHead else DOCTORS
    shortlist, names = head.shortlist(anchors), [feature.name for feature in head.features]
    rows = zip(*head.pairs(anchors, shortlist.nodes), shortlist.features.reshape(-1, len(names)), strict=True)
    return [(d, q, dict(zip(names, values, strict=True))) for d, q, values in rows if min(d, q) >= 0][::3]


def plain_pair(doctor, question):
    site, slow = evidence().site, evidence().site.slow
    read = {*linked(VIEWED)[doctor], *linked(ASKED)[doctor]}
    read = dict.fromkeys(read, 1 / max(len(read), 1))
    answered = {each: 1 / (1 + days(at) / 56) for each, at in linked(ANSWERED)[doctor].items()}
    answered = {each: weight / sum(answered.values()) for each, weight in answered.items()}

    def total(weights, likeness):
        return sum(weight * likeness(each) for each, weight in weights.items())

    def topics(each):
        return unit(np.array([(topic in linked(ABOUT)[each]) * x for topic, x in enumerate(slow.rarity)]))

    def cosine(weights, vector):
        return unit(total(weights, vector) + 0 * vector(question)) @ vector(question)

    def by_words(each):
        return word_cosines()[each, question] * (each != question)

    def by_readers(each):
        return slow.together.weights[each][slow.together.nodes[each] == question].sum()

    def regressed(each):
        rows = slow.regression_rows[[each, question]]
        return slow.regression[*rows] if rows.min() >= 0 else 0

    def recency(relation):
        return 1 / (1 + days(linked(relation)[doctor].get(question, -np.inf)) / 0.5)

    specialty, cited = SITE.doctors["specialty"].iloc[doctor], linked(CITES)[question].keys()
    group, askers = evidence().slow.groups["specialty"][specialty], linked(ASKED, "target")
    names_it = specialty in SITE.nodes["topic"].index[list(linked(ABOUT)[question])]
    vectors, read_at = site.words.vectors, linked(VIEWED)[doctor] | linked(ASKED)[doctor]
    like_read, like_answered = (cosine(weights, vectors.__getitem__) for weights in (read, answered))
    last_reads = [each for each in sorted(read_at, key=read_at.get)[-8:] if each != question]
    return {
        "similar readers": total(read, by_readers),
        "similar regression": total(read, regressed),
        "similar words": total(read, by_words),
        "answered_similar words": total(answered, by_words),
        "topic read": cosine(read, topics),
        "topic answered": cosine(answered, topics),
        "asker": total(read, lambda each: askers[each].keys() == askers[question].keys()),
        "cites_you": len(cited & linked(WROTE)[doctor].keys()),
        "same_paper": total(read, lambda each: len(cited & linked(CITES)[each].keys())),
        "specialty named": names_it * 0.5 / (1 + len(read) / 8) ** 2,
        "seen viewed": recency(VIEWED),
        "seen commented": recency(COMMENTED),
        "seen saved": 0,
        "specialty specialty readers": slow.lift[group, question],
        "specialty specialty words": evidence().slow.wording[group] @ site.words.vectors[question],
        "specialty subspecialty readers": 0,
        "specialty subspecialty words": 0,
        "similar taste": cosine(read, slow.taste.__getitem__),
        "similar meaning": like_read,
        "similar meaning answered": like_answered,
        "similar meaning squared": like_read * abs(like_read),
        "similar meaning answered squared": like_answered * abs(like_answered),
        "similar meaning nearest": max([0, *(vectors[each] @ vectors[question] for each in last_reads)]) ** 2,
    }


@pytest.mark.parametrize("kind", [HorizonHead, VisitHead, ExpertsHead])
def test_a_pairs_features_from_either_side(kind):
    units = {f.name: PATH_UNIT if at < PATHS else COSINE_UNIT for at, f in enumerate(PAIR_VALUES)}
    for doctor, question, found in described(kind):
        for name, value in plain_pair(doctor, question).items():
            expected = np.sign(value) * np.log1p(abs(value) / units[name])
            assert found[name] == pytest.approx(expected, abs=1e-3), name


def log_count(times, half_life_days):
    return np.log(sum(2 ** (-days(at) / half_life_days) for at in times.values()) + 0.02)


def late_views(question):
    created_at = SITE.questions["created_at"].iloc[question]
    return sum(at >= created_at + 7 * DAY for at in linked(VIEWED, "target")[question].values())


@pytest.mark.parametrize("kind", [HorizonHead, ExpertsHead])
def test_each_nodes_activity_and_place(kind):
    for doctor, question, found in described(kind):
        expected = {}
        for prefix, end, node in ("active", "source", doctor), ("trending", "target", question):
            for relation in VIEWED, ANSWERED:
                times, name = linked(relation, end)[node], relation.name
                expected |= {f"{prefix} {name} {h}": log_count(times, h) for h in (1, 4, 16, 64, 256, np.inf)}
                expected[f"{prefix} last {name}"] = np.log(min(map(days, times.values()), default=1e4) + 0.05)
                weeks = {days(at) // 7 for at in times.values()}
                expected[f"{prefix} regular {name} weeks 4"] = np.log(sum(2 ** (-w / 4) for w in weeks) + 0.1)
        readers = SITE.edges[VIEWED]["target"].value_counts()
        expected["trending viewed inf place"] = np.log1p((readers >= readers.get(question, 0)).sum())
        expected["late views"] = np.log1p(late_views(question))
        expected["papers"] = np.log1p(len(linked(WROTE)[doctor]))
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def last_events(doctor):
    """Newest first, as (time, kind, question)."""
    events = [(at, k, q) for k, relation in enumerate(KINDS) for q, at in linked(relation)[doctor].items()]
    return sorted(events, reverse=True)[:32]


def share_before_any(relation, views):
    count = sum(all(other >= at for other in linked(relation, "target")[q].values()) for at, q in views)
    return (2 * count + 1) / (len(views) + 1)


def test_the_moment_of_a_visit():
    created_at = SITE.questions["created_at"].to_numpy()
    for doctor, question, found in described(VisitHead):
        times, viewed = [at for at, *_ in last_events(doctor)], linked(VIEWED, "target")[question]
        views = [
            (at, q) for at, kind, q in last_events(doctor) if not kind and q not in linked(ASKED)[doctor]
        ]
        ages = np.array([max(at - created_at[q], 0) for at, _, q in last_events(doctor)]) + 600
        age = SITE.now - created_at[question] + 600
        like_age = (np.minimum(ages, age) / np.maximum(ages, age)).sum()
        expected = {
            "habit first": share_before_any(VIEWED, views),
            "habit unanswered": share_before_any(ANSWERED, views),
            "usual age": np.log((5 * like_age + 1) / (len(ages) + 1)),
            "late views": np.log1p(late_views(question)),
            "question comments inf h": log_count(linked(COMMENTED, "target")[question], np.inf),
            "question views 24 h": log_count(viewed, 1),
            "question views 768 h": log_count(viewed, 32),
            "doctor views 96 h": log_count(linked(VIEWED)[doctor], 4),
            "question answers inf h": log_count(linked(ANSWERED, "target")[question], np.inf),
            "place new": np.log1p((created_at > created_at[question]).sum()),
            "idle": np.log1p((SITE.now - times[0]) / 60),
            "events since asked": np.log1p(sum(at > created_at[question] for at in times)),
        }
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_candidate_has_edges_from_the_events_that_are_most_like_it():
    head, vectors = HorizonHead(evidence(), 40, WEIGHTS), evidence().site.words.vectors
    readers, askers, steps = linked(VIEWED, "target"), linked(ASKED, "target"), Counter()
    for views in list(linked(VIEWED).values()):
        order = sorted(views, key=views.get)
        steps.update(pairwise(order))
    for doctor in DOCTORS:
        found, _ = head.subgraphs(np.array([doctor]), QUESTIONS[None], np.zeros((len(QUESTIONS), 1)))
        for slot, question in enumerate(QUESTIONS):
            edges = []
            for place, (at, _, past) in enumerate(last_events(doctor)):
                shared = len(readers[past].keys() & readers[question].keys())
                overlap = shared / np.sqrt((len(readers[past]) + 1) * (len(readers[question]) + 1))
                cosines = overlap, word_cosines()[past, question], max(vectors[past] @ vectors[question], 0)
                counts = shared, steps[past, question], steps[question, past]
                is_linked = sum(counts[1:]) > 0 or askers[past].keys() == askers[question].keys()
                strength = overlap + cosines[1] + cosines[2] ** 2 + 0.2 * is_linked
                columns = [1 / (1 + days(at) * DAY / HOUR), *np.log1p(counts), *np.multiply(3, cosines)]
                edges += [(strength / np.sqrt(place + 1), columns)] * int(strength > 0.02)
            own = found.targets == slot
            ours = np.column_stack([found.events[found.sources[own], 2], found.edges[own, :6]])
            expected = [columns for _, columns in sorted(edges, reverse=True)[:8]]
            np.testing.assert_allclose(np.sort(ours, 0), np.sort(expected, 0), atol=1e-4)


def test_the_candidates_are_what_was_just_read_and_then_the_mixtures_best_of_the_rest():
    head = HorizonHead(evidence(), 32, {"similar words": 0.5, "topic read": 0.5})
    shortlist, seen = head.shortlist(DOCTORS), head.sizes[0]
    tilt = evidence().slow.standings["question"].mixture({}, 61).tilt[:60]
    for doctor, nodes, rough in zip(DOCTORS, shortlist.nodes, shortlist.rough, strict=True):
        viewed, written = linked(VIEWED)[doctor], {*linked(ANSWERED)[doctor], *linked(ASKED)[doctor]}
        free = [question for question in range(60) if question not in {*viewed, *written}]
        pairs = [plain_pair(doctor, question) for question in free]
        guesses = [
            np.square([pair[x] for pair in pairs]) * tilt[free] for x in ("similar words", "topic read")
        ]
        named = np.array([pair["specialty named"] for pair in pairs])
        expected = sum(0.5 * x / x.sum() for x in guesses) + named * tilt[free] / max(
            (named > 0) @ tilt[free], 1e-9
        )

        assert nodes[:seen].tolist() == sorted(viewed.keys() - written, key=viewed.get, reverse=True)[:seen]
        np.testing.assert_allclose(rough[free], expected, 1e-3, 1e-9)
        best = sorted(free, key=lambda question: (rough[question], question), reverse=True)
        assert [node for node in nodes[seen:] if node >= 0] == best[: len(nodes) - seen]


def test_crowded_neighbourhoods_keep_their_strongest_members(monkeypatch):
    monkeypatch.setattr(words, "NEIGHBOURS", 4)

    alike = words.Words(state_of(SITE), reader_of(SITE)).arrays.alike

    others = word_cosines() * (1 - np.eye(60))
    np.testing.assert_allclose(np.sort(alike.weights[:60]), np.sort(others)[:, -4:], atol=1e-6)
    np.testing.assert_allclose(alike.weights[:60], np.take_along_axis(others, alike.nodes[:60], 1), atol=1e-6)


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_the_regression_is_ease_whichever_side_is_inverted(shape):
    readers = sp.csr_array(np.random.default_rng(0).random(shape) < 0.6, dtype=np.float32)
    damped = readers.toarray() * readers.sum(1)[:, None] ** -0.25
    gram = damped.T @ damped
    inverse = np.linalg.inv(gram + readership.RIDGE * gram.diagonal().mean() * np.eye(shape[1]))

    weights, _ = readership.regression(readers, Context().device)

    assert weights == pytest.approx(np.eye(shape[1]) - inverse / inverse.diagonal(), abs=1e-5)


def test_a_site_that_has_outgrown_the_model_leaves_more_words_out_of_the_search_for_neighbours(monkeypatch):
    reader = reader_of(SITE)
    frequency = sp.csr_array(reader.read(SITE)[0] > 0).sum(0)
    monkeypatch.setattr("mednet.gnn.models.hybrid.evidence.reader.MAX_PRODUCTS", 1.01 * (frequency**2).sum())

    assert not reader.common_terms(len(SITE.questions)).any()
    assert reader.common_terms(10 * len(SITE.questions))[frequency.argmax()]
