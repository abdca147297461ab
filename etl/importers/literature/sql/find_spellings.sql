-- The site's rows whose ids are not in the standard form.
CREATE TEMPORARY TABLE spellings ON COMMIT DROP AS
SELECT mednet.standard_paper_id(id) AS standard, id FROM mednet.publications WHERE mednet.standard_paper_id(id) <> id;

INSERT INTO spellings
SELECT DISTINCT ids[1], stored.id
FROM mednet.publications AS stored JOIN paper_records AS record ON ids[1] = 'pmid:' || stored.id
WHERE {same_title};
ANALYZE spellings;

INSERT INTO spellings
SELECT 'pmid:' || id, id FROM mednet.publications WHERE title IS NULL AND id ~ {number} AND {is_like_a_pmid};

CREATE INDEX ON spellings (standard);
ANALYZE spellings
