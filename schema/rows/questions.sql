-- A placement counts while it is in force. It is for a specialty, or * for everyone.
SELECT id, title, body, status, is_anonymous, created_at, pinned_for, blocked_for,
       nullif(audience, '') AS audience,
       CASE WHEN nullif(audience, '') IS NULL THEN title END AS open_title, ARRAY(
    SELECT keyword FROM mednet.question_keywords WHERE question_id = id ORDER BY keyword COLLATE "C"
) AS keywords
FROM mednet.questions, LATERAL (
    SELECT array_agg(DISTINCT whom) FILTER (WHERE action = 'pin') AS pinned_for,
           array_agg(DISTINCT whom) FILTER (WHERE action = 'block') AS blocked_for
    FROM mednet.placements, LATERAL (
        SELECT CASE WHEN mednet.folded(specialty) NOT IN ('', '*') THEN btrim(specialty, E' \t\r\n') ELSE '*' END
    ) AS placed_for (whom)
    WHERE question_id = id AND coalesce(starts_at <= now(), true) AND coalesce(ends_at > now(), true)
) AS placed
