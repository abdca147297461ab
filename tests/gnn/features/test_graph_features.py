from dataclasses import replace

import numpy as np
import pytest
import torch

from mednet.gnn.data.fading import CountHistory, fading_counts
from mednet.gnn.data.relations import ABOUT, DAY, VIEWED
from mednet.gnn.features.activity import HALF_LIVES
from mednet.gnn.features.categories import Categories
from mednet.gnn.features.keys import keys_of
from mednet.gnn.features.positions import Spectrum, aligned
from support.models import busy_site
from support.tiny import START, tiny_site


@pytest.mark.parametrize("events", [0, 1, 300])
def test_fading_counts_agree_with_a_plain_loop(events):
    random = np.random.default_rng(events)
    nodes, times = random.integers(9, size=events), START + random.integers(40, size=events) * DAY / 2
    asked, moments = random.integers(10, size=200), START + random.integers(-2, 45, size=200) * DAY / 2

    found = CountHistory(nodes, times, START + 30 * DAY, HALF_LIVES).before(asked, moments)

    expected = [
        [sum(0.5 ** ((moment - t) / life) for t in times[nodes == node] if t < moment) for life in HALF_LIVES]
        for node, moment in zip(asked, moments, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-9)
    now = START + 21 * DAY
    history = CountHistory(nodes, times, now, HALF_LIVES).before(np.arange(10), np.full(10, now))
    np.testing.assert_allclose(fading_counts(nodes, now - times, HALF_LIVES, 10).T, history, rtol=1e-4)


def test_keys_are_the_same_in_every_release():
    assert keys_of(["topic=Oncology"]).tolist() == [-7895096022783419799]


def test_each_of_the_studys_features_is_a_category():
    site = busy_site()
    nodes = {
        "doctor": site.doctors.assign(subspecialty="Valves", status="On leave"),
        "question": site.questions.assign(keywords="Stent\nstatin", is_anonymous=True),
    }
    site = replace(site, nodes={**site.nodes, **nodes})

    def has(fields, kind, *names):
        return np.isin(keys_of(names), fields.vocabulary(site, kind)).tolist()

    everything, least = Categories(keywords=True, statuses=True), Categories(keywords=False)
    assert all(has(everything, "doctor", "specialty=Oncology", "subspecialty=Valves", "status=on leave"))
    assert all(has(least, "question", "topic=Oncology", "author subspecialty=Valves", "anonymous=True"))
    assert all(has(everything, "question", "keyword=stent", "status=published"))
    assert not any(has(least, "question", "keyword=stent", "status=published"))


def test_a_question_outside_the_basis_is_placed_among_its_field():
    site = tiny_site()
    spectrum = Spectrum(site.matrix(VIEWED), site.matrix(ABOUT), torch.device("cpu"))
    basis = spectrum.basis(6, seed=0)
    basis[0] = 0

    positions = spectrum.positions(basis)

    similarity = positions[1:] @ positions[0]
    assert similarity[:7].min() > 0.99 and similarity[7:].abs().max() < 0.01


def test_alignment_undoes_a_rotation():
    torch.manual_seed(0)
    positions, turn = torch.randn(30, 5), torch.linalg.qr(torch.randn(5, 5)).Q
    torch.testing.assert_close(aligned(positions @ turn, positions), positions)
