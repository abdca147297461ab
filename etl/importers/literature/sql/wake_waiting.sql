-- A mapping's row may wait for a paper that has now come under another id. Its source is read whole once more.
DELETE FROM mednet.import_marks WHERE source IN (
    SELECT definition FROM mednet.set_aside_rows JOIN mednet.paper_ids ON id = {standard}
    WHERE column_name = 'publication_id' AND publication_id <> waits_for AND publication_id IN (SELECT id FROM papers)
)
