WITH names AS MATERIALIZED ({names}),
renamed AS (UPDATE {staged} SET publication_id = paper FROM names WHERE publication_id = names.id)
SELECT count(*) FROM names WHERE id ~ {number}
