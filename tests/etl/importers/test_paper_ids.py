"""One row for each paper, with its authors and citations, whatever names it and in whatever order."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mednet.etl.erase import erase_from_tables
from mednet.etl.importers.literature import linking
from mednet.serving.errors import NotFound
from mednet.serving.online.publications import put_publications
from support.importing import utc
from support.papers import (
    ANN,
    BOB,
    DOCTORS,
    QUESTIONS,
    article,
    authorships,
    column,
    deletion,
    lines,
    link,
    pubmed,
    work,
)

PMID, DOI, TITLE = "29768149", "10.1000/Gout", "Colchicine in gout."
PAPER = f"pmid:{PMID}"
XML = {"pubmed.xml": pubmed(article(PMID, TITLE, doi=DOI, abstract="It helps."))}


def authors(*rows, header="doctor_id,publication_id"):
    return {"publication_authors.csv": "\n".join([header, *rows])}


def put(importer, doctor, *rows):
    with importer.site.engine.begin() as connection:
        put_publications(connection, doctor, rows)


def assert_changes_nothing(importer, files):
    versions = importer.row_versions()
    importer.run(files)
    assert importer.row_versions() == versions


@pytest.mark.parametrize("header", ["doctor_id,publication_id", "Doctor ID,PubMed ID"])
@pytest.mark.parametrize("order", ["together", "list first", "papers first"])
def test_a_list_of_pubmed_ids_joins_doctors_to_their_papers(importer, header, order):
    listed = DOCTORS | authors(f"cy,{PMID}", "cy,30000001", header=header)
    steps = {"together": [listed | XML], "list first": [listed, XML], "papers first": [XML, listed]}[order]
    for files in steps:
        importer.run(files)
    titles = column(importer, "title")
    assert len(titles) == 2 and {titles[paper] for _, paper in authorships(importer)} == {TITLE, None}
    for files in steps:
        assert_changes_nothing(importer, files)


def test_a_list_may_give_a_doi_where_it_has_no_pmid(importer):
    header = "doctor_id,PMID,DOI"
    importer.run(DOCTORS | XML | authors(f"ann,{PMID}.0,", f"bob,NA,{DOI}", "cy,7,", header=header))
    assert authorships(importer) == {("ann", PAPER), ("bob", PAPER), ("cy", "pmid:7")}
    assert "column pmid: 'in press' is not" in importer.refusal(authors("ann,in press,", header=header))


def test_authors_join_by_orcid_and_never_by_name(importer):
    importer.run(DOCTORS)
    importer.sql("UPDATE mednet.doctors SET orcid = 'orcid.org/000000021694233x' WHERE id = 'bob'")
    records = article(1, orcids=[f"http://orcid.org/{ANN}", BOB]), article(2), article(3, orcids=["none"])
    report = importer.run({"pubmed.xml": pubmed(*records)} | authors("cy,pmid:2"))
    assert authorships(importer) == {("ann", "pmid:1"), ("bob", "pmid:1"), ("cy", "pmid:2")}
    assert report.notes == [
        "Of 3 papers, 2 joined to a doctor (1 by ORCID), and 1 with no author on the site."
    ]


def test_an_erased_doctor_gets_no_link_back(importer):
    files = DOCTORS | {"pubmed.xml": pubmed(article(1, orcids=[ANN]))} | authors("ann,pmid:1", "ann,pmid:2")
    importer.run(DOCTORS)
    erase_from_tables(importer.site.engine, "ann")
    try:
        importer.run(files)
        assert not authorships(importer) and list(column(importer, "title")) == ["pmid:1"]
        with pytest.raises(NotFound):
            put(importer, "ann", {"id": "pmid:1"})
    finally:
        importer.sql("DELETE FROM mednet.erased_doctors")


def test_twins_become_one_row_and_stay_one(importer):
    rows = f"{PAPER},,,,\n{DOI},Gout,,ours,\n{PMID},,,,\n"
    site = {
        **DOCTORS,
        **QUESTIONS,
        "publications.csv": f"id,title,abstract,keywords,is_retracted\n{rows}",
        **authors(f"ann,{PAPER}", f"ann,{DOI}", f"bob,{PMID}"),
        "citations.csv": f"question_id,publication_id,cited_at\nq1,{PAPER},2024-03-01\nq1,{DOI},2024-02-01\n",
    }
    importer.run(site)
    assert importer.run(XML).tables["publications"].merged == 2
    tables = importer.tables()
    assert tables["publications"] == {(PAPER, TITLE, utc(2018, 1, 1), "It helps.", "ours", False)}
    assert tables["citations"] == {("q1", PAPER, utc(2024, 2, 1))}
    assert authorships(importer) == {("ann", PAPER), ("bob", PAPER)}
    assert_changes_nothing(importer, site)
    assert_changes_nothing(importer, site | XML)


def test_a_paper_keeps_the_id_that_the_site_has_for_it(importer):
    importer.run({"publications.csv": f"id\nhttps://doi.org/{DOI}\n"})
    importer.run(XML | DOCTORS | authors(f"ann,PMID: {PMID}"))
    assert column(importer, "title") == {f"https://doi.org/{DOI}": TITLE}
    assert authorships(importer) == {("ann", f"https://doi.org/{DOI}")}


@pytest.mark.parametrize("is_site_first", [True, False])
@pytest.mark.parametrize(
    ("rows", "is_pmid"),
    [
        (f"{PMID},COLCHICINE IN GOUT", True),
        (f"{PMID},\n12,Our handbook", True),
        (f"{PMID},Our handbook", False),
        (f"{PMID},\n29768150,Our handbook", False),
        ("12,", False),
    ],
)
def test_a_sites_own_number_is_not_taken_for_a_pmid(importer, rows, is_pmid, is_site_first):
    number = rows.split(",")[0]
    site = DOCTORS | {"publications.csv": f"id,title\n{rows}\n"} | authors(f"ann,{number}")
    papers = {"pubmed.xml": pubmed(article(number, TITLE, abstract="It helps."))}
    for files in (site, papers) if is_site_first else (papers, site):
        importer.run(files)
    [(_, theirs)] = authorships(importer)
    assert (column(importer, "abstract")[theirs] is not None) == is_pmid
    assert len(column(importer, "title")) == len(rows.splitlines()) + (not is_pmid)


def test_an_unknown_number_of_the_sites_own_is_still_a_bad_row(importer):
    importer.run(DOCTORS | {"publications.csv": "id\n1\n", "pubmed.xml": pubmed(article(404))})
    assert "write pmid:404" in importer.refusal(authors("ann,404"))


def test_two_pmids_that_share_a_doi_stay_two_papers(importer):
    files = {"pubmed.xml": pubmed(article(1, "Letter", doi=DOI), article(2, "Reply", doi=DOI))}
    importer.run(files | {"works.jsonl": lines(work(1, doi=DOI, pmid=2, abstract="Yes."))})
    assert column(importer, "abstract") == {"pmid:1": None, "pmid:2": "Yes."}
    assert_changes_nothing(importer, files)


def test_the_last_record_of_the_highest_version_stands(importer):
    files = {
        "n2.xml": pubmed(article(1, "Revised"), article(2, "Version 1")),
        "n1.xml": pubmed(article(1, "First", abstract="Kept."), article(2, "Version 2", version=2)),
    }
    importer.run(files)
    assert column(importer, "title") == {"pmid:1": "Revised", "pmid:2": "Version 2"}
    assert column(importer, "abstract")["pmid:1"] == "Kept."
    assert_changes_nothing(importer, files)
    assert_changes_nothing(importer, {"n3.xml": pubmed(article(2, "Version 1 again"), deletion(2))})
    assert_changes_nothing(importer, {"n4.xml": pubmed(deletion(2))})


def test_a_deleted_citation_goes_and_returns_with_its_links(importer):
    listed, update = DOCTORS | authors(f"ann,{PMID}"), {"update.xml": pubmed(deletion(PMID), deletion(5))}
    importer.run(XML | listed)
    assert importer.run(update).tables["publications"].deleted == 1
    assert "that PubMed has deleted" in importer.run(XML | update | listed).notes[0]
    assert not column(importer, "title")
    importer.run(XML)
    assert authorships(importer) == {("ann", PAPER)}


RETRACTED = (
    "<PublicationTypeList><PublicationType>Retracted Publication</PublicationType></PublicationTypeList>"
)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    "retraction",
    [
        pubmed(article(PMID, TITLE, inside=RETRACTED)),
        pubmed(article(PMID, TITLE, after=link("RetractionIn", 9))),
        pubmed(article(9, "Retracted: gout", after=link("RetractionOf", PMID), orcids=[ANN])),
        lines(work(1, doi=DOI, is_retracted=True)),
    ],
    ids=["type", "in", "of", "openalex"],
)
def test_a_retraction_is_never_undone(importer, retraction, is_first):
    steps = [{"retraction": retraction}, XML | DOCTORS]
    for files in steps if is_first else reversed(steps):
        importer.run(files | DOCTORS)
    assert not authorships(importer)
    assert_changes_nothing(importer, {"publications.csv": f"id,abstract,is_retracted\n{DOI},,false\n"})
    put(importer, "bob", {"id": DOI, "abstract": None, "is_retracted": False})
    assert importer.sql("SELECT title, abstract FROM mednet.publications WHERE is_retracted") == [
        (TITLE, "It helps.")
    ]


MIRROR = """
[tables.doctors]
mode = "mirror"
file = "doctors.csv"
[tables.publications]
mode = "mirror"
file = "papers.csv"
[tables.publication_authors]
mode = "mirror"
file = "publication_authors.csv"
"""


def test_a_mirror_still_owns_what_has_been_merged(importer):
    def mirror(*rows):
        files = {"site.toml": MIRROR, "papers.csv": f"id\n{DOI}\n"} | DOCTORS | authors(*rows)
        return importer.write(files) / "site.toml"

    importer.run(mirror(f"ann,{DOI}", f"bob,{DOI}"))
    put(importer, "cy", {"id": PAPER})
    importer.run(XML)
    importer.run(mirror(f"ann,{DOI}"), allow_deletes=True)
    assert authorships(importer) == {("ann", PAPER), ("cy", PAPER)}
    assert column(importer, "title") == {PAPER: TITLE}
    assert_changes_nothing(importer, mirror(f"ann,{DOI}"))


def test_a_row_that_waits_for_a_doi_is_taken_up_when_its_paper_comes(importer):
    mapping = """database = "sqlite:///site.db"\nbad_rows = "set-aside"\n[tables.citations]
        select = "SELECT * FROM cited"\ntime_column = "cited_at" """
    folder = importer.write({"site.toml": mapping})
    with closing(sqlite3.connect(folder / "site.db")) as site:
        site.executescript(f"""CREATE TABLE cited (question_id, publication_id, cited_at);
            INSERT INTO cited VALUES ('q1', '{DOI}', '2024-01-02'), ('q2', 'pmid:1', '2024-06-01')""")
    importer.run(QUESTIONS | {"publications.csv": "id\npmid:1\n"})
    assert importer.run(folder / "site.toml").set_aside == 1
    importer.run(XML)
    importer.run(folder / "site.toml")
    assert ("q1", PAPER, utc(2024, 1, 2)) in importer.tables()["citations"]
    assert not importer.sql("TABLE mednet.set_aside_rows")


def test_a_put_replaces_one_doctors_authorships(importer):
    importer.run(DOCTORS | XML | authors(f"ann,{PMID}", "ann,pmid:5", "bob,pmid:5"))
    put(importer, "ann", {"id": f"doi:{DOI}", "keywords": "gout"}, {"id": PMID}, {"id": "7", "title": "Ours"})
    assert authorships(importer) == {("ann", PAPER), ("ann", "7"), ("bob", "pmid:5")}
    assert column(importer, "title") == {PAPER: TITLE, "pmid:5": None, "7": "Ours"}
    assert column(importer, "keywords")[PAPER] == "gout"
    put(importer, "ann")
    assert authorships(importer) == {("bob", "pmid:5")}


NAMES = st.sampled_from([PAPER, PMID, f"PMID:{PMID}", DOI, f"doi:{DOI.lower()}", f"https://doi.org/{DOI}"])
RECORDS = [
    pubmed(article(PMID, TITLE, abstract="It helps.")),
    lines(work(1, doi=DOI, abstract="Perhaps", orcids=[ANN])),
    lines(work(1, pmid=PMID, is_retracted=True), work(2, "Another")),
]


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(NAMES, NAMES, NAMES, st.permutations(range(6)), st.integers(1, 2))
def test_any_order_gives_the_same_paper(importer, listed, cited, sent, order, batch):
    importer.clear()
    importer.run(DOCTORS | QUESTIONS)
    citing = {
        "publications.csv": f"id\n{cited}\n",
        "citations.csv": f"question_id,publication_id\nq1,{cited}\n",
    }
    steps = [*({"papers": record} for record in RECORDS), authors(f"bob,{listed}"), citing, None]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linking, "BATCH_RECORDS", batch)
        for files in (steps[at] for at in order):
            importer.run(files) if files else put(importer, "cy", {"id": sent})
    [(paper, *values)] = importer.sql("SELECT * FROM mednet.publications WHERE id <> 'openalex:W2'")
    assert values == [TITLE, utc(2018, 1, 1), "It helps.", None, True]
    assert authorships(importer) == {("ann", paper), ("bob", paper), ("cy", paper)}
    assert importer.tables()["citations"] == {("q1", paper, None)}
    assert_changes_nothing(importer, steps[order[0]] or citing)
