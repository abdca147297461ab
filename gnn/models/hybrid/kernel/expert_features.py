"""What only the head for experts knows of a pair: how far the doctor leans to what the question means."""

import numpy as np

from ....compiled import compiled, inner
from .naming import Values, features_of, named, write
from .profile import ANSWERED, READ, Profile, clear_profile, load_history, members
from .site import SiteArrays, add_scaled, dot

LEANING_SCALE = 5  # or its spread would be under the least that training standardises
SHORTEST = 0.01  # a shorter leaning is not stretched, since it may be only rounding


@inner
def expert_features(meaning: np.ndarray, answered: np.ndarray, read: np.ndarray) -> Values:
    return (
        named("leaning answered", LEANING_SCALE * dot(meaning, answered), "answered_similar"),
        named("leaning read", LEANING_SCALE * dot(meaning, read)),
    )


EXPERT_FEATURES = features_of(expert_features)


@compiled
def describe_leanings(
    site: SiteArrays,
    profile: Profile,
    meanings: np.ndarray,
    usual: np.ndarray,
    questions: np.ndarray,
    doctors: np.ndarray,
    cells: np.ndarray,
    features: np.ndarray,
) -> None:
    """`usual` is the mean of `meanings`. `cells` are the places in `doctors`, doctor by doctor."""
    answered, read, loaded = np.empty_like(usual), np.empty_like(usual), -1
    for cell in range(len(cells)):
        at, slot = cells[cell, 0], cells[cell, 1]
        if doctors[at, slot] != loaded:
            loaded = doctors[at, slot]
            load_history(profile, site, loaded)
            _load_leaning(profile, ANSWERED, meanings, usual, answered)
            _load_leaning(profile, READ, meanings, usual, read)
        write(features[at, slot], 0, expert_features(meanings[questions[at]], answered, read))
    clear_profile(profile)


@inner
def _load_leaning(
    profile: Profile, part: int, meanings: np.ndarray, usual: np.ndarray, leaning: np.ndarray
) -> None:
    """Less what is usual, since the mean of any long history is much like the site's."""
    leaning[:] = 0
    for question in members(profile, part):
        add_scaled(leaning, meanings[question], profile.weights[part, question])
    if profile.sizes[part]:
        add_scaled(leaning, usual, -1.0)
        scale = 1 / max(np.sqrt(dot(leaning, leaning)), SHORTEST)
        for at in range(len(leaning)):
            leaning[at] *= scale
