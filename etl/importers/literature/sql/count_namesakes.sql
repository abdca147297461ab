SELECT count(*), min(stored.id)
FROM mednet.publications AS stored
JOIN mednet.paper_ids AS known ON known.id = 'pmid:' || stored.id
JOIN papers ON papers.id = publication_id
WHERE publication_id <> stored.id
