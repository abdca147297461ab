-- A doctor has one open request for a question. The kept account's goes on, until the later of their ends.
WITH doubled AS (
    UPDATE mednet.routes SET outcome = 'closed', ended_at = least(now(), expires_at)
    WHERE doctor_id = :id AND outcome IS NULL
      AND question_id IN (SELECT question_id FROM mednet.routes WHERE doctor_id = :into AND outcome IS NULL)
    RETURNING id, question_id, expires_at
), extended AS (
    UPDATE mednet.routes AS kept SET expires_at = doubled.expires_at FROM doubled
    WHERE kept.doctor_id = :into AND kept.outcome IS NULL AND kept.question_id = doubled.question_id
      AND kept.expires_at < doubled.expires_at
)
SELECT id FROM doubled
