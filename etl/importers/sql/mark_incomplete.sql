UPDATE {staged} AS given SET is_bad = true
WHERE NOT is_bad AND NOT EXISTS (SELECT FROM {table} AS stored WHERE {same_key})
RETURNING line, {column}, 'is new, and so needs the missing column {missing}', to_json(given)
