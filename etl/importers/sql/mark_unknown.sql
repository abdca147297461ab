UPDATE {staged} AS given SET is_bad = true
WHERE NOT is_bad AND {column} IS NOT NULL
    AND NOT EXISTS (SELECT FROM ({known}) AS known WHERE known.id = given.{column})
RETURNING line, {column}, 'is not an id in {parent}', to_json(given)
