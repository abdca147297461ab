SELECT (SELECT count(*) FROM papers), count(*) FROM papers WHERE id IN (SELECT publication_id FROM mednet.publication_authors)
