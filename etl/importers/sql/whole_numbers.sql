-- pandas writes 1 as 1.0 all through a column that has gaps. No id that the column can name is written so.
UPDATE {staged} SET {column} = left({column}, -2)
WHERE {column} IS NOT NULL AND CASE
    WHEN EXISTS (SELECT FROM {staged} WHERE raw IS NULL AND {column} !~ '^-?[0-9]{{1,15}}[.]0$') THEN false
    ELSE NOT EXISTS (SELECT FROM ({known}) AS known WHERE right(id, 2) = '.0')
END AND raw IS NULL
