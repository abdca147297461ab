"""Which files hold papers. Their beginnings tell, since downloads come under any name."""

import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from ...errors import EtlError
from ...limits import check_unpacked_size
from ..folder import listed, table_named_by
from .openalex import PAGE, openalex_papers
from .paper import Paper
from .pubmed import pubmed_papers

_HEAD_BYTES = 2**16
_ROOT = re.compile(r"\s*(?:<[?!][^>]*>\s*)*<(\w+)")
_PUBMED_ROOTS = re.compile(r"Pubmed(Book)?Article(Set)?|MedlineCitation(Set)?|BookDocumentSet")
_WORK_ID = re.compile(
    r'"(id|openalex)"\s*:\s*"https:\\?/\\?/openalex\.org\\?/W|"abstract_inverted_index"\s*:'
)
_WORK_KEY = re.compile(r'"(abstract_inverted_index|authorships|publication_date|results)"\s*:')
_NO_RESULTS = re.compile(r'"results"\s*:\s*\[\s*\]')
_MEANT_AS_PAPERS = re.compile(r"(pubmed|medline|openalex).*\.(xml|jsonl?|gz)|part_\d+\.gz", re.IGNORECASE)
_FOLDER_OF_PAPERS = re.compile(
    r"publications|updated_date=.*", re.IGNORECASE
)  # OpenAlex's snapshot has these
_AS_XML = (
    "Fetch the same PMIDs as XML, with efetch.fcgi?db=pubmed&retmode=xml&id=PMID,PMID of NCBI's E-utilities"
)


def paper_files(path: Path, notes: list[str]) -> tuple[list[Path], list[Path]]:
    """The files of papers at `path` in order of name, and all the entries that need no further word."""
    files, taken = [], []
    for entry in listed(path) if path.is_dir() else [path]:
        if entry.is_dir() and _FOLDER_OF_PAPERS.fullmatch(entry.name):
            found, _ = paper_files(entry, notes)
        else:
            found = [entry] if entry.is_file() and _holds_papers(entry) else []
        files += found
        if found or entry.suffix == ".md5" or _is_explained(entry, entry == path, notes):
            taken.append(entry)
    return files, [*taken, path] if files else taken


def read_papers(path: Path) -> Iterator[Paper]:
    head = _head(path)
    with _opened(path) as file:
        if _is_pubmed(head):
            yield from pubmed_papers(file)
        else:
            yield from openalex_papers(file, head)


def _holds_papers(path: Path) -> bool:
    table = table_named_by(path)
    if table is not None and (table.name != "publications" or ".json" not in path.name.lower()):
        return False
    try:
        head = _head(path)
    except (EtlError, OSError):
        if _MEANT_AS_PAPERS.fullmatch(path.name):
            raise
        return False
    if _is_pubmed(head):
        return True
    is_table = table is not None or path.parent.name.lower() == "publications"
    if is_table and not _WORK_KEY.search(head):  # our own columns, with OpenAlex's ids
        return False
    is_json = head.lstrip().startswith(("{", "["))
    is_last_page = PAGE.match(head) and _NO_RESULTS.search(head)
    return bool(is_json and (_WORK_ID.search(head) or is_last_page))


def _is_pubmed(head: str) -> bool:
    root = _ROOT.match(head)
    return bool(root and _PUBMED_ROOTS.fullmatch(root[1])) and "<!ENTITY" not in head


def _is_explained(path: Path, is_alone: bool, notes: list[str]) -> bool:
    """Refuses a file that was meant to hold papers. PubMed's text may lie beside the XML, and gets a note."""
    is_meant = _MEANT_AS_PAPERS.fullmatch(path.name)
    may_be_meant = path.suffix.lower() in (".xml", ".nbib", ".txt") and os.access(path, os.R_OK)
    if not path.is_file() or not (is_meant or may_be_meant):
        return False
    head = _head(path).lstrip()
    is_saved_text = head.startswith("PMID- ")
    if is_meant or (is_alone and (is_saved_text or head.startswith("<"))):
        raise EtlError(f"{path.name} {_what_it_is(head)}.")
    if is_saved_text:
        notes.append(f"Skipped {path.name}: it {_what_it_is(head)}.")
    return is_saved_text


def _what_it_is(head: str) -> str:
    if not head:
        return "is empty; download it again, or remove it"
    if head.startswith("PMID- "):
        return f"is in PubMed's text format, which is not read. {_AS_XML}"
    if "<!ENTITY" in head:
        return f"declares entities, which PubMed's XML never does. {_AS_XML}"
    if root := _ROOT.match(head):
        return f"holds <{root[1][:60]}>, and not PubMed's <PubmedArticleSet>. {_AS_XML}"
    return f"is neither PubMed's XML nor OpenAlex's works (it begins {head[:60]!r}); download it again"


def _head(path: Path) -> str:
    with _opened(path) as file:
        start = file.read(_HEAD_BYTES)
    return start.decode(json.detect_encoding(start), "replace")


class _Unpacked(gzip.GzipFile):
    def __init__(self, packed: IO[bytes]) -> None:
        super().__init__(fileobj=packed)
        self._packed = packed

    def read(self, size: int | None = -1) -> bytes:
        check_unpacked_size(Path(self._packed.name).name, self.tell(), self._packed.tell())
        return super().read(size)  # pyright: ignore[reportArgumentType]

    read1 = read  # which a text file calls


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """A browser may unpack a download and keep its name, so the name does not say whether it is packed."""
    try:
        with path.open("rb") as raw:
            yield cast(IO[bytes], _Unpacked(raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise EtlError(f"{path.name} is cut off or damaged ({error}); download it again.") from error
    except UnicodeError as error:
        raise EtlError(f"{path.name} is cut off or not UTF-8 text; download it again.") from error
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise EtlError(
            f"{path.name} {cause}. Nothing was imported; mend it, or download it again."
        ) from error
