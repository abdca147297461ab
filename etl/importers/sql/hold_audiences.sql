-- The source that gives a question again may not be the one that closed it.
INSERT INTO mednet.held_rows (table_name, fields, parent_table, parent_id)
SELECT '{name}', jsonb_build_object('id', id, 'audience', audience), '{name}', id
FROM {table} WHERE audience <> '' AND id IN (SELECT id FROM gone)
