"""A site's sentence encoder, by its settings."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ..text.default_encoder import DEFAULT, fetch, is_fetched
from ..text.errors import TextError
from .servers.programs import cache_folder
from .settings import Settings

if TYPE_CHECKING:
    from ..text.encoder import Encoder

log = logging.getLogger(__name__)

WORDS_ALONE = ("tfidf", "none")


def encoder_name(settings: Settings) -> str | None:
    """None if the site goes by words alone, because it wants to or for lack of the default's files."""
    if settings.text_encoder:
        return None if settings.text_encoder in WORDS_ALONE else settings.text_encoder
    return DEFAULT if is_fetched(encoder_folder(settings)) else None


def encoder_lack(settings: Settings) -> str | None:
    """What to tell a site that should have the default encoder, and has not."""
    if settings.text_encoder or is_fetched(encoder_folder(settings)):
        return None
    return (
        f"Search and feeds go by words alone, since the text encoder is not in {encoder_folder(settings)}. "
        "`mednet refresh` fetches it; without a network, give its folder as MEDNET_ENCODER_FOLDER."
    )


def fetch_encoder(settings: Settings) -> None:
    """If it is lacking. A failure is only logged."""
    if lack := encoder_lack(settings):
        try:
            fetch(encoder_folder(settings))
        except TextError as error:
            log.warning("%s %s", error, lack)


def encoder_of(settings: Settings, kept_in: str = "cache") -> Encoder | None:
    """It fetches nothing, so that a site without a network never waits for one. `kept_in` is in the home."""
    from ..text.encoder import default_encoder, named_encoder

    cache = settings.home / kept_in
    if not (name := encoder_name(settings)):
        return None
    if settings.text_encoder:
        return named_encoder(name, cache)
    try:
        return default_encoder(encoder_folder(settings), cache)
    except TextError as error:  # feeds and routes must not stop for it
        log.warning("%s Until then, only words count.", error)
        return None


def encoder_folder(settings: Settings) -> Path:
    return settings.encoder_folder or cache_folder() / "encoder"
