"""What a model makes of the site's sentence encoder, and of its absence."""

from dataclasses import replace

import numpy as np
import pytest

from mednet.gnn.lifecycle.registry import create_model
from mednet.gnn.models.base import Context
from mednet.gnn.models.hybrid.evidence.reader import TextReader
from mednet.text.encoder import Encoder
from support.models import QUICK, WITH_ENCODER, busy_site, fitted, random_vectors, take_few_steps

SITE = busy_site()


def site_with(encode, name="other"):
    return Context(find_encoder=lambda: Encoder(name, encode))


def vectors(context, setting="tfidf"):
    return TextReader.fit(SITE, setting, context).bound(context).read(SITE)[1]


def test_what_all_questions_have_in_common_makes_none_alike():
    plain, shifted = vectors(WITH_ENCODER), vectors(site_with(lambda texts: random_vectors(texts) + 1))

    assert plain.shape[1] == 16
    np.testing.assert_allclose(shifted @ shifted.T, plain @ plain.T, atol=0.01)


@pytest.mark.parametrize("fill", [0, 0.25], ids=["unreadable", "all the same"])
def test_an_encoder_that_tells_no_questions_apart_is_passed_over(fill):
    useless = site_with(lambda texts: np.full((len(texts), 16), fill))

    np.testing.assert_array_equal(vectors(useless), vectors(Context()))


def test_a_text_that_the_encoder_cannot_read_is_like_no_other():
    reader = TextReader.fit(SITE, "tfidf", WITH_ENCODER)
    blind = replace(reader, encoder=Encoder("random", lambda texts: np.zeros((len(texts), 16))))

    assert not blind.read(SITE)[1].any()


def test_a_model_without_text_leaves_the_encoder_alone():
    assert not vectors(WITH_ENCODER, "none").any()


def test_a_stored_model_reads_with_its_own_encoder_or_else_by_words_and_says_so(monkeypatch, caplog):
    take_few_steps(monkeypatch)
    model, loaded = (create_model("hybrid", QUICK["hybrid"]) for _ in range(2))
    model.fit(SITE, WITH_ENCODER)
    loaded.learned = model.learned
    loaded.load_state(model.state())

    def scores(model, context):
        return model.bind(SITE, context).score("view", np.arange(20), np.arange(60)).numpy()

    np.testing.assert_array_equal(scores(loaded, WITH_ENCODER), scores(model, WITH_ENCODER))
    assert not caplog.records
    by_words = scores(loaded, Context())
    assert "ranks by words alone" in caplog.text
    assert not np.allclose(by_words, scores(loaded, WITH_ENCODER))
    np.testing.assert_array_equal(scores(loaded, site_with(random_vectors)), by_words)


def test_a_stored_input_that_is_gone_is_held_at_its_mean():
    model = fitted("hybrid", SITE)
    names, loaded = model.learned["features"]["experts"], create_model("hybrid", QUICK["hybrid"])
    loaded.learned = model.learned | {
        "features": model.learned["features"] | {"experts": ["leaning read", *names[1:]]}
    }

    loaded.load_state(model.state())

    before, after = (each.state()["networks.experts.first.weight"] for each in (model, loaded))
    assert not after[:, 0].any() and after[:, 1:].equal(before[:, 1:])
