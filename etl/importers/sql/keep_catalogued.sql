-- All rows for one paper get the same values, since a site may have it under two ids.
WITH known AS (
    SELECT publication_id AS id, max(version) AS version, bool_or(is_retracted) AS is_retracted
    FROM mednet.paper_ids WHERE publication_id IN (SELECT id FROM {staged}) GROUP BY 1
), settled (id, {details}) AS (
    SELECT given.id, {settled}
    FROM (SELECT * FROM {staged} WHERE {good}) AS given
    JOIN known ON known.id = given.id
    LEFT JOIN {table} AS stored ON stored.id = given.id AND known.version IS NOT NULL
    GROUP BY given.id
), kept AS (
    UPDATE {staged} AS given SET ({details}) = ROW({stored_details})
    FROM settled AS stored
    WHERE stored.id = given.id AND {good} AND ROW({given_details}) IS DISTINCT FROM ROW({stored_details})
    RETURNING given.id
)
SELECT count(DISTINCT id) FROM kept JOIN known USING (id) WHERE version IS NOT NULL
