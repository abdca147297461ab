UPDATE {staged} AS given SET bad_column = '{column}', problem = '{unknown} {parent}'
WHERE {good} AND {column} IS NOT NULL
    AND NOT EXISTS (SELECT FROM ({known}) AS known WHERE known.id = given.{column})
