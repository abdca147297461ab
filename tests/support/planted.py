"""Bipartite graphs whose communities are known."""

import numpy as np
import pandas as pd

from mednet.gnn.coembedding import clusters, layout
from mednet.gnn.coembedding.links import core, link_matrix
from mednet.gnn.data.relations import ABOUT, ANSWERED, VIEWED
from mednet.gnn.data.snapshot import Snapshot


def planted(communities, rows=400, columns=200, links_per_row=10, loyalty=0.85, seed=0):
    """The links, and the true community of each row and column. One community is a graph with none."""
    rng = np.random.default_rng(seed)
    readers = np.repeat(np.arange(rows), 2 + rng.poisson(links_per_row - 2, rows))
    loyal = rng.random(len(readers)) < loyalty
    community = np.where(loyal, readers % communities, rng.integers(communities, size=len(readers)))
    popular_first = (rng.random(len(readers)) ** 1.5 * (columns // communities)).astype(int)
    kept = core(link_matrix(readers, popular_first * communities + community, (rows, columns)))
    return kept.links, kept.rows % communities, kept.columns % communities


SPECIALTIES = ["Cardiology", "Oncology", "Neurology"]
TOPICS = ["heart", "cancer", "brain"]


def planted_snapshot(communities=3, title="On {topic}, number {number}"):
    """Doctor d7 and question q7 are in community 7 % 3, which has its own specialty and topic.

    Community 0 has ten answerers, community 1 five and community 2 one. Two doctors have done nothing.
    """
    views, _, _ = planted(communities, rows=120, columns=60, loyalty=0.95)
    assert views.shape == (120, 60)
    answerers = np.r_[0:30:3, 1:15:3, 2]
    doctors = pd.DataFrame({"specialty": np.resize(SPECIALTIES, 122)}, index=[f"d{n}" for n in range(122)])
    titles = [title.format(topic=TOPICS[n % 3], number=n) for n in range(60)]
    questions = pd.DataFrame({"title": titles, "created_at": 0.0}, index=[f"q{n}" for n in range(60)])
    edges = {
        VIEWED: np.unique(np.hstack([views.nonzero(), [answerers, answerers]]), axis=1),
        ANSWERED: (answerers, answerers),
        ABOUT: (np.arange(60), np.arange(60) % 3),
    }
    return Snapshot.of(
        {"doctor": doctors, "question": questions, "topic": pd.DataFrame(index=TOPICS)},
        {
            kind: pd.DataFrame({"source": ends[0], "target": ends[1], "first_at": 1.0})
            for kind, ends in edges.items()
        },
    )


def map_roughly(patch):
    """For tests that need an atlas, but not a good one."""
    patch.setattr(layout, "FRESH_STEPS", ((12, 10), (layout.EXAGGERATION, 20)))
    patch.setattr(layout, "ROUND_STEPS", ((layout.EXAGGERATION, 10),))
    patch.setattr(clusters, "BANDWIDTHS", [0.05])
