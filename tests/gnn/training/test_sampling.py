from dataclasses import replace

import numpy as np
import pytest
import torch

from mednet.gnn.data.relations import ANSWERED, DAY, VIEWED
from mednet.gnn.models.graph.layers import Encoder
from mednet.gnn.training.graph import ENGAGED, EVERY_RELATION, MessageGraph, reverse
from mednet.gnn.training.pairs import PAIR_RELATIONS, Negatives, Pairs
from mednet.gnn.training.sampling import NeighbourSampler
from support.models import busy_site

SITE = busy_site()
PAIRS = Pairs(SITE)


def sampler(site, relations, layers, fanout):
    graph = MessageGraph.of(site, Pairs(site), relations)
    return NeighbourSampler(graph, layers, fanout, torch.device("cpu"), np.random.default_rng(0))


@pytest.mark.parametrize("relations", [(ENGAGED,), EVERY_RELATION])
def test_hiding_labels_is_the_same_as_deleting_all_their_edges(relations):
    labels = np.arange(0, len(PAIRS), 3)
    doctors, questions = PAIRS.doctors[labels], PAIRS.questions[labels]
    kept = {r: SITE.edges[r][~np.isin(PAIRS.of_edges[r], labels)] for r in PAIR_RELATIONS}
    encoder = Encoder(relations, width=4, layers=2, dropout=0, skip=False)
    x = {kind: torch.randn(len(nodes), 4) for kind, nodes in SITE.nodes.items()}

    def embed(site, hidden):
        subgraph = sampler(site, relations, 2, 0).around(doctors, questions, hidden)
        out = encoder({kind: x[kind][rows] for kind, rows in subgraph.nodes.items()}, subgraph.blocks)
        return torch.cat([out[kind][rows] for kind, rows in subgraph.rows.items()])

    torch.testing.assert_close(embed(SITE, labels), embed(replace(SITE, edges={**SITE.edges, **kept}), []))
    assert not torch.allclose(embed(SITE, labels), embed(SITE, []), atol=1e-3)


def test_samples_are_distinct_real_neighbours_and_each_is_as_likely():
    draws, fanout, counts = 300, 4, np.zeros(PAIRS.shape)
    neighbours = sampler(SITE, (ENGAGED,), 1, fanout)
    linked = PAIRS.matrix(np.ones(len(PAIRS), bool)).toarray()
    for _ in range(draws):
        subgraph = neighbours.around(np.arange(80), np.arange(60), [])
        picked = subgraph.blocks[0][reverse(ENGAGED)].adj_t.to_dense().numpy() > 0
        assert (picked.sum(1) == np.minimum(linked.sum(1), fanout)).all()
        counts += picked

    expected = linked * np.minimum(fanout / linked.sum(1, keepdims=True).clip(1), 1)
    np.testing.assert_allclose(counts / draws, expected, atol=0.13)
    assert not counts[linked == 0].any()


@pytest.mark.parametrize("kind", ["doctor", "question"])
@pytest.mark.parametrize("avoid", [PAIR_RELATIONS, (ANSWERED,)])
def test_negatives_are_doctor_question_pairs_without_the_edge(kind, avoid):
    labels = np.flatnonzero(PAIRS.has[VIEWED])
    examples = Negatives(SITE, PAIRS, 7 * DAY).around(labels, 3, kind, avoid, np.random.default_rng(0))
    doctors, questions = np.broadcast_arrays(examples.doctors, examples.questions)
    usable = examples.usable[:, 1:]

    linked = {(row.source, row.target) for relation in avoid for row in SITE.edges[relation].itertuples()}
    assert (doctors[:, 0] == PAIRS.doctors[labels]).all() and (
        questions[:, 0] == PAIRS.questions[labels]
    ).all()
    assert usable.mean() > 0.9
    assert not linked & set(zip(doctors[:, 1:][usable], questions[:, 1:][usable], strict=True))
    assert (SITE.questions["created_at"].to_numpy()[questions] <= examples.moments[:, None]).all()
    assert (examples.moments <= PAIRS.first_at[labels]).all()
