-- One account may have been asked the other's anonymous question. If that request ended alone, it would name them.
UPDATE mednet.routes SET outcome = 'closed', ended_at = least(now(), expires_at)
WHERE outcome IS NULL AND question_id IN (
    SELECT q.id FROM mednet.questions AS q JOIN mednet.routes AS own ON own.question_id = q.id
    WHERE q.is_anonymous AND q.author_id = :into AND own.doctor_id = :into AND own.outcome IS NULL)
