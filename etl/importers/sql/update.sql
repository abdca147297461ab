UPDATE {table} AS stored SET ({details}) = ROW({given_details})
FROM (SELECT DISTINCT ON ({key}) {columns} FROM {staged} WHERE {good} ORDER BY {key}, {details}) AS given
WHERE {same_key} AND ROW({given_details}) IS DISTINCT FROM ROW({stored_details})
