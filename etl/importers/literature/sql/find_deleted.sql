DELETE FROM paper_records AS record USING paper_records AS deletion
WHERE deletion.is_deleted AND NOT record.is_deleted
    AND (record.pmid, record.version) = (deletion.pmid, deletion.version) AND record.place < deletion.place;

-- A paper stays if it comes again, or if only an older version of it is deleted.
CREATE TEMPORARY TABLE deleted ON COMMIT DROP AS
SELECT DISTINCT deletion.pmid, coalesce(known.publication_id, deletion.pmid) AS paper
FROM paper_records AS deletion LEFT JOIN mednet.paper_ids AS known ON known.id = deletion.pmid
WHERE deletion.is_deleted
    AND (known.id IS NULL OR known.publication_id IS NOT NULL AND coalesce(known.version, 0) <= deletion.version)
    AND NOT EXISTS (SELECT FROM paper_records WHERE pmid = deletion.pmid AND version > 0 AND NOT is_deleted);

-- PubMed mostly deletes duplicates, so a row that the site holds under its DOI stays, and the DOI is free again.
CREATE TEMPORARY TABLE gone AS
SELECT paper AS id FROM deleted WHERE pmid IN ('pmid:' || paper, mednet.standard_paper_id(paper));
ANALYZE deleted, gone;

DELETE FROM mednet.paper_ids WHERE publication_id IN (SELECT paper FROM deleted);
INSERT INTO mednet.paper_ids (id) SELECT pmid FROM deleted;

-- Only PubMed's own record brings a PMID back.
UPDATE paper_records SET pmid = NULL
WHERE coalesce(version, 0) = 0 AND ids[1] IN (SELECT id FROM mednet.paper_ids WHERE publication_id IS NULL)
