"""What the console may still show of its atlas, once questions have been closed since it was drawn."""

import hashlib
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from ...etl.rules import IS_CLOSED_SQL
from ...store.summaries import Summary, read_summary

WITHHELD = "name withheld"
# One that is gone may have been closed first.
_WITHDRAWN = text(f"""
    SELECT unnest(CAST(:ids AS text[]))
    EXCEPT SELECT id FROM mednet.questions AS q WHERE NOT {IS_CLOSED_SQL}""")
_HAS_CLOSED = text(f"SELECT EXISTS (SELECT FROM mednet.questions AS q WHERE {IS_CLOSED_SQL})")


def provenance(members: dict[str, list[str]], page: bytes) -> dict[str, Any]:
    """Stored with the outline. `members` has the ids of each cluster's questions."""
    return {"members": members, "page_digest": _digest(page)}


def shown_outline(connection: Connection) -> Summary | None:
    """Without the names that a withdrawn question may have given. `is_outdated` if there is such a one."""
    if not (summary := read_summary(connection, "atlas")):
        return None
    outdated = _outdated_clusters(connection, summary.content)
    clusters = [
        cluster | {"name": WITHHELD} if cluster["id"] in outdated else cluster
        for cluster in summary.content["questions"]
    ]
    return summary._replace(content=summary.content | {"questions": clusters, "is_outdated": bool(outdated)})


def shown_page(outline: Summary | None, path: Path) -> bytes | None:
    """Only the outline's own: another may have names, or questions that nobody checks."""
    if not outline or outline.content["is_outdated"]:
        return None
    try:
        page = path.read_bytes()
    except FileNotFoundError:
        return None
    return page if _digest(page) == outline.content.get("page_digest") else None


def _outdated_clusters(connection: Connection, content: dict[str, Any]) -> set[str]:
    if (members := content.get("members")) is None:  # an earlier release did not say what it had mapped
        return (
            {cluster["id"] for cluster in content["questions"]} if connection.scalar(_HAS_CLOSED) else set()
        )
    withdrawn = set(connection.scalars(_WITHDRAWN, {"ids": [id for ids in members.values() for id in ids]}))
    return {cluster for cluster, ids in members.items() if not withdrawn.isdisjoint(ids)}


def _digest(page: bytes) -> str:
    return hashlib.sha256(page).hexdigest()
