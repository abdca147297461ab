DELETE FROM {staged} AS given
WHERE EXISTS (SELECT FROM mednet.paper_ids WHERE publication_id IS NULL)
    AND {standard} IN (SELECT id FROM mednet.paper_ids WHERE publication_id IS NULL)
    AND NOT EXISTS (SELECT FROM ({papers}) AS paper WHERE paper.id = given.publication_id)
    AND ({is_pmid})
