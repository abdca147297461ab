"""Fitting the default model further, on later data."""

import pytest
import torch

from mednet.gnn.data.relations import DAY
from mednet.gnn.models.base import Context
from support.models import busy_site, fitted, take_few_steps


@pytest.mark.parametrize(("days", "learns"), [(1, False), (7, True)])
def test_it_learns_from_new_lists_once_a_fifth_of_a_horizon_has_passed(days, learns, monkeypatch):
    take_few_steps(monkeypatch)
    site = busy_site()
    earlier = fitted("hybrid", site.until(site.now - days * DAY))

    later = earlier.refit(site, Context())

    weights = (model.state()["networks.horizon.direct"] for model in (earlier, later))
    assert torch.equal(*weights) != learns
    assert (later.learned["cuts"] > earlier.learned["cuts"]) == learns
