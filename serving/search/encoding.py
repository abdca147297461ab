"""Encoding a whole site's texts, so that servers and followers find their vectors kept."""

import logging

from ...etl.pages import pages
from ...store.encoders import encoder_of, fetch_encoder
from ...store.site import Site
from ...text.encoder import Encoder
from ...text.vector_cache import caches_in
from ..knowledge.doctors import doctors_by_field
from ..knowledge.reading import read_keys, read_works
from ..knowledge.sources import ABOUTS
from .threads import question_ids, read_threads

log = logging.getLogger(__name__)

TEXTS_AT_ONCE, BATCHES_A_LINE = 256, 20


def encode_site(site: Site) -> Encoder | None:
    """Gives the site's encoder, which is fetched if need be. Vectors of texts that are gone are dropped."""
    fetch_encoder(site.settings)
    texts = drop_spent_vectors(site)
    if encoder := encoder_of(site.settings):
        texts = texts or _passages(site)
        kept = set(encoder.kept(texts))
        batches = pages([text for text in texts if text not in kept], TEXTS_AT_ONCE)
        for done, batch in enumerate(site.progress(batches, "Encoding texts", len(batches)), 1):
            encoder.vectors(batch)
            if done % BATCHES_A_LINE == 0:  # a scheduler's log has no bars
                log.info("Encoding texts: %d%% done.", 100 * done / len(batches))
    return encoder


def drop_spent_vectors(site: Site) -> list[str]:
    """Gives the texts that are left, if there were any vectors to check."""
    texts = _passages(site) if (caches := caches_in(site.home / "cache")) else []
    for cache in caches:
        cache.keep_only(texts)
    return texts


def _passages(site: Site) -> list[str]:
    threads = read_threads(site.engine, question_ids(site.engine))
    abouts = read_works(site, ABOUTS, read_keys(site, ABOUTS))
    texts = [text for thread in threads for text in thread.passages] + [about.passage for about in abouts]
    return list(dict.fromkeys([*texts, *doctors_by_field(site, 1)]))
