"""Data for the demo, kept apart from any other."""

import json
import logging
import tempfile
from pathlib import Path

import numpy as np
from sqlalchemy import exists, or_, select

from ...etl.importers import import_path
from ...etl.synthetic import generate
from ...schema.tables import SITE_TABLES
from ...store.errors import SiteError
from ...store.site import Site

SCALE = 0.003
BRIEF_SETTINGS = Path(__file__).with_name("brief.toml")
LIVELY_DOCTORS = """
MATCH (d:Doctor)-[v:VIEWED]->() WHERE EXISTS { (d)-[:RECOMMENDED]->() }
WITH d, count(v) AS views, max(v.last_at) AS last WHERE views >= $least
RETURN d.id, d.name, d.specialty ORDER BY last DESC, d.id LIMIT 3
"""

log = logging.getLogger(__name__)


def check_demo(site: Site, path: Path | None) -> None:
    if not site.is_local:
        raise SiteError(
            "The demo runs only on local servers; unset MEDNET_POSTGRES_URL and MEDNET_NEO4J_URL."
        )
    if path and not path.exists():
        raise SiteError(f"{path} does not exist; name a folder of tables, a dump or a mapping.")


def load_demo(site: Site, path: Path | None) -> None:
    """Fill empty tables. Tables that this same demo filled are left as they are, and any others refused."""
    note, source = site.home / "demo.json", {"version": 1, "source": str(path.resolve()) if path else None}
    if _has_rows(site):
        if not (note.exists() and json.loads(note.read_text()) == source):
            raise SiteError(f"{site.home} holds other data; set MEDNET_HOME to a new folder for this demo.")
        return
    note.write_text(json.dumps(source))
    with tempfile.TemporaryDirectory() as folder:
        if not path:
            log.info("Making up a small site; its doctors, questions and papers are not real.")
            generate(Path(folder), SCALE, 0, site.progress, end=np.datetime64("now"))
        for line in import_path(site.engine, path or Path(folder), progress=site.progress).lines():
            log.info(line)


def train_briefly(site: Site) -> None:
    """Unless the user has chosen a model or its settings."""
    if site.settings.model == "hybrid" and not site.settings.model_config_file:
        site.settings = site.settings.model_copy(update={"model_config_file": BRIEF_SETTINGS})


def sample_doctors(site: Site) -> list[tuple[str, str | None, str | None]]:
    """The id, name and specialty of a few recent readers, with some history if any has it."""
    found = site.graph.read(LIVELY_DOCTORS, least=8) or site.graph.read(LIVELY_DOCTORS, least=1)
    return [(id, name, specialty) for id, name, specialty in found]


def _has_rows(site: Site) -> bool:
    with site.engine.connect() as connection:
        return bool(connection.scalar(select(or_(*(exists(table.select()) for table in SITE_TABLES)))))
