"""Time `mednet import` on generated PubMed XML, with abstracts of 200 words, on servers of its own.

    python benchmarks/paper_import.py --papers 20000 100000

Each size starts with no papers. Times include starting Python, and peak memory leaves out Postgres.
"""

import argparse
import gzip
import os
import random
import string
import tempfile
from pathlib import Path

from stages.measuring import HEADING, Row, command

from mednet.store.servers import start_servers, stop_servers
from mednet.store.settings import Settings
from mednet.store.site import Site

DOCTORS = 5000
FIRST_PMID = 20_000_000
SECTIONS = ("BACKGROUND", "METHODS", "RESULTS", "CONCLUSIONS")
ARTICLE = """<PubmedArticle><MedlineCitation Status="MEDLINE"><PMID Version="1">{pmid}</PMID>
<Article><Journal><JournalIssue><PubDate><Year>{year}</Year><Month>Mar</Month></PubDate></JournalIssue></Journal>
<ArticleTitle>{title}.</ArticleTitle><Abstract>{abstract}</Abstract><AuthorList>{authors}</AuthorList></Article>
<MeshHeadingList>{headings}</MeshHeadingList></MedlineCitation>
<PubmedData><ArticleIdList><ArticleId IdType="doi">10.5555/made-up.{pmid}</ArticleId></ArticleIdList>
<ReferenceList>{references}</ReferenceList></PubmedData></PubmedArticle>
"""
AUTHOR = """<Author><LastName>{}</LastName>{}
<AffiliationInfo><Affiliation>{}</Affiliation></AffiliationInfo></Author>"""
MESH_HEADING = "<MeshHeading><DescriptorName>{}</DescriptorName></MeshHeading>"
REFERENCE = """<Reference><Citation>{}</Citation>
<ArticleIdList><ArticleId>1</ArticleId></ArticleIdList></Reference>"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--papers", type=int, nargs="+", default=[20_000, 100_000])
    sizes = parser.parse_args().papers
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # away from any .env
        for name in ("MEDNET_POSTGRES_URL", "MEDNET_NEO4J_URL"):
            os.environ.pop(name, None)
        os.environ.update(MEDNET_HOME=str(Path(scratch, "home")), MEDNET_LOG_LEVEL="warning")
        with Site(Settings()) as site:
            try:
                start_servers(site)
                site.migrate()
                _measure(site, Path(scratch), sizes)
            finally:
                stop_servers(site)


def _measure(site: Site, folder: Path, sizes: list[int]) -> None:
    doctors, papers = folder / "doctors.csv", folder / "pubmed.xml.gz"
    doctors.write_text("id,orcid\n" + "".join(f"d{number},{number:016}\n" for number in range(DOCTORS)))
    print(HEADING)
    print(Row(f"{DOCTORS:,} doctors, for comparison", *command("import", doctors)), flush=True)
    for size in sizes:
        with site.connect() as connection:
            connection.execute("TRUNCATE mednet.publications, mednet.paper_ids CASCADE")
        write_papers(papers, size)
        for stage in (f"{size:,} papers", f"the same {size:,} again"):
            seconds, peak_mb = command("import", papers)
            print(Row(stage, seconds, peak_mb, note=f"{size / seconds:,.0f} papers a second"), flush=True)


def write_papers(path: Path, count: int) -> None:
    """Each has six authors, of whom the first has a doctor's ORCID, ten headings and twenty references."""
    draw = random.Random(0)
    vocabulary = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 10))) for _ in range(20_000)]

    def words(number: int) -> str:
        return " ".join(draw.choices(vocabulary, k=number))

    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write("<PubmedArticleSet>\n")
        for pmid in range(FIRST_PMID, FIRST_PMID + count):
            orcids = [f'<Identifier Source="ORCID">{pmid % DOCTORS:016}</Identifier>', *[""] * 5]
            sections = (f'<AbstractText Label="{label}">{words(50)}</AbstractText>' for label in SECTIONS)
            article = ARTICLE.format(
                pmid=pmid,
                year=draw.randint(1990, 2025),
                title=f"{words(10)} <i>{words(2)}</i>",
                abstract="".join(sections),
                authors="".join(AUTHOR.format(words(1), orcid, words(12)) for orcid in orcids),
                headings="".join(MESH_HEADING.format(words(2)) for _ in range(10)),
                references=REFERENCE.format(words(15)) * 20,
            )
            file.write(article)
        file.write("</PubmedArticleSet>\n")


if __name__ == "__main__":
    main()
