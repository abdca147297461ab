-- Each name is remembered, since the tables that refer to a bare number have no title by which to tell.
WITH names AS MATERIALIZED ({names}),
remembered AS (
    INSERT INTO mednet.paper_ids (id, publication_id) SELECT id, paper FROM names
    UNION ALL SELECT DISTINCT paper, paper FROM names
    ON CONFLICT DO NOTHING
)
UPDATE {staged} AS given SET id = paper FROM names WHERE given.id = names.id
