"""References to papers in a text, each under the one id that all its spellings share."""

import html
import re
from urllib.parse import unquote

_ARXIV = re.compile(
    r"(?:arxiv\.org/(?:abs|pdf|html|ps|format|ftp/arxiv/papers/\d+)/|scirate\.com/arxiv/|arxiv[:.] ?)"
    r"(?:(?P<new>\d{4}\.\d{4,5})|(?P<archive>[a-z-]+)(?:\.[a-z]{2})?/(?P<old>\d{7}))(?!\d)"
)
_PUBMED = re.compile(
    r"(?:pubmed\.ncbi\.nlm\.nih\.gov/|ncbi\.nlm\.nih\.gov/(?:m/)?pubmed/?(?:\?term=)?"
    r"|europepmc\.org/(?:abstract|article)/med/|\bpmid:? ?)0*(\d{1,9})(?![\d+]|\.\d)"
)
_PUBMED_CENTRAL = re.compile(r"(?:ncbi\.nlm\.nih\.gov/(?:pmc/)?|europepmc\.org/)articles/pmc(\d+)")
# Old Wiley DOIs hold a part such as <493::aid-prop493>, which must not be taken for a tag.
_DOI = re.compile(r"(?<![\d.])10\.\d{4,9}/(?:<\d+::[^<>\s]+>|[^\s\"'<>?#&\[\]{}|\\$]){1,200}")
_PAGES = (
    r"abstract|short|long|summary|full|full-?text|e?pdf(?:direct)?|epub|html|xml|meta|metrics|references"
    r"|citedby|information|suppinfo|supplemental|supplementary-material|article-(?:info|metrics)|figures-only"
)
# What follows a page's name, such as a figure's number or a language, belongs to the page.
_PAGE_OF_A_PAPER = re.compile(
    rf"(?:[/.](?:{_PAGES})(?:[-+](?:text|html))?)+(?:/[a-z]{{2}})?$"
    r"|/(?:figures?|tables?|assets?|suppl_file|attachment|mediaobjects)(?:/.*)?$"
)
# Oxford's site, and others like it, put a number of their own and a file name after an article's DOI.
_ARTICLE_NUMBER = re.compile(
    r"(article(?:-abstract|-pdf|-split)?/doi/10\.[^\s\"<>]{1,200}?)/\d{6,9}(?:/[^\s\"<>]*)?(?![\w/-]|\.\w)"
)
_PREPRINT_VERSION = re.compile(r"^(10\.1101/[\d.]+)v\d+$")


def papers_in(markup: str) -> set[str]:
    """Ids such as `doi:10.1000/abc`, `pmid:123`, `pmc:456` and `arxiv:1801.00862`."""
    text = unquote(html.unescape(markup)).lower()
    dois = {_doi(found) for found in _DOI.findall(_ARTICLE_NUMBER.sub(r"\1", text))}
    return {
        *(f"arxiv:{m['new'] or m['archive'] + '/' + m['old']}" for m in _ARXIV.finditer(text)),
        *(f"pmid:{number}" for number in _PUBMED.findall(text)),
        *(f"pmc:{number}" for number in _PUBMED_CENTRAL.findall(text)),
        *(f"doi:{doi}" for doi in dois if _is_paper(doi)),
    }


def _doi(text: str) -> str:
    """Without the punctuation of the sentence around it, and the page that a publisher's link adds."""
    text = text.split(";jsessionid")[0].rstrip(".,;:!/*…_`”’»")
    while text.endswith(")") and text.count(")") > text.count("("):
        text = text[:-1].rstrip(".,;:!/*")
    return _PREPRINT_VERSION.sub(r"\1", _PAGE_OF_A_PAPER.sub("", text))


def _is_paper(doi: str) -> bool:
    """10.1234/2 is a fraction, and arXiv's DOIs are counted under their arXiv id."""
    return len(doi.partition("/")[2]) > 2 and not doi.startswith("10.48550/arxiv")
