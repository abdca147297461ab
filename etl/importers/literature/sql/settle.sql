ANALYZE mednet.paper_ids;

-- Each value comes from the best record that has one: that of the highest version, and then the last.
-- A paper `is_outranked` if an earlier import had a higher version, and then only fills that one's gaps.
CREATE TEMPORARY TABLE papers ON COMMIT DROP AS
SELECT publication_id AS id,
    (array_agg(title ORDER BY title IS NULL, record.version DESC, place DESC))[1] AS title,
    (array_agg(published_at ORDER BY published_at IS NULL, record.version DESC, place DESC))[1] AS published_at,
    (array_agg(abstract ORDER BY abstract IS NULL, record.version DESC, place DESC))[1] AS abstract,
    (array_agg(keywords ORDER BY keywords IS NULL, record.version DESC, place DESC))[1] AS keywords,
    bool_or(known.is_retracted) AS is_retracted,
    max(record.version) < (SELECT max(version) FROM mednet.paper_ids WHERE publication_id = known.publication_id) AS is_outranked
FROM paper_records AS record JOIN mednet.paper_ids AS known ON known.id = ids[1]
WHERE record.version IS NOT NULL AND NOT is_deleted
GROUP BY publication_id;

ANALYZE papers
