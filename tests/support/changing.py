"""A site as plain dictionaries by id, which changes at random and can say what has changed."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from mednet.gnn import Snapshot
from mednet.gnn.data.change import Change, EdgeChange, NodeChange
from mednet.gnn.data.relations import ABOUT, ACTIVITY, ASKED, CITES, HOUR, RELATIONS, VIEWED, WROTE
from mednet.gnn.data.rules import ANYONE
from mednet.gnn.state import state
from mednet.gnn.state.nodes import BLANK
from support.tiny import FIELDS

ENDS = ["source", "target"]


class ChangingSite:
    def __init__(self, snapshot, seed, monkeypatch):
        """Every state then goes by this site's clock."""
        monkeypatch.setattr(state, "time", SimpleNamespace(time=lambda: self.clock))
        self.random, self.clock, self.count = np.random.default_rng(seed), snapshot.now + 1, 0
        self.nodes = {kind: frame.to_dict("index") for kind, frame in snapshot.nodes.items()}
        self.edges = {}
        for relation, edges in snapshot.edges.items():
            ids = [snapshot.nodes[getattr(relation, end)].index[edges[end]] for end in ENDS]
            rows = edges.drop(columns=ENDS).to_dict("records")
            self.edges[relation] = dict(zip(zip(*ids, strict=True), rows, strict=True))
        self._like, self._named, self._pairs = snapshot, {kind: set() for kind in self.nodes}, set()

    def change(self, steps):
        """After so many random steps, what a sync would read."""
        kinds = {
            self.act: 8,
            self.ask: 2,
            self.edit: 1,
            self.join: 1,
            self.publish: 1,
            self.unact: 2,
            self.delete: 1,
        }
        for step in self.random.choice([*kinds], steps, p=np.array([*kinds.values()]) / sum(kinds.values())):
            self.clock += self.random.exponential(HOUR / 10)
            step()
        named, pairs, edges = self._named, sorted(self._pairs), {}
        for relation in ACTIVITY:
            at = dict(zip(ENDS, zip(*pairs, strict=True), strict=False))
            edges[relation] = EdgeChange(at, self._edge_frame(relation, pairs.__contains__))
        for relation, end in (ASKED, 1), (WROTE, 1), (ABOUT, 0), (CITES, 0):
            ids = named[getattr(relation, ENDS[end])]
            fresh = self._edge_frame(relation, lambda pair, ids=ids, end=end: pair[end] in ids)
            edges[relation] = EdgeChange({ENDS[end]: sorted(ids)}, fresh)
        nodes = {
            kind: NodeChange(sorted(ids), self._node_frame(kind, sorted(ids)))
            for kind, ids in named.items()
            if ids
        }
        self._named, self._pairs = {kind: set() for kind in self.nodes}, set()
        return Change(nodes, {relation: each for relation, each in edges.items() if any(each.at.values())})

    def snapshot(self, layout):
        """With the nodes in the rows that they have in `layout`, and its rows for ids that are nobody's."""
        nodes, edges = {}, {}
        for kind, frame in layout.items():
            blanks = frame[frame.index.str.startswith(BLANK) | (frame.index == ANYONE)]
            nodes[kind] = pd.concat([self._node_frame(kind, self.nodes[kind]), blanks]).loc[frame.index]
            assert len(nodes[kind]) == len(self.nodes[kind]) + len(blanks)
        for relation in RELATIONS:
            frame = self._edge_frame(relation, bool)
            rows = {end: layout[getattr(relation, end)].index.get_indexer(frame[end]) for end in ENDS}
            edges[relation] = frame.assign(**rows).sort_values(ENDS)
        return Snapshot.of(nodes, edges)

    def act(self):
        """Mostly on time, but also late, early, or at the very time of another event."""
        pair, relation = (self._any("doctor"), self._any("question", 10)), self._pick(ACTIVITY)
        tied = self._pick(self.edges[VIEWED].values(), 3)["first_at"]
        at = self._pick(
            [*[self.clock] * 4, self.clock - 500 * HOUR * self.random.random(), self.clock + HOUR, tied]
        )
        for each in {relation, VIEWED}:
            old = self.edges[each].get(pair, {"first_at": at, "count": 0, "last_at": at})
            times = {"first_at": min(old["first_at"], at), "last_at": max(old["last_at"], at)}
            self.edges[each][pair] = times | {"count": old["count"] + 1}
        self._pairs.add(pair)

    def unact(self):
        pair = self._pick(self.edges[VIEWED], self._pick([2, 10**6]))
        for relation in ACTIVITY:
            self.edges[relation].pop(pair, None)
        self._pairs.add(pair)

    def ask(self):
        self._post(self._new("question", created_at=self.clock))

    def edit(self):
        id = self._any("question")
        self.nodes["question"][id]["status"] = self._pick(["published", "published", "closed", "removed"])
        self._post(id)
        id = self._any("doctor")
        self.nodes["doctor"][id] |= {
            "specialty": self._pick(FIELDS),
            "status": self._pick(["active", "deactivated"]),
            "is_expert": self._pick([False, True]),
        }
        self._named["doctor"].add(id)
        id = self._any("publication")
        self.nodes["publication"][id]["is_retracted"] = self._pick([False, True])
        self._named["publication"].add(id)

    def join(self):
        self._new("doctor", specialty=self._pick([*FIELDS, "Urology"]), joined_at=self.clock)

    def publish(self):
        paper = self._new("publication", published_at=self.clock)
        self.edges[WROTE][self._any("doctor"), paper] = {"first_at": self.clock}

    def delete(self):
        """As an erasure does, it names the node alone, and none of its edges."""
        kind = self._pick(["doctor", "doctor", "question", "publication"])
        id = self._any(kind)
        del self.nodes[kind][id]
        self._named[kind].add(id)
        self._unlink(id, RELATIONS)

    def _post(self, id):
        question, field = self.nodes["question"][id], self._pick(FIELDS)
        question["title"] = f"{FIELDS[field]} {self._pick([field, 'zoonosis', 'kawasaki'])}"
        self._unlink(id, (ASKED, ABOUT, CITES))
        dated = {"first_at": question["created_at"]}
        self.edges[ABOUT][id, self._pick([field, field, self._new("topic")])] = dated
        self.edges[CITES][id, self._any("publication", 4)] = dated
        if self.random.random() < 0.7:  # or else it is anonymous
            self.edges[ASKED][self._any("doctor"), id] = dated
        self._named["question"].add(id)

    def _unlink(self, id, relations):
        for relation in relations:
            self.edges[relation] = {
                pair: edge for pair, edge in self.edges[relation].items() if id not in pair
            }

    def _new(self, kind, **values):
        self.count += 1
        self.nodes[kind][id := f"new {self.count}"] = values
        self._named[kind].add(id)
        return id

    def _any(self, kind, newest=10**6):
        return self._pick(self.nodes[kind], self._pick([newest, 10**6]))

    def _pick(self, items, last=10**6):
        items = list(items)[-last:]
        return items[self.random.integers(len(items))]

    def _node_frame(self, kind, ids):
        ids = [id for id in ids if id in self.nodes[kind]]
        return pd.DataFrame([self.nodes[kind][id] for id in ids], pd.Index(ids, dtype=str))

    def _edge_frame(self, relation, is_wanted):
        rows = [
            dict(zip(ENDS, pair, strict=True)) | edge
            for pair, edge in self.edges[relation].items()
            if is_wanted(pair)
        ]
        return pd.DataFrame(rows, columns=self._like.edges[relation].columns)
