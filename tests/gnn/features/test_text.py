from dataclasses import replace

import numpy as np
import pandas as pd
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


def test_the_forms_of_a_word_are_one_term_when_stemmed():
    texts = pd.Series(["antibiotic dosing", "Antibiotics: the doses"])
    stemmed, plain = (text.count_terms(texts, stem).toarray() for stem in (True, False))
    assert (stemmed[0] @ stemmed[1], plain[0] @ plain[1]) == (2, 0)


def test_a_question_names_a_specialty_with_all_the_words_of_either_half():
    doctors = pd.DataFrame(
        {
            "specialty": ["Internal Medicine", "Obstetrics and Gynecology", "", "Internal Medicine"],
            "subspecialty": ["", "", "", "Allergies"],
        }
    )
    titles = pd.Series(["Which medicine?", "An internal medicine ward", "Obstetric care", "Nut allergy"])

    groups, matches = text.specialty_matches(doctors, text.count_terms(titles, stem=True))

    assert [list(np.flatnonzero(row)) for row in matches[groups].toarray()] == [[1], [2], [], [1, 3]]
