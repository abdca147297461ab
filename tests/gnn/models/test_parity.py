"""Training's replay, a follower and a fresh load give every head the same inputs."""

import numpy as np
import pytest

from mednet.gnn.data.relations import DAY
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid.evidence import words
from mednet.gnn.models.hybrid.evidence.evidence import Evidence
from mednet.gnn.models.hybrid.evidence.words import Words
from mednet.gnn.models.hybrid.heads import HEADS, VisitHead
from mednet.gnn.models.hybrid.kernel.mixture import GUESSES
from mednet.gnn.models.hybrid.training import replay
from mednet.gnn.state.state import State
from support.changing import ChangingSite
from support.models import busy_site, evidence_of, reader_of

SITE = busy_site()
READER = reader_of(SITE)
SORTED = "nodes", "is_open", "features"
WEIGHTS = dict.fromkeys([*GUESSES, "new place", "active answered inf place"], 0.1)


def inputs(head):
    """All that the network and the reasons read, for every doctor or question."""
    state = head.evidence.state
    anchors = np.arange(state.doctors.count if head.other == "question" else state.questions.count)
    shortlist = head.shortlist(anchors)
    in_order = np.arange(len(anchors))[:, None], shortlist.nodes.argsort()  # near ties may change places
    shortlist = shortlist._replace(**{name: getattr(shortlist, name)[in_order] for name in SORTED})
    subgraphs, witnesses = head.subgraphs(anchors, shortlist.nodes, shortlist.features)
    columns = {f.name: shortlist.features[shortlist.nodes >= 0, at] for at, f in enumerate(head.features)}
    assert len(columns) == len(head.features)
    rough = shortlist.rough[:, : state.nodes[head.other].count]
    found = {"nodes": shortlist.nodes, "open": shortlist.is_open, "rough": rough, "witnesses": witnesses}
    return found | columns | subgraphs._replace(candidates=0)._asdict()


@pytest.mark.parametrize("seed", range(4))
def test_every_input_is_the_same_after_any_changes(seed, monkeypatch):
    monkeypatch.setattr(words, "NEIGHBOURS", 8)  # so that lists overflow, and a deletion brings one back
    monkeypatch.setattr(replay, "as_open", lambda snapshot: snapshot)  # it has tests of its own
    site = ChangingSite(SITE, seed, monkeypatch)
    follower = evidence_of(State(SITE, site.clock), READER)
    heads = [kind(follower, 320, WEIGHTS) for kind in HEADS]
    for steps in site.random.integers(1, 12, 24):
        follower.state.take(site.change(steps))
        if steps % 2:  # which leaves whatever is kept between changes
            heads[steps % 3].shortlist(np.arange(5))

    snapshot = site.snapshot(follower.state.snapshot().nodes)
    loaded = State(snapshot, site.clock)
    fresh = Evidence(loaded, Words(loaded, READER), follower.slow, 7)
    history = replay.Replay(snapshot, READER, 40, Context())
    for moment in np.linspace(SITE.now - 100 * DAY, site.clock, 8):
        history.move_to(moment, questions_until=moment + 7 * DAY)
        _ = history.words.arrays
        history.move_to(moment)
    replayed = Evidence(history.state, history.words, follower.slow, 7)

    for head in heads:
        expected = inputs(type(head)(fresh, 320, WEIGHTS))
        assert len(expected["edges"]) and (len(expected["readers"]) or not isinstance(head, VisitHead))
        for found in inputs(head), inputs(type(head)(replayed, 320, WEIGHTS)):
            for name, values in expected.items():
                np.testing.assert_allclose(found[name], values, 1e-4, 1e-5, err_msg=f"{head.name}: {name}")


def test_a_replayed_visit_knows_the_doctors_last_click_and_not_their_next(monkeypatch):
    known = []

    def note(head, doctors, wanted, *_):
        state, site = head.evidence.state, head.evidence.site
        for doctor, (viewed, _) in zip(doctors, wanted, strict=True) if head.name == "visit" else ():
            history = state.timelines.history[doctor]
            views = SITE.edges[replay.VIEWED].query(f"source == {doctor} and first_at <= {state.clock}")
            assert set(history["node"][history["kind"] == 0]) == set(views["target"])
            assert not set(viewed) & set(views["target"]) and site.now <= state.clock
            known.append((views["first_at"] > cut).any())
        return []

    monkeypatch.setattr(replay, "make_examples", note)
    cut = SITE.now - 20 * DAY

    replay.Replay(SITE, READER, 40, Context()).cut(cut, 20 * DAY, np.inf, 50)

    assert len(known) == 50 and any(known)
