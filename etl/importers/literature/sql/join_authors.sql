-- The site may have written an ORCID in any spelling. An erased doctor has no row, and so no ORCID.
WITH doctor AS MATERIALIZED (
    SELECT id, substring(regexp_replace(upper(orcid), '[^0-9A-Z]', '', 'g') FROM '[0-9]{{15}}[0-9X]') AS orcid
    FROM mednet.doctors WHERE orcid IS NOT NULL
), found AS (
    SELECT DISTINCT publication_id, doctor.id AS doctor_id
    FROM (SELECT ids[1] AS id, unnest(string_to_array(orcids, ' ')) AS orcid FROM paper_records) AS author
    JOIN doctor USING (orcid)
    JOIN mednet.paper_ids AS known ON known.id = author.id
    JOIN mednet.publications ON publications.id = publication_id
), added AS (
    INSERT INTO mednet.publication_authors (publication_id, doctor_id) TABLE found
    ON CONFLICT DO NOTHING RETURNING 1
)
SELECT (SELECT count(DISTINCT publication_id) FROM found), (SELECT count(*) FROM added)
