import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.cluster import MeanShift
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score

from mednet.gnn.coembedding.clusters import mean_shift
from mednet.gnn.coembedding.fit import MapConfig, coembed, map_vectors
from mednet.gnn.coembedding.links import core, degrees, hold_out, link_matrix, shuffled
from mednet.gnn.coembedding.retrieval import Retrieval, Trial, retrieval, run_trial, verdict
from mednet.gnn.coembedding.similarity import profiles, symmetric_kl
from support.planted import planted

QUICK = MapConfig(rounds=2)
LARGE_GRAPH_WAY = MapConfig(rounds=2, exact_up_to=0, anchors=48, landmarks=150)


@pytest.mark.parametrize("communities", [2, 8])
def test_exact_and_landmark_maps_recover_planted_communities_and_agree(communities):
    links, *truths = planted(communities)
    exact, approximate = coembed(links, QUICK), coembed(links, LARGE_GRAPH_WAY)
    for truth, one, other in zip(truths, exact, approximate, strict=True):
        assert adjusted_rand_score(truth, one.clusters) >= 0.8
        assert adjusted_rand_score(truth, other.clusters) >= 0.8
        assert adjusted_rand_score(one.clusters, other.clusters) >= 0.9
        assert one.frames.shape == (3, len(truth), 2)


def test_planted_communities_hold_on_unseen_links():
    trial = run_trial(planted(4, rows=200, columns=100)[0], QUICK)
    assert verdict(trial) == "clear"
    assert min(trial.coembedding.gain, trial.svd_kmeans.gain) > 0.7 > 0.15 > trial.shuffled.gain


@pytest.mark.parametrize("seed", [0, 1])
def test_a_graph_without_communities_has_none_however_well_it_fits(seed):
    trial = run_trial(planted(1, rows=200, columns=150, links_per_row=6, seed=seed)[0], QUICK)
    assert trial.coembedding.fitted > trial.coembedding.held_out + 0.3
    assert verdict(trial) == "none"


@pytest.mark.parametrize(
    ("held_out", "tested", "shuffled_score", "expected"),
    [(0.9, 500, 0.5, "clear"), (0.6, 500, 0.5, "weak"), (0.7, 25, 0.5, "none"), (0.9, 500, 0.9, "none")],
)
def test_a_verdict_needs_evidence_and_must_beat_the_shuffled_graph(
    held_out, tested, shuffled_score, expected
):
    ours, control = (Retrieval(2, 2, 1.0, score, 0.5, tested) for score in (held_out, shuffled_score))
    assert verdict(Trial(ours, ours, control)) == expected


@pytest.mark.parametrize(
    "dense",
    [np.ones((30, 30)), np.eye(10), np.eye(40) + np.eye(40)[:1] + np.eye(40)[:, :1]],
    ids=["complete", "pairs", "stars"],
)
def test_a_degenerate_graph_is_mapped_and_claims_nothing(dense):
    links = link_matrix(*dense.nonzero(), dense.shape)
    assert all(np.isfinite(side.frames).all() for side in coembed(links, MapConfig(rounds=1)))
    assert verdict(run_trial(links, MapConfig(rounds=1))) in ("none", "untested")


def test_a_seed_gives_one_map():
    links, *_ = planted(3, rows=60, columns=30)
    first, again, other = (coembed(links, MapConfig(rounds=1, seed=seed)).rows.frames for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_vectors_that_point_alike_are_mapped_together():
    links, truth, _ = planted(4, rows=200)
    vectors = np.eye(4)[truth] + np.random.default_rng(0).normal(scale=0.1, size=(200, 4))
    assert adjusted_rand_score(truth, mean_shift(map_vectors(vectors, links, LARGE_GRAPH_WAY), 0.08)) > 0.9


def test_the_matrix_product_is_the_symmetric_kl_divergence_and_anchors_keep_it():
    rng, links, rows = (
        np.random.default_rng(0),
        planted(1, rows=60, columns=900, links_per_row=40)[0],
        np.arange(60),
    )
    points = rng.normal(size=(links.shape[1], 2))
    exact, anchored = (profiles(links, points, anchors, rng) for anchors in (None, 128))
    assert np.allclose([exact.sum(axis=1), anchored.sum(axis=1)], 1, atol=1e-4)
    table = symmetric_kl(exact).between(rows, rows)
    assert np.allclose(
        table[:5], [[entropy(p, q) + entropy(q, p) for q in exact] for p in exact[:5]], atol=1e-4
    )
    apart = ~np.eye(60, dtype=bool)
    assert np.corrcoef(table[apart], symmetric_kl(anchored).between(rows, rows)[apart])[0, 1] > 0.9


def test_mean_shift_on_a_grid_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    points = np.array([[0, 0], [10, 0], [0, 10], [6, 6]]).repeat([80, 60, 40, 20], axis=0) + rng.normal(
        0, 0.6, (200, 2)
    )
    ours = mean_shift(points, 0.06)
    assert adjusted_rand_score(ours, MeanShift(bandwidth=2, bin_seeding=True).fit_predict(points)) == 1
    assert np.bincount(ours).tolist() == [80, 60, 40, 20]


def test_retrieval_agrees_with_a_plain_loop():
    rng = np.random.default_rng(0)
    links, rows, columns = planted(3, rows=90, columns=60, links_per_row=25, loyalty=0.4)
    fitted, held_out = hold_out(links, 0.1, rng)

    def shares(matrix):
        counts = np.array([np.bincount(rows, column, 3) for column in matrix.toarray().T])
        return {column: row / row.sum() for column, row in enumerate(counts) if row.any()}

    known = np.array(list(shares(fitted).values()))
    means = [
        0.95 * known[columns == cluster].mean(axis=0) + 0.05 * known.mean(axis=0) for cluster in range(3)
    ]
    guesses = {
        column: np.argmin([entropy(p, mean) for mean in means]) for column, p in shares(held_out).items()
    }
    truth, guessed = columns[list(guesses)], list(guesses.values())
    score = retrieval(fitted, held_out, rows, columns)
    assert (score.tested, score.held_out) == (len(truth), pytest.approx(np.mean(truth == guessed)))
    assert score.gain == pytest.approx(cohen_kappa_score(truth, guessed))


@settings(max_examples=30)
@given(seed=st.integers(0, 10_000), min_links=st.integers(1, 3))
def test_trimming_splitting_and_shuffling_invent_no_links(seed, min_links):
    rng = np.random.default_rng(seed)
    dense = rng.random((25, 20)) < 0.25
    kept = core(sp.csr_array(dense.astype(np.float32)), min_links)
    assert np.array_equal(kept.links.toarray(), dense[kept.rows][:, kept.columns])
    assert min(kept.links.sum(axis=0).min(), degrees(kept.links).min()) >= min_links
    fitted, held_out = hold_out(kept.links, 0.2, rng)
    assert fitted.multiply(held_out).nnz == 0 and fitted.nnz == pytest.approx(0.8 * kept.links.nnz, abs=1)
    assert (degrees(shuffled(kept.links, rng)) <= degrees(kept.links)).all()
