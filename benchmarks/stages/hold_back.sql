-- Set aside the generated site's last questions and events, for the nightly refresh and the update to find.
CREATE SCHEMA benchmark;

CREATE TABLE benchmark.moments AS
SELECT evening - interval '1 day' AS morning, evening
FROM least(
    (SELECT occurred_at FROM mednet.activity ORDER BY 1 DESC OFFSET 3000 LIMIT 1),
    (SELECT created_at FROM mednet.questions ORDER BY 1 DESC OFFSET 10 LIMIT 1)
) AS evening;

CREATE TABLE benchmark.questions AS SELECT q.* FROM mednet.questions q, benchmark.moments WHERE created_at > morning;
CREATE TABLE benchmark.question_topics AS
SELECT * FROM mednet.question_topics WHERE question_id IN (SELECT id FROM benchmark.questions);
CREATE TABLE benchmark.citations AS
SELECT * FROM mednet.citations WHERE question_id IN (SELECT id FROM benchmark.questions);
CREATE TABLE benchmark.activity AS
SELECT a.* FROM mednet.activity a, benchmark.moments
WHERE occurred_at > morning OR question_id IN (SELECT id FROM benchmark.questions);

DELETE FROM mednet.answers USING benchmark.moments WHERE created_at > morning;  -- their events return, without text
DELETE FROM mednet.activity USING benchmark.moments WHERE occurred_at > morning;
DELETE FROM mednet.questions WHERE id IN (SELECT id FROM benchmark.questions);
