INSERT INTO mednet.paper_ids AS known (id, publication_id, version, is_retracted)
SELECT id, paper, max(version), bool_or(is_retracted)
FROM unnest(%(ids)s::text[], %(papers)s::text[], %(versions)s::integer[], %(retracted)s::boolean[])
    AS given (id, paper, version, is_retracted)
GROUP BY id, paper
ON CONFLICT (id) DO UPDATE
SET publication_id = excluded.publication_id,
    version = greatest(known.version, excluded.version),
    is_retracted = known.is_retracted OR excluded.is_retracted
WHERE known.publication_id IS DISTINCT FROM excluded.publication_id
    OR coalesce(known.version, -1) < excluded.version OR known.is_retracted < excluded.is_retracted
