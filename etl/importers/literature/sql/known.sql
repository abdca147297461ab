-- The papers that each id names, whether they have a row, and their PMIDs.
SELECT id, paper,
    (SELECT true FROM mednet.publications WHERE id = paper),
    (SELECT (array_agg(id))[1] FROM mednet.paper_ids WHERE publication_id = paper AND id ~ '^pmid:[1-9][0-9]*$')
FROM (
    SELECT 1, id, publication_id FROM mednet.paper_ids WHERE id = ANY (%(ids)s) AND publication_id IS NOT NULL
    UNION ALL SELECT 2, id, id FROM mednet.publications WHERE id = ANY (%(ids)s)
    UNION ALL SELECT 3, standard, id FROM spellings WHERE standard = ANY (%(ids)s)
) AS named (turn, id, paper)
ORDER BY turn, paper
