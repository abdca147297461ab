import threading

import pandas as pd
import pytest
import torch

from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.lifecycle.trial import train
from mednet.gnn.models.base import Context
from mednet.gnn.threads import cached, side_by_side
from support.models import QUICK, busy_site, scores, take_few_steps


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_two_objects_compute_their_cached_properties_at_once(threads):
    both = threading.Barrier(2, timeout=20)

    class Meeting:
        @cached
        def place(self):
            return both.wait(), torch.get_num_threads()

    threads(2)
    assert sorted(side_by_side([lambda: Meeting().place] * 2, may=True)) == [(0, 1), (1, 1)]
    assert torch.get_num_threads() == 2


def test_training_side_by_side_gives_the_same_models(threads, monkeypatch):
    take_few_steps(monkeypatch)
    site, found = busy_site(), []
    for count in 1, 2:
        threads(count)
        model = create_model("hybrid", QUICK["hybrid"] | {"graph_encoder": False})
        training = train("hybrid", model, site, Context(), trial_until=site.now - 86_400)
        assert training.trial.data_until == site.now - 86_400
        threads(1)  # two would wait for each other at every step, on a busy machine
        found.append(pd.concat([scores(each.model, site) for each in vars(training).values()]))

    pd.testing.assert_frame_equal(*found, atol=1e-3)
