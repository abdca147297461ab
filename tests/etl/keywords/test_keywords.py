import os

import pytest

from mednet.etl.errors import EtlError
from mednet.etl.keywords import KeywordOptions, fill_keywords
from mednet.etl.keywords.phrases import listed_in, phrases_in

ILLNESSES = ["atrial fibrillation", "gout", "multiple myeloma", "migraine", "psoriasis"]


@pytest.fixture
def fill(importer):
    rows = "".join(f"{n},How do you treat {ILLNESSES[n % 5]} in adults?,2024-01-01\n" for n in range(100))
    importer.run({"questions.csv": f"id,title,created_at\n{rows}untitled,,2024-01-01\n"})

    def fill(**options):
        fill_keywords(importer.site.engine, KeywordOptions(**options))
        query = (
            "SELECT question_id, array_agg(keyword ORDER BY keyword) FROM mednet.question_keywords GROUP BY 1"
        )
        return dict(importer.sql(query))

    return fill


def test_tfidf_finds_what_sets_a_question_apart(fill):
    assert fill(count=1) == {str(n): [ILLNESSES[n % 5]] for n in range(100)}


def test_a_share_is_chosen_by_the_seed_and_can_grow(importer, fill):
    few = fill(share=0.07)
    assert len(few) == 7
    assert len(more := fill(share=0.5)) == 50
    assert few.items() <= more.items()
    importer.sql("DELETE FROM mednet.question_keywords")
    assert fill(share=0.07, seed=1).keys() != few.keys()


def test_existing_keywords_stay_unless_replaced(importer, fill):
    importer.run({"question_keywords.csv": "question_id,keyword\n1,mine\n"})
    assert fill(count=1)["1"] == ["mine"]
    assert fill(count=1, replace=True)["1"] == ["gout"]
    before = importer.row_versions()
    fill(count=1, replace=True)
    assert importer.row_versions() == before


def test_closed_questions_shape_only_their_own_groups_keywords(importer, fill):
    def ask(*rows):
        importer.run(
            {
                "questions.csv": "id,title,audience,created_at\n"
                + "".join(f"{row},2024-01-01\n" for row in rows)
            }
        )
        return fill(count=1, replace=True)

    before = ask("open,Zebra or gout?,", "ours,Okapi or gout?,A")
    assert before["open"] == before["ours"] == ["gout"]
    after = ask("b1,Zebra or okapi?,B", "b2,Tapir or gout?,B", "b3,Tapir or gout?,B")
    assert before.items() <= after.items() and after["b2"] == ["tapir"]


def test_a_site_without_text_is_told_so(importer):
    with pytest.raises(EtlError, match="No question has a title or a body"):
        fill_keywords(importer.site.engine, KeywordOptions())


def test_phrases_stop_at_punctuation_links_and_filler():
    text = "Is HER2-positive cancer, in <b>Crohn's disease</b>, rare? https://example.org/page"
    assert set(phrases_in(text)) == {
        *("her2-positive", "cancer", "crohn's", "disease", "rare", "her2-positive cancer", "crohn's disease")
    }


@pytest.mark.parametrize(
    "reply",
    [
        "Gout, type 2 diabetes, gout.",
        "Here are the keywords:\n1. **Gout**\n2) Type 2 diabetes",
        '- "gout"\n- type 2  diabetes\n\nI hope that this list of words is useful',
    ],
)
def test_a_models_reply_is_read_as_a_list(reply):
    assert listed_in(reply) == ["gout", "type 2 diabetes"]


def test_a_language_model_names_the_illness(fill):
    if not (model := os.environ.get("MEDNET_TEST_LANGUAGE_MODEL")):
        pytest.skip("MEDNET_TEST_LANGUAGE_MODEL does not name a model to try")
    found = fill(share=0.08, model=model)
    assert sum(ILLNESSES[int(id) % 5] in " ".join(words) for id, words in found.items()) >= 5
