import numpy as np
import pandas as pd

from mednet.gnn.features import text
from support.tiny import QUESTIONS_PER_FIELD, tiny_site


def test_questions_are_nearest_to_those_of_their_own_field():
    vectors = text.text_vectors(tiny_site())
    field = np.arange(len(vectors)) // QUESTIONS_PER_FIELD

    alike = vectors @ vectors.T

    assert alike[field[:, None] == field].min() > alike[field[:, None] != field].max()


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
