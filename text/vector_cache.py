"""Vectors by their texts' digests, in a file that a site's processes share. It holds no text."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

log = logging.getLogger(__name__)

CREATE = "CREATE TABLE IF NOT EXISTS vectors (digest TEXT PRIMARY KEY, vector BLOB NOT NULL)"
GIVEN = "(SELECT value FROM json_each(?))"


class VectorCache:
    """One that cannot be read or written counts as empty, and a damaged one is begun again."""

    def __init__(self, file: Path) -> None:
        self._file, self._has_warned = file, False

    def read(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        wanted = {_digest(text): text for text in texts}
        rows = self._run(f"SELECT * FROM vectors WHERE digest IN {GIVEN}", [[json.dumps(list(wanted))]])
        return {wanted[digest]: np.frombuffer(vector, np.float16) for digest, vector in rows}

    def write(self, vectors: Mapping[str, np.ndarray]) -> None:
        rows = [(_digest(text), vector.astype(np.float16).tobytes()) for text, vector in vectors.items()]
        self._run("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    def keep_only(self, texts: Iterable[str]) -> None:
        """A vector gives much of its text away, so that of a deleted text must go too."""
        digests = json.dumps([_digest(text) for text in texts])
        self._run(f"DELETE FROM vectors WHERE digest NOT IN {GIVEN}", [[digests]])

    def _run(self, statement: str, parameters: Iterable[Sequence[Any]]) -> list[Any]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as connection, connection:
                connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA secure_delete = ON; {CREATE}")
                return [row for each in parameters for row in connection.execute(statement, each)]
        except (OSError, sqlite3.OperationalError) as error:
            if not self._has_warned:
                log.warning("Cannot keep vectors in %s (%s), so texts are encoded anew.", self._file, error)
            self._has_warned = True
        except sqlite3.DatabaseError:
            self._file.unlink(missing_ok=True)
        return []


def cache_of(folder: Path, encoder: str) -> VectorCache:
    return VectorCache(folder / f"sentences-v2-{_digest(encoder)}.sqlite")


def caches_in(folder: Path) -> list[VectorCache]:
    """Of every encoder that the site has had."""
    return [VectorCache(file) for file in folder.glob("sentences-v2-*.sqlite")]


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
