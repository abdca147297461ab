"""Which row of `publications` an id means, as SQL. Imports and requests share these rules.

A bare number may be a PMID or a site's own id. It is taken for a PMID if its title is that paper's or, where
it has no title, if it is far above the numbers that the site gives its own papers.
"""

NUMBER = "'^[1-9][0-9]{0,8}$'"
STORED = "SELECT id, title FROM mednet.publications"
LONG_NUMBER = 1_000_000  # few sites count this far, and nearly every PMID since 1980 is above it

MARK_RETRACTED = """
    UPDATE mednet.publications SET is_retracted = true
    WHERE NOT is_retracted AND id IN (SELECT publication_id FROM mednet.paper_ids WHERE is_retracted)"""


def standard(id: str) -> str:
    """Its standard form, if it may have one. A bare number has that of the PMID which it may be."""
    return f"CASE WHEN {id} ~ {NUMBER} THEN 'pmid:' || {id} ELSE mednet.standard_paper_id({id}) END"


def same_title(one: str, other: str) -> str:
    """By their beginnings, since lists often leave out a subtitle."""
    start = "nullif(left(regexp_replace(lower({}), '[[:punct:][:space:]]', '', 'g'), 30), '')"
    return f"{start.format(one)} = {start.format(other)}"


def is_like_a_pmid(id: str, papers: str, least: int = LONG_NUMBER) -> str:
    """For a bare number. `least` holds where none of `papers` has a number of the site's own."""
    floor = f"""
        SELECT CASE WHEN count(*) = 0 THEN {least} ELSE greatest(10 * max(id::bigint), {LONG_NUMBER}) END
        FROM ({papers}) AS own
        WHERE id ~ {NUMBER} AND (title IS NOT NULL OR length(id) < {len(str(LONG_NUMBER))})
            AND NOT EXISTS (
                SELECT FROM mednet.paper_ids WHERE id = 'pmid:' || own.id AND publication_id = own.id)"""
    return f"CASE WHEN {id} ~ {NUMBER} THEN {id}::bigint >= ({floor}) ELSE false END"


def other_names(given: str, papers: str = STORED, coming: str = "", least: int = LONG_NUMBER) -> str:
    """The `id`s of `given` that mean a paper with another id, and that `paper`.

    The first three are queries for ids and titles. `coming` has those that are written along with `given`.
    """
    numbered = f"{papers} UNION ALL {coming}" if coming else papers
    # Reading an id costs more than looking it up, so only those are read that name no row as they stand.
    return f"""
        WITH unknown AS MATERIALIZED (
            SELECT id, title, {standard("id")} AS standard FROM ({given}) AS given
            WHERE (EXISTS ({papers}) OR EXISTS (TABLE mednet.paper_ids))
                AND NOT EXISTS (SELECT FROM ({papers}) AS own WHERE own.id = given.id)
                AND NOT EXISTS (
                    SELECT FROM mednet.paper_ids WHERE id = given.id AND publication_id IS NOT NULL)
        )
        SELECT given.id, publication_id AS paper
        FROM ({given}) AS given
        JOIN mednet.paper_ids AS known ON known.id = given.id AND publication_id <> known.id
        LEFT JOIN ({papers}) AS own ON own.id = given.id
        LEFT JOIN ({papers}) AS other ON other.id = publication_id
        WHERE own.id IS NULL OR other.id IS NOT NULL
        UNION
        SELECT unknown.id, coalesce(publication_id, other.id)
        FROM unknown
        LEFT JOIN mednet.paper_ids AS known ON known.id = standard
        LEFT JOIN ({papers}) AS other ON other.id = coalesce(publication_id, standard)
        WHERE standard IS NOT NULL AND coalesce(publication_id, other.id) <> unknown.id AND CASE
            WHEN unknown.id !~ {NUMBER} THEN true
            WHEN unknown.title IS NOT NULL THEN {same_title("unknown.title", "other.title")}
            ELSE {is_like_a_pmid("unknown.id", numbered, least)}
        END"""
