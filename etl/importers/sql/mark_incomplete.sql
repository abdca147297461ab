UPDATE {staged} AS given SET bad_column = '{column}', problem = 'is new, and so needs the missing column {missing}'
WHERE {good} AND NOT EXISTS (SELECT FROM {table} AS stored WHERE {same_key})
