"""What doctors know, as columns of the site's own tables."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from mednet.etl.values import read_orcid
from support.papers import BOB, column, lines


@pytest.mark.parametrize(
    "text",
    [BOB, f"https://orcid.org/{BOB}/", "000000021694233x", " ORCID: 0000 0002 1694 233X", f"orcid.org/{BOB}"],
)
def test_an_orcid_has_one_form(text):
    assert read_orcid(text) == BOB


@pytest.mark.parametrize("text", ["0000-0002-1694", f"{BOB}1", f"{BOB} {BOB}", "pending"])
def test_anything_else_is_no_orcid(text):
    with pytest.raises(ValueError, match="is not an ORCID"):
        read_orcid(text)


def test_doctors_have_their_own_words_and_a_bad_orcid_stops_nothing(importer):
    rows = f'ann,{BOB.lower()},"[Gout],  {{urate}}; more",yes\nbob,pending,,\ncy,N/A,,no\n'
    report = importer.run({"doctors.csv": f"id,ORCID,About,Is Expert\n{rows}"})
    assert set(importer.sql("SELECT id, orcid, about, is_expert FROM mednet.doctors")) == {
        ("ann", BOB, "[Gout],  {urate}; more", True),
        ("bob", None, None, False),
        ("cy", None, None, False),
    }
    [note] = report.notes
    assert note.startswith("Read 'pending' and the like as no ORCID in 1 field")


def test_keywords_are_free_text_or_a_list(importer):
    folder = importer.write({})
    parquet.write_table(pa.table({"id": ["4"], "keywords": [["a", "b"]]}), folder / "publications.parquet")
    importer.run(folder)
    importer.run({"publications.csv": 'id,keywords,is_retracted\n1,"[18F]FDG, PET|CT",yes\n'})
    importer.run(
        {"publications.jsonl": lines({"id": 2, "keywords": ["Ménière", "ear"]}, {"id": 3, "keywords": []})}
    )
    assert column(importer, "keywords") == {
        "1": "[18F]FDG, PET|CT",
        "2": "Ménière; ear",
        "3": None,
        "4": "a; b",
    }
    assert column(importer, "is_retracted") == {"1": True, "2": False, "3": False, "4": False}
