-- The waits are so short that the site's own writes do not queue behind a long transaction.
DO $$
DECLARE
    usual_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
    -- Autovacuum gives way to this lock, and writers do not wait for it.
    LOCK mednet.doctors IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '100ms';
    FOR attempts_left IN REVERSE 60..0 LOOP
        BEGIN
            LOCK mednet.doctors IN SHARE ROW EXCLUSIVE MODE;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF attempts_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END $$;

CREATE TABLE mednet.unfinished_erasures (
    digest bytea PRIMARY KEY
);

CREATE TABLE mednet.merged_doctors (
    digest bytea,
    doctor_id text,
    salt bytea NOT NULL,
    cohort integer,
    merged_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (digest, doctor_id)
);
CREATE INDEX merged_doctors_by_doctor ON mednet.merged_doctors (doctor_id);

CREATE TRIGGER follow_ids_in_merges AFTER UPDATE OF id ON mednet.doctors FOR EACH ROW
WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent('doctor', 'merged_doctors');
ALTER TABLE mednet.doctors ENABLE ALWAYS TRIGGER follow_ids_in_merges;

-- The account that an id was merged into. Null if the site has made an account with that id again.
CREATE FUNCTION mednet.merged_into(old_id text) RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT doctor_id FROM mednet.merged_doctors JOIN mednet.doctors ON id = doctor_id
    WHERE digest = sha256((SELECT salt FROM mednet.merged_doctors LIMIT 1) || convert_to(old_id, 'UTF8'))
      AND NOT EXISTS (SELECT FROM mednet.doctors WHERE id = old_id) AND NOT mednet.is_erased(old_id)
    ORDER BY merged_at DESC LIMIT 1
$$;

-- The cohort from which an anonymous question is kept. It stays the same through a merge and an erasure.
CREATE FUNCTION mednet.question_cohort(question text, author text) RETURNS integer LANGUAGE sql STABLE AS $$
    SELECT coalesce((
        SELECT cohort FROM mednet.former_cohorts WHERE question_id = question
          AND (author IS NULL OR cohort IN (SELECT cohort FROM mednet.merged_doctors WHERE doctor_id = author))
    ), mednet.cohort(author))
$$;

CREATE OR REPLACE FUNCTION mednet.keep_cohort() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO mednet.former_cohorts
    SELECT NEW.id, mednet.question_cohort(NEW.id, OLD.author_id) FROM mednet.sync_state
    ON CONFLICT (question_id) DO UPDATE SET cohort = excluded.cohort;
    RETURN NULL;
END $$;
