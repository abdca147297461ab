"""What is read from PubMed's XML and OpenAlex's JSON."""

import gzip
import io
import json
from datetime import date
from xml.etree import ElementTree

import pytest

from mednet.etl import limits
from mednet.etl.importers.literature.pubmed import pubmed_papers
from support.importing import real_data, utc
from support.papers import ANN, BOB, DOCTORS, article, authorships, column, lines, pubmed, work

MATH = '<mml:math xmlns:mml="http://www.w3.org/1998/Math/MathML">{}</mml:math>'
SQUARE = """<mml:semantics>
  <mml:msup> <mml:mi>R</mml:mi> <mml:mn>2</mml:mn> </mml:msup><mml:annotation>R^{2}</mml:annotation>
</mml:semantics>"""
BOOK = """<PubmedBookArticle><BookDocument><PMID Version="1">7</PMID>
<ArticleIdList><ArticleId IdType="doi">10.1000/book</ArticleId></ArticleIdList>
<Book><BookTitle>Gene <i>Notes</i></BookTitle><PubDate><Year>1993</Year></PubDate>
<AuthorList Type="{role}"><Author><Identifier Source="ORCID">{orcid}</Identifier></Author></AuthorList></Book>
{chapter}<Abstract><AbstractText>On genes.</AbstractText></Abstract></BookDocument></PubmedBookArticle>"""


def read(record):
    [paper] = pubmed_papers(io.BytesIO(pubmed(record).encode()))
    return paper


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<i>E. coli</i> &amp; <b>CD4<sup>+</sup></b> cells", "E. coli & CD4+ cells"),
        ("&#946;\n\t\t<sub>2</sub>-agonists at 10<sup>9</sup>/L\n", "β2-agonists at 10^9/L"),
        (f"Low {MATH.format(SQUARE)} here<!-- no --> too", "Low R^2 here too"),
        ("ALT &lt;ULN &nbsp;", "ALT <ULN &nbsp;"),
        ("[Vaccines are drugs].", "[Vaccines are drugs]."),
        ("[Not Available].", "I vaccini."),
        ("", "I vaccini."),
    ],
)
def test_a_title_is_what_a_reader_sees(markup, expected):
    assert read(article(1, markup, inside="<VernacularTitle>I vaccini.</VernacularTitle>")).title == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("<Year>2018</Year><Month>05</Month><Day>17</Day>", date(2018, 5, 17)),
        ("<Year>2018</Year><Month>Sep</Month><Day>3</Day>", date(2018, 9, 3)),
        ("<Year>2018</Year><Month>Jun</Month><Day>31</Day>", date(2018, 6, 1)),
        ("<Year>2018</Year><Season>Fall</Season>", date(2018, 10, 1)),
        ("<MedlineDate>2016 Jan-Feb</MedlineDate>", date(2016, 1, 1)),
        ("<MedlineDate>1998 Dec-1999 Jan</MedlineDate>", date(1998, 12, 1)),
        ("<MedlineDate>2000 Dec 23-30</MedlineDate>", date(2000, 12, 23)),
        ("<MedlineDate>Summer 2016</MedlineDate>", date(2016, 7, 1)),
        ("<MedlineDate>1975-1976</MedlineDate>", date(1975, 1, 1)),
        ("<MedlineDate>unknown</MedlineDate>", None),
    ],
)
def test_a_date_is_the_first_day_that_it_can_mean(given, expected):
    assert read(article(1, date=given)).published_at == expected


def test_an_abstract_keeps_its_labels_and_falls_back_on_another():
    sections = """<AbstractText Label="UNLABELLED">First.</AbstractText><AbstractText Label="AIM"/>
        <AbstractText Label="RESULTS">It <i>works</i>.</AbstractText>
        <CopyrightInformation>©</CopyrightInformation>"""
    other = '<OtherAbstract Language="{}"><AbstractText>{}</AbstractText></OtherAbstract>'.format
    others = other("fre", "Autre.") + other("eng", "Other.")
    assert read(article(1, abstract=sections, after=others)).abstract == "First.\nRESULTS: It works."
    assert read(article(1, after=others)).abstract == "Other."
    assert read(article(1, after=other("fre", "Abstract available from the publisher."))).abstract is None


def test_only_the_articles_own_ids_and_authors_are_read():
    orcid = f'<Identifier Source="ORCID">{ANN}</Identifier>'
    inside = f"""<ELocationID EIdType="doi" ValidYN="N">10.1000/wrong</ELocationID><AuthorList>
        <Author><CollectiveName>The <i>X</i> Group</CollectiveName></Author>
        <Author ValidYN="N">{orcid}</Author></AuthorList>"""
    after = f"""<MeshHeadingList><MeshHeading><DescriptorName>Gout</DescriptorName>
        <QualifierName>therapy</QualifierName></MeshHeading></MeshHeadingList>
        <KeywordList><Keyword>gout</Keyword><Keyword>IL-1<i>β</i></Keyword></KeywordList>
        <InvestigatorList><Investigator>{orcid}</Investigator></InvestigatorList>"""
    data = """<ReferenceList><Reference><ArticleIdList><ArticleId IdType="doi">10.1000/cited</ArticleId>
        <ArticleId IdType="pmc">PMC5</ArticleId></ArticleIdList></Reference></ReferenceList>"""
    paper = read(article(1, inside=inside, after=after, data=data, orcids=["0000-12"]))
    assert (paper.pmid, paper.doi, paper.pmc, paper.orcids) == ("pmid:1", None, None, None)
    assert paper.keywords == "Gout; IL-1β"


def test_a_book_has_its_authors_but_a_chapter_has_not_its_editors():
    book = read(BOOK.format(role="authors", orcid=ANN, chapter=""))
    chapter = read(BOOK.format(role="editors", orcid=ANN, chapter="<ArticleTitle>Gout</ArticleTitle>"))
    assert (book.title, book.orcids, book.doi) == ("Gene Notes", ANN.replace("-", ""), "doi:10.1000/book")
    assert (chapter.title, chapter.orcids, chapter.abstract) == ("Gout", None, "On genes.")
    assert chapter.published_at == date(1993, 1, 1)


def test_the_format_of_2016_is_read(importer):
    citation = """<MedlineCitationSet><MedlineCitation><PMID>5</PMID><Article><ArticleTitle>Old</ArticleTitle>
        <ELocationID EIdType="doi">10.1000/Old</ELocationID></Article>
        <OtherID Source="NLM">PMC46 [Available on 12/01/16]</OtherID>
        </MedlineCitation></MedlineCitationSet>"""
    importer.run(
        {"medline16n0001.xml.gz": gzip.compress(citation.encode()), "medline16n0001.xml.gz.md5": "0"}
    )
    importer.run(
        DOCTORS | {"publication_authors.csv": "doctor_id,publication_id\nann,PMC46\nbob,10.1000/old\n"}
    )
    assert authorships(importer) == {("ann", "pmid:5"), ("bob", "pmid:5")}


WORKS = [
    work(1, "<i>E. coli</i> &amp; ALT <ULN or >9", pmid=11, abstract="the more the better", orcids=[BOB]),
    work(2, None, doi="10.1000/Two", publication_date=None, publication_year=2001, is_retracted=True),
    work(3, mesh=[{"descriptor_name": "Gout"}] * 2, keywords=[{"display_name": "Urate"}]),
    work(4, doi="10.48550/arXiv.1801.00862"),
]
PAGE = {"meta": {"count": 4}, "results": WORKS}


@pytest.mark.parametrize(
    "files",
    [
        {"works.jsonl": lines(*WORKS)},
        {"publications.jsonl": lines(*WORKS)},
        {"part_000.gz": gzip.compress(lines(*WORKS).encode())},
        {"page": json.dumps(PAGE, indent=2), "openalex-last.json": '{"meta": {}, "results": []}'},
        {"pages.json": "".join(json.dumps(PAGE | {"results": [one]}) for one in WORKS)},
        {"list.json": json.dumps(WORKS).encode("utf-16")},
        {f"{at}.json": json.dumps(one, indent=1).encode("utf-8-sig") for at, one in enumerate(WORKS)},
    ],
    ids=lambda files: next(iter(files)),
)
def test_works_are_read_in_each_of_their_forms(importer, files):
    importer.run(DOCTORS | files)
    assert importer.tables()["publications"] == {
        ("pmid:11", "E. coli & ALT <ULN or >9", utc(2018, 3, 4), "the more the better", None, False),
        ("doi:10.1000/two", None, utc(2001, 1, 1), None, None, True),
        ("openalex:W3", "A work", utc(2018, 3, 4), None, "Gout; Urate", False),
        ("arxiv:1801.00862", "A work", utc(2018, 3, 4), None, None, False),
    }
    assert authorships(importer) == {("bob", "pmid:11")}


def test_a_snapshots_partitions_are_read_in_order(importer):
    folder = importer.write({"manifest": "{}"})
    for day, title in (("2024-02-01", "New"), ("2024-01-01", "Old")):
        (partition := folder / f"updated_date={day}").mkdir()
        (partition / "part_000.gz").write_bytes(gzip.compress(lines(work(1, title)).encode()))
    importer.run(folder)
    assert column(importer, "title") == {"openalex:W1": "New"}


def test_what_postgres_cannot_store_is_dropped(importer):
    importer.run(
        {"works.jsonl": lines(work(1, "a\0b", abstract="low \udc00 high"), work(2, "🙂 cut \ud83d"))}
    )
    assert column(importer, "title") == {"openalex:W1": "ab", "openalex:W2": "🙂 cut"}


def test_a_table_with_openalex_ids_is_still_a_table(importer):
    importer.run({"publications.jsonl": lines({"id": "https://openalex.org/W1", "published_at": "2001"})})
    assert column(importer, "published_at") == {"https://openalex.org/W1": utc(2001, 1, 1)}


WHOLE = pubmed(article(1), article(2))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pubmed.xml", WHOLE[:-200], "is cut off or not well-formed XML"),
        ("pubmed.xml.gz", gzip.compress(WHOLE.encode())[:-30], "is cut off or damaged"),
        ("pubmed.xml", WHOLE + WHOLE, "a file of its own"),
        ("pubmed.xml", "", "is empty"),
        ("pubmed.xml", "<!DOCTYPE html><html>Too many requests</html>", "holds <html>"),
        ("pubmed.xml", pubmed(article(1), "<ERROR>Backend failed</ERROR>"), "Backend failed"),
        ("pubmed.xml", pubmed(article("x")), "PMID that is not a number on line 4"),
        ("pubmed.xml", WHOLE.replace('.dtd">', '.dtd" [<!ENTITY a "b">]>'), "declares entities"),
        ("pubmed.xml", "PMID- 1\nTI  - A trial.\n", "retmode=xml"),
        ("works.jsonl", lines(*WORKS)[:-20], "is cut off or not JSON at work 4"),
        ("works.jsonl", lines(WORKS[0], {"error": "Too many"}), "other than an OpenAlex work as number 2"),
        ("works.jsonl", lines(work(1, abstract_inverted_index=[1])), "other than an OpenAlex work"),
        ("works.jsonl", lines(work(1, publication_date="04/03/2018")), "has the date '04/03/2018'"),
        ("openalex.json", lines({"id": "https://openalex.org/A1"}), "neither PubMed's XML nor OpenAlex's"),
    ],
    ids=range(14),
)
def test_a_wrong_file_is_named_and_nothing_is_imported(importer, name, content, cause):
    message = importer.refusal(DOCTORS | {"a.xml": pubmed(article(9)), name: content})
    assert message.startswith(name) and cause in message


def test_pubmeds_text_format_gets_advice(importer):
    saved = {"saved.nbib": "\nPMID- 1\nTI  - A trial.\n"}
    assert "retmode=xml" in importer.refusal(importer.write(saved) / "saved.nbib")
    assert "retmode=xml" in importer.refusal(saved)
    assert "retmode=xml" in importer.run(DOCTORS | saved).notes[0]


def test_no_dtd_is_read_and_unpacking_has_a_limit(importer, monkeypatch):
    folder = importer.write({"our.dtd": '<!ENTITY word "expanded">'})
    text = pubmed(article(1, "&word;")).replace("pubmed_250101.dtd", str(folder / "our.dtd"))
    importer.run({"pubmed.xml": text})
    assert column(importer, "title") == {"pmid:1": "&word;"}

    monkeypatch.setattr(limits, "HARMLESS_BYTES", 1000)
    assert "unpacks to over" in importer.refusal(
        {"a.xml.gz": gzip.compress(pubmed(" " * 5_000_000).encode())}
    )


def test_unpacked_works_have_that_limit_too(importer, monkeypatch):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 1000)
    packed = gzip.compress((lines(work(1)) + "\n" * 5_000_000).encode())
    assert "unpacks to over" in importer.refusal({"part_000.gz": packed})


def test_real_files_have_the_text_that_a_plain_parser_finds(importer):
    folder = real_data("pubmed")
    importer.run(folder)
    stored = {id: rest for id, *rest in importer.sql("TABLE mednet.publications")}
    assert len(stored) == 605
    for path in folder.iterdir():
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            citations = ElementTree.parse(file).iter("MedlineCitation")
        for citation in citations:
            title, published_at, abstract, *_ = stored[f"pmid:{citation.findtext('PMID')}"]
            assert title.split() == citation.findtext("Article/ArticleTitle").split()
            assert str(published_at.year) in "".join(citation.find(".//PubDate").itertext())
            for section in citation.iterfind("Article/Abstract/AbstractText"):
                assert "".join("".join(section.itertext()).split()) in "".join(abstract.split())
    versions = importer.row_versions()
    importer.run(folder)
    assert importer.row_versions() == versions
