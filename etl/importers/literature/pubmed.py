"""PubMed's XML, by NLM's DTDs from MedlineCitationSet (2016) to PubmedArticleSet (2025)."""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from .paper import Paper, joined_keywords, joined_orcids
from .pubmed_text import abstract_of, date_of, text_of

Element = Any

_CITATIONS = ("MedlineCitation", "BookDocument")
_WRAPPERS = ("PubmedArticle", "PubmedBookArticle")
_DELETIONS = ("DeleteCitation", "DeleteDocument")
_NO_TITLE = re.compile(r"\[?(not available|in process citation|no title available)?\.?\]?\.?", re.IGNORECASE)
_SECOND_DOCUMENT = (etree.ErrorTypes.ERR_DOCUMENT_END, etree.ErrorTypes.ERR_RESERVED_XML_NAME)
_RETRACTED_BY = ("RetractionIn", "RetractedandRepublishedIn")


_texts = partial(etree.XPath, smart_strings=False)
# No path descends freely, since references and comments have ids too. `..` is the citation's wrapper.
_OWN_IDS = "(ArticleIdList | ../PubmedData/ArticleIdList | ../PubmedBookData/ArticleIdList)/ArticleId"
_DOIS = _texts(
    f"{_OWN_IDS}[@IdType='doi']/text() | Article/ELocationID[@EIdType='doi'][not(@ValidYN='N')]/text()"
)
_PMC_IDS = _texts(f"{_OWN_IDS}[@IdType='pmc']/text() | OtherID[@Source='NLM'][starts-with(., 'PMC')]/text()")
_TYPES = _texts("(Article/PublicationTypeList/PublicationType | PublicationType)/text()")
_ORCIDS = _texts(
    """(Article/AuthorList | AuthorList | self::*[not(ArticleTitle)]/Book/AuthorList)[not(@Type='editors')]
    /Author[not(@ValidYN='N')]/Identifier[translate(@Source, 'orcid', 'ORCID')='ORCID']/text()"""
)
_TERMS = etree.XPath("MeshHeadingList/MeshHeading/DescriptorName | SupplMeshList/* | KeywordList/Keyword")
_TITLES = etree.XPath("Article/ArticleTitle | Article/VernacularTitle | ArticleTitle | VernacularTitle")
_DATES = etree.XPath("Article/Journal/JournalIssue/PubDate | Article/ArticleDate | Book/PubDate")
_LINKS = etree.XPath("CommentsCorrectionsList/CommentsCorrections[starts-with(@RefType, 'Retract')]")


def pubmed_papers(file: IO[bytes]) -> Iterator[Paper]:
    """Raises ValueError with the cause, if the file is at fault."""
    tags = (*_CITATIONS, *_WRAPPERS, *_DELETIONS, "ERROR")
    events = etree.iterparse(
        file, tag=tags, resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True
    )
    try:
        for _, element in events:
            parent = element.getparent()
            if parent is not None and parent.tag in _WRAPPERS:
                continue  # its ids are still to come
            yield from _papers_of(element)
            element.clear()
            while parent is not None and element.getprevious() is not None:
                del parent[0]
    except etree.XMLSyntaxError as error:
        if error.code in _SECOND_DOCUMENT:
            raise ValueError(
                f"has text outside its XML on line {error.lineno} (give each download a file of its own)"
            ) from error
        raise ValueError(f"is cut off or not well-formed XML ({error.msg})") from error


def _papers_of(element: Element) -> Iterator[Paper]:
    if element.tag == "ERROR":
        raise ValueError(f"holds an error from PubMed ({text_of(element)})")
    if element.tag in _DELETIONS:
        for pmid in element.iterfind("PMID"):
            yield Paper(_version(pmid), _pmid(pmid), is_deleted=True)
        return
    citation = next(element.iter(*_CITATIONS), None)
    if citation is None or (pmid := citation.find("PMID")) is None:
        raise ValueError(f"has a record with no PMID on line {element.sourceline}")
    links = _LINKS(citation)
    retractions = [link for link in links if link.get("RefType") == "RetractionOf"]
    is_retracted = any(link.get("RefType") in _RETRACTED_BY for link in links)
    yield Paper(
        version=_version(pmid),
        pmid=_pmid(pmid),
        doi=_doi(citation),
        pmc=next((id.split()[0] for id in _PMC_IDS(citation) if id.strip()), None),
        title=_title(citation),
        published_at=next(filter(None, map(date_of, _DATES(citation))), None),
        abstract=abstract_of(citation),
        keywords=joined_keywords(map(text_of, _TERMS(citation))),
        is_retracted=is_retracted or "Retracted Publication" in _TYPES(citation),
        # A notice repeats the title and the authors of what it retracts, which would then count after all.
        orcids=None if retractions else joined_orcids(_ORCIDS(citation)),
    )
    for link in retractions:
        if (link.findtext("PMID") or "").strip():
            yield Paper(None, _pmid(link.find("PMID")), is_retracted=True)


def _title(citation: Element) -> str | None:
    """In English if there is one, with the brackets that mark a translation. A whole book has its own."""
    titles = map(text_of, [*_TITLES(citation), *citation.iterfind("Book/BookTitle")])
    return next((title for title in titles if title and not _NO_TITLE.fullmatch(title)), None)


def _doi(citation: Element) -> str | None:
    """PubMed's own list comes after the publisher's location, and is the better kept."""
    dois = [doi[doi.index("10.") :].strip() for doi in _DOIS(citation) if "10." in doi]
    return f"doi:{dois[-1]}" if dois else None


def _pmid(element: Element) -> str:
    if not re.fullmatch(r"[0-9]{1,9}", number := (element.text or "").strip()):
        raise ValueError(f"has a PMID that is not a number on line {element.sourceline}")
    return f"pmid:{int(number)}"


def _version(pmid: Element) -> int:
    version = pmid.get("Version", "")
    return int(version) if re.fullmatch(r"[1-9][0-9]{0,3}", version) else 1
