"""The default model's own parts. What every model must do is in test_every_model.py."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from mednet.gnn import GnnError
from mednet.gnn.data.splits import time_splits
from mednet.gnn.evaluation.outcomes import judge
from mednet.gnn.features.text import Vocabulary, term_counts
from mednet.gnn.lifecycle.storage import load_model, save_model
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid import neighbours, regression, training
from mednet.gnn.models.hybrid.candidates import Candidates, fit_weights
from mednet.gnn.models.hybrid.encoder import Encoder, Residuals, fit_encoder
from mednet.gnn.models.hybrid.examples import thin_out
from mednet.gnn.models.hybrid.features import DESIGN
from mednet.gnn.models.hybrid.links import Matrix, TwoHops
from mednet.gnn.models.hybrid.texts import Texts
from mednet.gnn.ranking.trained import TrainedModel
from support.models import busy_site, fitted

CPU = torch.device("cpu")


def sparse(rows, columns, seed=0, density=0.3):
    return sp.random_array((rows, columns), density=density, format="csr", dtype=np.float32, rng=seed)


@pytest.fixture(scope="module")
def model():
    return fitted("hybrid", busy_site())


def test_a_path_is_the_product_of_its_steps_from_either_side():
    path = TwoHops(Matrix(sparse(6, 9)), Matrix(sparse(9, 7, seed=1)))
    steps = path.first.rows.toarray()[:, :, None] * path.second.rows.toarray()
    doctors, questions = np.indices((6, 7)).reshape(2, -1)

    assert path.block(np.array([4, 1]), CPU).numpy() == pytest.approx(steps.sum(1)[[4, 1]])
    assert path.flipped.block(np.arange(7), CPU).numpy() == pytest.approx(steps.sum(1).T)
    strongest = np.where(steps[:, 1:].any(1), steps[:, 1:].argmax(1) + 1, -1)
    assert list(path.strongest_middles(doctors, questions, np.arange(9) > 0)) == list(strongest.flat)


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_the_regression_is_ease_whichever_side_is_inverted(shape):
    readers = sp.csr_array(sparse(*shape, density=0.6) > 0, dtype=np.float32)
    damped = readers.toarray() * readers.sum(1)[:, None] ** -0.25
    gram = damped.T @ damped
    inverse = np.linalg.inv(gram + regression.RIDGE * gram.diagonal().mean() * np.eye(shape[1]))
    expected = readers @ (np.eye(shape[1]) - inverse / inverse.diagonal())

    link = regression.Regression(readers, regression.Weights.fit(readers, CPU))

    assert link.block(np.arange(shape[0]), CPU).numpy() == pytest.approx(expected, abs=1e-5)
    assert link.flipped.block(np.arange(shape[1]), CPU).numpy() == pytest.approx(expected.T, abs=1e-5)


def test_crowded_neighbourhoods_keep_their_strongest_members(monkeypatch):
    monkeypatch.setattr(neighbours, "NEIGHBOURS", 4)
    rows = sparse(20, 10, density=0.8)
    products = (rows @ rows.T).toarray()
    expected = products * (products >= np.sort(products)[:, -4:-3]) * (1 - np.eye(20))

    assert neighbours.nearest(rows).toarray() == pytest.approx(expected)


def test_sampled_candidates_stand_for_all_of_them_and_keep_the_hits():
    positive = torch.zeros(2000, 300, dtype=torch.bool).index_fill(1, torch.tensor([299]), True)
    places = torch.arange(300).expand(2000, -1)
    candidates = Candidates(places, places, torch.ones(2000, 300, 2, dtype=torch.bool))

    sample = thin_out(candidates, torch.stack([positive, positive], -1), 96, np.random.default_rng(0))

    assert (sample.others == 299).any(1).all() and (sample.labels.sum(1) == 1).all()
    assert sample.offsets.exp().sum(1).mean() == pytest.approx(300, rel=0.02)


def test_the_mixture_finds_the_shares_in_which_its_guesses_were_right():
    guesses = {"pages": [0.8, 0.2, 0.0], "words": [0.0, 0.2, 0.8], "useless": [0.01] * 3}
    hits = np.repeat([0, 1, 2], [600, 200, 200])  # as three parts of the first and one of the second give

    weights = fit_weights(pd.DataFrame(guesses).iloc[hits].set_axis(np.ones(1000)))

    assert weights == pytest.approx({"pages": 0.75, "words": 0.25, "useless": 0}, abs=0.01)


def test_a_cut_has_as_many_text_neighbours_as_the_site_had_then(monkeypatch):
    monkeypatch.setattr(neighbours, "NEIGHBOURS", 4)
    site = busy_site()
    past = site.until(site.questions["created_at"].median())

    def texts(snapshot):
        counts = term_counts(snapshot, stem=True)
        return Texts.of(snapshot, counts, Vocabulary.fit(counts), "tfidf", Context())

    assert texts(site).at(past).neighbours.nnz == texts(past).neighbours.nnz > 2 * len(past.questions)


def test_a_model_of_a_later_design_is_refused_in_one_line(model, tmp_path, monkeypatch):
    monkeypatch.setitem(model.learned, "design", DESIGN + 1)
    save_model(TrainedModel("hybrid", model, 0, 7), tmp_path)

    with pytest.raises(GnnError, match="from a later version"):
        load_model(tmp_path)


def encoder_losses(model):
    return [row["validation_loss"] for row in model.history if row["stage"] == "encoder"]


def test_the_settings_of_the_other_tests_train_the_encoder(model):
    untrained, trained = encoder_losses(model)
    assert trained != untrained


def test_the_encoder_learns_what_the_ranker_cannot_see_and_that_holds_on_later_events(monkeypatch):
    monkeypatch.setattr(training, "MIN_STEPS", 4)
    split = time_splits(busy_site(doctors=200), horizon_days=7)[0]
    settings = {"pair_evidence": False, "lists": 800, "epochs": 6, "learning_rate": 0.02}
    model = fitted("hybrid", split.past, briefly=False, **settings)

    def later_ndcg():
        return judge(model.bind(split.past, Context()), split, "view").metric("ndcg").mean()

    whole = later_ndcg()
    for head in model._network.encoder.heads.values():
        head.data.zero_()

    assert min(encoder_losses(model)) < encoder_losses(model)[0]
    assert whole > later_ndcg() + 0.05


def test_the_encoder_adds_nothing_when_its_only_cuts_overlap_the_validation(model):
    cut = model._cuts[0]
    text = torch.zeros(len(cut.graph.question_ids), 8)
    encoder = Encoder(model.learned["widths"] | {"text": 8}, model.config)
    lists = {"doctor": cut.examples["doctor"]}
    overlapping = [Residuals(-day, 7 - day, cut.graph, text, lists) for day in range(4)]

    losses = fit_encoder(encoder, overlapping, model.config)

    assert len(losses) == 1 and not encoder.heads["doctor"].any()
