-- In key order, the index grows at one place. ON CONFLICT is for rows that the site writes meanwhile.
INSERT INTO {table} ({columns})
SELECT DISTINCT ON ({key}) {columns} FROM {staged} AS given
WHERE {good} AND NOT EXISTS (SELECT FROM {table} AS stored WHERE {same_key})
ORDER BY {order}
ON CONFLICT DO NOTHING
