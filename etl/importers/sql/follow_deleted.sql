-- As the foreign key would, if the row had been stored before its parent was deleted.
WITH deleted AS MATERIALIZED (
    SELECT id FROM ({marked}) AS marked
    WHERE NOT EXISTS (SELECT FROM ({known}) AS known WHERE known.id = marked.id)
)
{action}
WHERE {column} IN (TABLE deleted)
