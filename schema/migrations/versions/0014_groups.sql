-- Every lock is taken first, with waits so short that it is never the site that gives way in a deadlock.
DO $$
DECLARE
    usual_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
    -- Autovacuum gives way to this lock, and writers do not wait for it.
    LOCK mednet.doctors, mednet.questions, mednet.placements IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '100ms';
    FOR attempts_left IN REVERSE 60..0 LOOP
        BEGIN
            -- A later migration needs `placements`, whose writers would by then be waiting for `questions`.
            LOCK mednet.doctors, mednet.placements IN SHARE ROW EXCLUSIVE MODE;
            LOCK mednet.questions;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF attempts_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END $$;

ALTER TABLE mednet.questions ADD COLUMN audience text
    CONSTRAINT plain_audience CHECK (audience !~ '[\x01-\x1f]');
CREATE INDEX questions_by_audience ON mednet.questions (audience) WHERE audience <> '';
CREATE INDEX held_audiences ON mednet.held_rows (parent_id) WHERE table_name = 'questions';

CREATE TABLE mednet.doctor_groups (
    doctor_id text,
    name text CONSTRAINT length_of_name CHECK (octet_length(name) BETWEEN 1 AND 2000)
        CONSTRAINT plain_name CHECK (name !~ '[\x01-\x1f]'),
    PRIMARY KEY (doctor_id, name)
);
CREATE INDEX doctor_groups_by_name ON mednet.doctor_groups (name);

-- As in 0005, triggers stand in for a foreign key, which would fail a site's TRUNCATE.
CREATE TRIGGER require_doctor AFTER INSERT ON mednet.doctor_groups REFERENCING NEW TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.require_parent('doctor');
CREATE TRIGGER require_other_doctor AFTER UPDATE OF doctor_id ON mednet.doctor_groups FOR EACH ROW
WHEN (OLD.doctor_id <> NEW.doctor_id) EXECUTE FUNCTION mednet.require_parent('doctor');
CREATE TRIGGER follow_deletes_in_groups AFTER DELETE ON mednet.doctors REFERENCING OLD TABLE AS changed
FOR EACH STATEMENT EXECUTE FUNCTION mednet.follow_parent('doctor', 'doctor_groups');
CREATE TRIGGER follow_ids_in_groups AFTER UPDATE OF id ON mednet.doctors FOR EACH ROW
WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent('doctor', 'doctor_groups');
ALTER TABLE mednet.doctors
    ENABLE ALWAYS TRIGGER follow_deletes_in_groups, ENABLE ALWAYS TRIGGER follow_ids_in_groups;

CREATE TRIGGER drop_erased BEFORE INSERT OR UPDATE OF doctor_id ON mednet.doctor_groups
FOR EACH ROW WHEN (mednet.is_erased(NEW.doctor_id)) EXECUTE FUNCTION mednet.drop_row();
DO $$
BEGIN
    IF EXISTS (TABLE mednet.erased_doctors) THEN
        ALTER TABLE mednet.doctor_groups ENABLE ALWAYS TRIGGER drop_erased;
    ELSE
        ALTER TABLE mednet.doctor_groups DISABLE TRIGGER drop_erased;
    END IF;
END $$;
