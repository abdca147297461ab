-- In an order that the seed fixes, so that a larger share includes a smaller one.
SELECT
    id,
    concat_ws(E'\n', title, left(body, 2000)) AS text,
    EXISTS (SELECT FROM mednet.question_keywords WHERE question_id = questions.id) AS has_keywords,
    coalesce(audience, '') AS audience
FROM mednet.questions
WHERE concat(title, body) ~ '\S'
ORDER BY sha256(convert_to(:seed || ' ' || id, 'UTF8'))
