"""Made-up records in the formats of PubMed and OpenAlex."""

import json

ANN, BOB = "0000-0002-1825-0097", "0000-0002-1694-233X"
DOCTORS = {"doctors.csv": f"id,name,orcid\nann,Ann Lee,{ANN}\nbob,Bob Roy,{BOB}\ncy,Cy Fox,\n"}
QUESTIONS = {"questions.csv": "id,created_at\nq1,2024-01-01\nq2,2024-01-01\n"}


def article(pmid, title="A trial.", *, doi=None, abstract=None, date="<Year>2018</Year>", **more):
    """`inside` goes into the Article, `after` into the MedlineCitation, and `data` into the PubmedData."""
    if abstract and not abstract.startswith("<AbstractText"):
        abstract = f"<AbstractText>{abstract}</AbstractText>"
    authors = "".join(
        f'<Author><LastName>Lee</LastName><Identifier Source="ORCID">{orcid}</Identifier></Author>'
        for orcid in more.get("orcids", ())
    )
    return f"""
    <PubmedArticle><MedlineCitation><PMID Version="{more.get("version", 1)}">{pmid}</PMID>
    <Article><Journal><JournalIssue><PubDate>{date}</PubDate></JournalIssue></Journal>
    <ArticleTitle>{title}</ArticleTitle><Abstract>{abstract or ""}</Abstract>
    <AuthorList>{authors}</AuthorList>{more.get("inside", "")}</Article>{more.get("after", "")}
    </MedlineCitation><PubmedData><ArticleIdList><ArticleId IdType="pubmed">{pmid}</ArticleId>
    {f'<ArticleId IdType="doi">{doi}</ArticleId>' if doi else ""}</ArticleIdList>{more.get("data", "")}
    </PubmedData></PubmedArticle>"""


def link(kind, pmid):
    one = f'<CommentsCorrections RefType="{kind}"><PMID Version="1">{pmid}</PMID></CommentsCorrections>'
    return f"<CommentsCorrectionsList>{one}</CommentsCorrectionsList>"


def deletion(pmid, version=1):
    return f'<DeleteCitation><PMID Version="{version}">{pmid}</PMID></DeleteCitation>'


def pubmed(*records):
    return f"""<?xml version="1.0" ?>
    <!DOCTYPE PubmedArticleSet SYSTEM "pubmed_250101.dtd">
    <PubmedArticleSet>{"".join(records)}</PubmedArticleSet>"""


def work(number, title="A work", *, doi=None, pmid=None, abstract=None, orcids=(), **more):
    index = {}
    for place, word in enumerate((abstract or "").split()):
        index.setdefault(word, []).append(place)
    return {
        "id": f"https://openalex.org/W{number}",
        "doi": doi and f"https://doi.org/{doi}",
        "title": title,
        "publication_date": "2018-03-04",
        "ids": {"pmid": f"https://pubmed.ncbi.nlm.nih.gov/{pmid}"} if pmid else {},
        "authorships": [{"author": {"orcid": f"https://orcid.org/{orcid}"}} for orcid in orcids],
        "abstract_inverted_index": dict(sorted(index.items())) or None,
        "is_retracted": False,
    } | more


def lines(*works):
    return "".join(f"{json.dumps(one)}\n" for one in works)


def column(importer, name):
    return dict(importer.sql(f"SELECT id, {name} FROM mednet.publications"))


def authorships(importer):
    return set(importer.sql("SELECT doctor_id, publication_id FROM mednet.publication_authors"))
