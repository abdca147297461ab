-- A row that was taken up again has no line, and was reported when it first came.
SELECT line, bad_column, problem, {fields}, count(*) OVER ()
FROM {staged}
WHERE problem IS NOT NULL AND line > 0
ORDER BY line
LIMIT {most}
