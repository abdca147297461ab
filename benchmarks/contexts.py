"""A context like a site's, for the benchmarks that have only a snapshot."""

from functools import partial
from pathlib import Path

from mednet.gnn.devices import choose_device
from mednet.gnn.models.base import Context
from mednet.store.encoders import encoder_of, fetch_encoder
from mednet.store.settings import Settings


def context_for(snapshot: Path, horizon_days: float) -> Context:
    """Sentence vectors are kept in the snapshot's folder."""
    settings = Settings(home=snapshot)
    fetch_encoder(settings)
    cache, encoder = snapshot / "cache", partial(encoder_of, settings)
    return Context(choose_device(), horizon_days=horizon_days, cache=cache, find_encoder=encoder)
