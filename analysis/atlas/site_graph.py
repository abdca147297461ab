"""A snapshot's doctors and questions as a graph to map."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ...gnn.coembedding.links import link_matrix, transposed
from ...gnn.data.placements import placements_of
from ...gnn.data.relations import ABOUT, ANSWERED, TASKS, VIEWED, Task
from ...gnn.data.snapshot import Snapshot, ends
from .bigraph import Bigraph, Demand, Side, Traits

WORD = r"[^\W\d_][\w-]{2,}"
STOP_WORDS = ENGLISH_STOP_WORDS | {"does", "did", "use", "using"}
WORDING = {"view": ("read", "views"), "answer": ("answer", "answers")}


def site_graph(snapshot: Snapshot, task: Task, names: Mapping[str, str] | None = None) -> Bigraph:
    """Only public questions reach the page. Doctors' names stay off it unless they are given."""
    placements = placements_of(snapshot)
    left_out = {
        "that are drafts or removed": int(np.sum(~placements.public & ~placements.closed)),
        "that are closed to a group": int(np.sum(placements.closed)),
    }
    snapshot = snapshot.select(question=placements.public)
    demand = Demand(transposed(snapshot.matrix(VIEWED)), transposed(snapshot.matrix(ANSWERED)))
    return Bigraph(
        _doctors(snapshot.doctors.reset_index(), names),
        _questions(snapshot).noting(left_out),
        snapshot.matrix(TASKS[task]),
        *WORDING[task],
        demand=demand if demand.answerers.nnz else None,
    )


def _doctors(doctors: pd.DataFrame, names: Mapping[str, str] | None) -> Side:
    facts = doctors.filter(["id", "specialty", "subspecialty"])
    if names is not None:
        facts.insert(1, "name", [names.get(id) or "" for id in facts["id"].tolist()])
    specialties = pd.Series(pd.concat([doctors["specialty"], doctors["subspecialty"]]))
    return Side("doctors", "D", _filled(facts), [_traits("specialties", specialties, len(doctors))])


def _questions(snapshot: Snapshot) -> Side:
    questions = snapshot.questions.reset_index()
    about, topic = ends(snapshot.edges[ABOUT])
    topics = pd.Series(snapshot.nodes["topic"].index.to_numpy()[topic], index=about, dtype=object)
    listed = topics.groupby(level=0).agg(", ".join).reindex(questions.index, fill_value="")
    words = questions["title"].astype(object).str.lower().str.findall(WORD).explode()
    traits = [
        _traits("topics", topics, len(questions)),
        _traits("words", words.mask(words.isin(STOP_WORDS)), len(questions)),
    ]
    return Side("questions", "Q", _filled(questions.filter(["id", "title"]).assign(topics=listed)), traits)


def _traits(heading: str, node_terms: pd.Series, nodes: int) -> Traits:
    """`node_terms` is indexed by node, and may name a node many times."""
    known = node_terms.dropna().loc[lambda terms: terms != ""]
    codes, terms = pd.factorize(known, sort=True)
    return Traits(heading, np.asarray(terms), link_matrix(known.index.to_numpy(), codes, (nodes, len(terms))))


def _filled(facts: pd.DataFrame) -> pd.DataFrame:
    return facts.loc[:, [name == "id" or (column != "").any() for name, column in facts.items()]]
