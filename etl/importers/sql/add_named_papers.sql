-- A number stays bare, so that the site's own table of papers can still claim it.
WITH missing AS MATERIALIZED (
    SELECT DISTINCT publication_id AS id FROM {staged} AS given
    WHERE {good} AND NOT EXISTS (SELECT FROM mednet.publications WHERE id = given.publication_id)
)
INSERT INTO mednet.publications (id)
SELECT DISTINCT coalesce((SELECT publication_id FROM mednet.paper_ids WHERE id = missing.id), mednet.standard_paper_id(id), id)
FROM missing
WHERE mednet.standard_paper_id(id) IS NOT NULL OR {is_like_a_pmid}
ON CONFLICT DO NOTHING
