from dataclasses import replace

import numpy as np
import pytest

from mednet.gnn import GnnError
from mednet.gnn.features import text
from support.tiny import QUESTIONS_PER_FIELD, tiny_site


def retitled(site, title):
    questions = site.questions.assign(title=[title, *site.questions["title"][1:]])
    return replace(site, nodes={**site.nodes, "question": questions})


def test_questions_are_nearest_to_those_of_their_own_field():
    vectors = text.text_vectors(tiny_site())
    field = np.arange(len(vectors)) // QUESTIONS_PER_FIELD

    alike = vectors @ vectors.T

    assert alike[field[:, None] == field].min() > alike[field[:, None] != field].max()


def test_a_text_is_encoded_once(tmp_path, monkeypatch):
    encoded = []

    def encode(texts, encoder, device):
        encoded.append(len(texts))
        return np.array([[len(each), 1] for each in texts], np.float32)

    monkeypatch.setattr(text, "_encode", encode)
    first = text.sentence_vectors(tiny_site(), "any", tmp_path)

    second = text.sentence_vectors(retitled(tiny_site(), "Edited"), "any", tmp_path)

    assert encoded == [len(first), 1]
    assert list((first == second).all(1)) == [False] + [True] * (len(first) - 1)

    [cache] = tmp_path.iterdir()
    for damage in (lambda: cache.write_text("damaged"), lambda: tiny_site().doctors.to_parquet(cache)):
        damage()
        assert (text.sentence_vectors(tiny_site(), "any", tmp_path) == first).all()


def test_an_encoder_that_cannot_be_had_is_named(tmp_path):
    with pytest.raises(GnnError, match=r"text encoder .*no-model"):
        text.sentence_vectors(tiny_site(), str(tmp_path / "no-model"), None)
