WITH released AS (
    DELETE FROM mednet.held_rows
    WHERE id IN (SELECT id FROM returned WHERE table_name = '{name}') AND parent_table = 'doctors'
        AND fields ->> 'id' IN (SELECT id FROM {table})
    RETURNING fields ->> 'id' AS written_id, doctor_id AS author
)
UPDATE {table} SET {column} = author FROM released WHERE id = written_id AND {column} IS NULL
