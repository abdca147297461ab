"""Whether a file of any kind holds a doctor's id."""

import base64
import gzip
import mmap
import re
import zlib
from enum import Enum, auto
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

DOCTOR_COLUMNS = ("doctor_id", "author_id")
PACKED = (".7z", ".bz2", ".dump", ".gz", ".tar", ".tgz", ".xlsx", ".xz", ".zip", ".zst")
ATLAS_PAYLOAD = re.compile(rb'id="payload">([\w+/=]+)<')
HEAD_BYTES = 4096


class Mention(Enum):
    NONE = auto()
    POSSIBLE = auto()  # the file cannot be searched, or has a word that could be anything, such as `17`
    CERTAIN = auto()


def find_mention(file: Path, doctor_id: str) -> Mention:
    try:
        if file.suffix == ".parquet":
            return _in_parquet(file, doctor_id)
        return Mention.POSSIBLE if file.suffix in PACKED else _in_text(file, doctor_id)
    except (pa.ArrowException, gzip.BadGzipFile, zlib.error, EOFError, ValueError):
        return Mention.POSSIBLE


def _in_parquet(file: Path, doctor_id: str) -> Mention:
    wanted = {*DOCTOR_COLUMNS, "id"} if _is_of_doctors(file) else set(DOCTOR_COLUMNS)
    with pq.ParquetFile(file) as parquet:
        names = [name for name in parquet.schema_arrow.names if name in wanted]
        columns = (column for batch in parquet.iter_batches(columns=names) for column in batch.columns)
        is_found = any(doctor_id in column.cast(pa.string()).unique().to_pylist() for column in columns)
    return Mention.CERTAIN if is_found else Mention.NONE


def _in_text(file: Path, doctor_id: str) -> Mention:
    with file.open("rb") as opened:
        head = opened.read(HEAD_BYTES)
        if not head or b"\0" in head or file.name == "manifest.json":
            return Mention.NONE
        with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
            payload = file.suffix.lower() in (".html", ".htm") and ATLAS_PAYLOAD.search(content)
            if payload:
                is_mapped = re.search(
                    b'"%b"' % _spelt(doctor_id), gzip.decompress(base64.b64decode(payload[1]))
                )
                return Mention.CERTAIN if is_mapped else Mention.NONE
            if not re.search(rb"(?<![\w.-])%b(?![\w-]|\.\d)" % _spelt(doctor_id), content):
                return Mention.NONE
    is_table = _is_of_doctors(file) or any(name.encode() in head for name in DOCTOR_COLUMNS)
    # A bare number in a table may as well be a rank, or a question's id.
    return Mention.CERTAIN if is_table and not doctor_id.isdecimal() else Mention.POSSIBLE


def _is_of_doctors(file: Path) -> bool:
    return file.name.partition(".")[0] in ("doctor", "doctors") or file.parent.name == "doctors"


def _spelt(id: str) -> bytes:
    """A pattern for the id as it is, and as CSV or JSON would escape it."""
    escaped = rb'""|\\[^u]|(?:\\u....){1,2}'
    return b"".join(
        letter.encode()
        if letter.isascii() and letter.isalnum()
        else b"(?:%b|%b)" % (re.escape(letter.encode()), escaped)
        for letter in id
    )
