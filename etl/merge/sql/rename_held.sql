-- A row that waited for the old account has no need to know when the kept one began.
UPDATE mednet.held_rows
SET fields = jsonb_set(fields, '{doctor_id}', to_jsonb(CAST(:into AS text)), create_if_missing => false),
    parent_id = CASE parent_table WHEN 'doctors' THEN :into ELSE parent_id END,
    parent_time = CASE WHEN parent_table <> 'doctors' THEN parent_time END
WHERE doctor_id = :id
