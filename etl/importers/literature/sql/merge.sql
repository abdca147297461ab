-- So that nobody links to a twin after its links have moved.
SELECT FROM mednet.publications WHERE id IN (SELECT twin FROM twins) FOR UPDATE;

WITH members AS (
    SELECT stored.*, kept, (SELECT coalesce(max(version), -1) FROM mednet.paper_ids WHERE publication_id = twin) AS version
    FROM (TABLE twins UNION SELECT kept, kept FROM twins) AS member JOIN mednet.publications AS stored ON id = twin
)
UPDATE mednet.publications SET (title, published_at, abstract, keywords, is_retracted)
    = (best.title, best.published_at, best.abstract, best.keywords, best.is_retracted)
FROM (
    SELECT kept,
        (array_agg(title ORDER BY title IS NULL, version DESC, id <> kept))[1] AS title,
        (array_agg(published_at ORDER BY published_at IS NULL, version DESC, id <> kept))[1] AS published_at,
        (array_agg(abstract ORDER BY abstract IS NULL, version DESC, id <> kept))[1] AS abstract,
        (array_agg(keywords ORDER BY keywords IS NULL, version DESC, id <> kept))[1] AS keywords,
        bool_or(is_retracted) AS is_retracted
    FROM members GROUP BY kept HAVING count(*) > 1
) AS best
WHERE id = kept;

INSERT INTO mednet.publication_authors (publication_id, doctor_id)
SELECT kept, doctor_id FROM mednet.publication_authors JOIN twins ON twin = publication_id
ON CONFLICT DO NOTHING;

INSERT INTO mednet.citations AS stored (question_id, publication_id, cited_at)
SELECT question_id, kept, min(cited_at) FROM mednet.citations JOIN twins ON twin = publication_id GROUP BY 1, 2
ON CONFLICT (question_id, publication_id) DO UPDATE SET cited_at = least(stored.cited_at, excluded.cited_at);

-- A row that waits for the twin itself need wait no longer.
UPDATE mednet.held_rows
SET fields = fields || jsonb_build_object('publication_id', kept),
    parent_id = CASE WHEN parent_table = 'publications' THEN kept ELSE parent_id END,
    parent_time = CASE WHEN parent_table <> 'publications' THEN parent_time END
FROM twins WHERE fields ->> 'publication_id' = twin;

UPDATE mednet.paper_ids SET publication_id = kept FROM twins WHERE publication_id = twin;
INSERT INTO mednet.paper_ids (id, publication_id) TABLE twins ON CONFLICT DO NOTHING;
DELETE FROM mednet.publications WHERE id IN (SELECT twin FROM twins);
DELETE FROM twins
