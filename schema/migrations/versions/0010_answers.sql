-- Every lock is taken first, with waits so short that it is never the site that gives way in a deadlock.
DO $$
DECLARE
    usual_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
    -- Autovacuum gives way to this lock, and writers do not wait for it.
    LOCK mednet.doctors, mednet.questions, mednet.publications IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '100ms';
    FOR attempts_left IN REVERSE 60..0 LOOP
        BEGIN
            LOCK mednet.doctors, mednet.questions IN SHARE ROW EXCLUSIVE MODE;
            LOCK mednet.publications;
            LOCK mednet.activity IN ACCESS SHARE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF attempts_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END $$;

ALTER TABLE mednet.publications ADD COLUMN abstract text;

CREATE TABLE mednet.synonyms (
    term text CONSTRAINT length_of_term CHECK (octet_length(term) BETWEEN 1 AND 2000),
    means text CONSTRAINT length_of_means CHECK (octet_length(means) BETWEEN 1 AND 2000),
    PRIMARY KEY (term, means)
);

CREATE TABLE mednet.answers (
    id text PRIMARY KEY CONSTRAINT length_of_id CHECK (octet_length(id) BETWEEN 1 AND 2000),
    question_id text NOT NULL,
    doctor_id text,
    body text,
    votes integer NOT NULL DEFAULT 0,
    is_accepted boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL
);
CREATE INDEX answers_to_question ON mednet.answers (question_id);
CREATE INDEX answers_by_doctor ON mednet.answers (doctor_id);

-- No trigger copies an answer into `activity`, where a site that writes both would then meet its own row.
-- The halves have no conditions, so that Postgres can join to each by its index.
CREATE VIEW mednet.events AS
SELECT doctor_id, question_id, kind, occurred_at, false AS has_text FROM mednet.activity
UNION ALL
SELECT doctor_id, question_id, 'answer'::text, created_at, true FROM mednet.answers;

-- As in 0005, triggers stand in for foreign keys, which would fail a site's TRUNCATE. A key may now be null.
CREATE OR REPLACE FUNCTION mednet.require_parent() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent CONSTANT text := TG_ARGV[0];
    key CONSTANT text := parent || '_id';
    ids CONSTANT text := CASE TG_LEVEL WHEN 'ROW' THEN '$1' ELSE 'DISTINCT ' || key || ' FROM changed' END;
    missing text;
BEGIN
    EXECUTE 'SELECT id FROM (SELECT ' || ids || ') AS named (id) WHERE id IS NOT NULL AND NOT EXISTS ('
        || 'SELECT FROM mednet.' || parent || 's WHERE id = named.id FOR KEY SHARE) LIMIT 1'
    INTO missing USING to_jsonb(NEW) ->> key;
    IF missing IS NOT NULL THEN
        RAISE foreign_key_violation USING
            MESSAGE = TG_TABLE_NAME || '.' || key || ' names a ' || parent || ' that does not exist',
            DETAIL = 'There is no ' || parent || ' ' || quote_literal(missing) || '.';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER require_question AFTER INSERT ON mednet.answers REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.require_parent('question');
CREATE TRIGGER require_doctor AFTER INSERT ON mednet.answers REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.require_parent('doctor');
CREATE TRIGGER require_other_question AFTER UPDATE OF question_id ON mednet.answers FOR EACH ROW
WHEN (OLD.question_id <> NEW.question_id) EXECUTE FUNCTION mednet.require_parent('question');
CREATE TRIGGER require_other_doctor AFTER UPDATE OF doctor_id ON mednet.answers FOR EACH ROW
WHEN (OLD.doctor_id IS DISTINCT FROM NEW.doctor_id) EXECUTE FUNCTION mednet.require_parent('doctor');

-- Like a question, an answer outlasts its author.
CREATE FUNCTION mednet.disown_answers() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE mednet.answers SET doctor_id = NULL WHERE doctor_id IN (SELECT id FROM changed);
    RETURN NULL;
END $$;

-- One that has outlasted a TRUNCATE is an event again once its doctor and its question are back.
CREATE FUNCTION mednet.log_waiting_answers() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE 'INSERT INTO mednet.changes (subject, key, other) '
        || 'SELECT DISTINCT ''activity'', doctor_id, question_id FROM mednet.answers '
        || 'WHERE doctor_id IS NOT NULL AND ' || TG_ARGV[0] || '_id IN (SELECT id FROM changed)';
    RETURN NULL;
END $$;

CREATE TRIGGER follow_deletes_in_answers AFTER DELETE ON mednet.doctors REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.disown_answers();
CREATE TRIGGER follow_deletes_in_answers AFTER DELETE ON mednet.questions REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.follow_parent('question', 'answers');
CREATE TRIGGER follow_ids_in_answers AFTER UPDATE OF id ON mednet.doctors FOR EACH ROW
WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent('doctor', 'answers');
CREATE TRIGGER follow_ids_in_answers AFTER UPDATE OF id ON mednet.questions FOR EACH ROW
WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent('question', 'answers');
CREATE TRIGGER follow_inserts_in_answers AFTER INSERT ON mednet.doctors REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.log_waiting_answers('doctor');
CREATE TRIGGER follow_inserts_in_answers AFTER INSERT ON mednet.questions REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.log_waiting_answers('question');
ALTER TABLE mednet.doctors ENABLE ALWAYS TRIGGER follow_deletes_in_answers,
    ENABLE ALWAYS TRIGGER follow_ids_in_answers, ENABLE ALWAYS TRIGGER follow_inserts_in_answers;
ALTER TABLE mednet.questions ENABLE ALWAYS TRIGGER follow_deletes_in_answers,
    ENABLE ALWAYS TRIGGER follow_ids_in_answers, ENABLE ALWAYS TRIGGER follow_inserts_in_answers;

CREATE FUNCTION mednet.drop_doctor() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.doctor_id := NULL;
    RETURN NEW;
END $$;

CREATE TRIGGER drop_erased BEFORE INSERT OR UPDATE OF doctor_id ON mednet.answers
FOR EACH ROW WHEN (mednet.is_erased(NEW.doctor_id)) EXECUTE FUNCTION mednet.drop_doctor();
DO $$
BEGIN
    IF EXISTS (TABLE mednet.erased_doctors) THEN
        ALTER TABLE mednet.answers ENABLE ALWAYS TRIGGER drop_erased;
    ELSE
        ALTER TABLE mednet.answers DISABLE TRIGGER drop_erased;
    END IF;
END $$;
