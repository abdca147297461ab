-- Every lock is taken first, with waits so short that it is never the site that gives way in a deadlock.
DO $$
DECLARE
    usual_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
    -- Autovacuum gives way to this lock, and writers do not wait for it.
    LOCK mednet.doctors, mednet.questions, mednet.placements, mednet.doctor_groups, mednet.routes,
        mednet.api_keys, mednet.releases, mednet.experiments, mednet.edits IN SHARE UPDATE EXCLUSIVE MODE;
    SET LOCAL lock_timeout = '100ms';
    FOR attempts_left IN REVERSE 60..0 LOOP
        BEGIN
            LOCK mednet.doctors, mednet.questions, mednet.placements, mednet.doctor_groups, mednet.routes,
                mednet.api_keys, mednet.releases, mednet.experiments IN SHARE ROW EXCLUSIVE MODE;
            LOCK mednet.edits;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF attempts_left = 0 THEN RAISE; END IF;
            PERFORM pg_sleep(0.5);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END $$;

ALTER TABLE mednet.edits ADD COLUMN source text NOT NULL DEFAULT 'console';
CREATE INDEX edits_by_doctor ON mednet.edits (doctor_id) WHERE doctor_id IS NOT NULL;

-- Adds one row to the log. store/actors.py makes the settings. `about` must not name a doctor, since an erasure
-- looks only at `doctor_id`. After a row that `covers_rest` of its transaction, triggers add none.
CREATE FUNCTION mednet.audit(what text, question text, doctor text, about text, covers_rest boolean DEFAULT false)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    actor text := session_user;
    way text := 'sql';
    open_edit bigint;
BEGIN
    -- Any role can make a setting, so only one that could write the log itself is believed.
    IF current_setting('mednet.source', true) <> '' AND has_table_privilege(session_user, 'mednet.edits', 'INSERT') THEN
        actor := current_setting('mednet.actor');
        way := current_setting('mednet.source');
        open_edit := nullif(current_setting('mednet.edit', true), '');
        IF covers_rest THEN
            PERFORM set_config('mednet.is_covered', 'on', true);
        ELSIF current_setting('mednet.is_covered', true) = 'on' THEN
            RETURN;
        END IF;
    END IF;
    -- The console has a row for its action already. What else comes of that action is added to it.
    UPDATE mednet.edits
    SET details = CASE action WHEN what THEN details ELSE concat_ws('; ', details, concat_ws(' ', what, about)) END
    WHERE id = open_edit AND finished_at IS NULL;
    IF NOT FOUND THEN
        INSERT INTO mednet.edits (made_at, finished_at, editor, source, action, question_id, doctor_id, details)
        VALUES (statement_timestamp(), statement_timestamp(), actor, way, what, question,
                CASE WHEN NOT mednet.is_erased(doctor) THEN doctor END, about);
    END IF;
END $$;

CREATE FUNCTION mednet.refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE = 'mednet.edits is the audit log, whose rows stay as they were written';
END $$;

-- The other columns change when work ends, and in an erasure or a merge. A superuser's replica role is let through.
CREATE TRIGGER require_same_row BEFORE UPDATE OF id, made_at, editor, source, action OR DELETE ON mednet.edits
FOR EACH ROW EXECUTE FUNCTION mednet.refuse_rewrite();
CREATE TRIGGER require_all_rows BEFORE TRUNCATE ON mednet.edits
FOR EACH STATEMENT EXECUTE FUNCTION mednet.refuse_rewrite();

-- As `reach` in serving/editing/placements.py.
CREATE FUNCTION mednet.audit_time(moment timestamptz) RETURNS text LANGUAGE sql STABLE
AS $$ SELECT to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI "UTC"') $$;

CREATE FUNCTION mednet.audit_key() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key CONSTANT mednet.api_keys := CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
    what CONSTANT text := CASE
        WHEN TG_OP = 'INSERT' THEN 'add key'
        WHEN TG_OP = 'DELETE' OR (OLD.revoked_at IS NULL AND NEW.revoked_at IS NOT NULL) THEN 'revoke key'
        ELSE 'change key' END;
BEGIN
    PERFORM mednet.audit(what, NULL, NULL, concat_ws(
        ', ', '"' || key.name || '"', 'role ' || key.role, 'until ' || mednet.audit_time(key.expires_at)));
    RETURN NULL;
END $$;

CREATE TRIGGER log_edits_of_inserts AFTER INSERT ON mednet.api_keys FOR EACH ROW
EXECUTE FUNCTION mednet.audit_key();
CREATE TRIGGER log_edits_of_updates AFTER UPDATE ON mednet.api_keys FOR EACH ROW
WHEN ((OLD.digest, OLD.name, OLD.role, OLD.expires_at, OLD.revoked_at IS NULL)
      IS DISTINCT FROM (NEW.digest, NEW.name, NEW.role, NEW.expires_at, NEW.revoked_at IS NULL))
EXECUTE FUNCTION mednet.audit_key();
CREATE TRIGGER log_edits_of_deletes AFTER DELETE ON mednet.api_keys FOR EACH ROW
WHEN (OLD.revoked_at IS NULL) EXECUTE FUNCTION mednet.audit_key();

-- A referral has two rows, since a row names one doctor: `refer` for who passed it on, and `ask` for the colleague.
CREATE FUNCTION mednet.audit_route() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM mednet.audit(
        CASE NEW.outcome WHEN 'withdrawn' THEN 'withdraw' WHEN 'referred' THEN 'refer' ELSE 'ask' END,
        NEW.question_id,
        NEW.doctor_id,
        CASE WHEN NEW.outcome = 'referred' THEN 'passed it to a colleague'
             WHEN NEW.outcome = 'withdrawn' THEN NULL
             WHEN NEW.source = 'colleague' THEN 'on a colleague''s referral'
             WHEN TG_OP = 'UPDATE' THEN 'again' END);
    RETURN NULL;
END $$;

CREATE TRIGGER log_edits_of_inserts AFTER INSERT ON mednet.routes FOR EACH ROW
WHEN (NEW.source <> 'model' AND NEW.outcome IS NULL) EXECUTE FUNCTION mednet.audit_route();
CREATE TRIGGER log_edits_of_updates AFTER UPDATE ON mednet.routes FOR EACH ROW
WHEN (OLD.outcome IS NULL AND (
    NEW.outcome IN ('withdrawn', 'referred')
    OR (NEW.outcome IS NULL AND NEW.source <> 'model' AND NEW.expires_at <> OLD.expires_at)))
EXECUTE FUNCTION mednet.audit_route();

-- The gate's objections stay in `releases`: one may quote the error of a user's own model.
CREATE FUNCTION mednet.audit_release() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM mednet.audit(
        CASE NEW.outcome WHEN 'forced' THEN 'force release' WHEN 'promoted' THEN 'promote release'
            WHEN 'refused' THEN 'refuse model' WHEN 'rollback' THEN 'rollback' ELSE 'publish release' END,
        NULL,
        NULL,
        CASE NEW.outcome WHEN 'refused' THEN concat('at the gate, so release ', NEW.id, ' keeps ', NEW.model)
            WHEN 'rollback' THEN concat('as release ', NEW.id, ', ' || NEW.message)
            ELSE concat(NEW.id, ', of ', NEW.model) END);
    RETURN NULL;
END $$;

CREATE TRIGGER log_edits_of_updates AFTER UPDATE ON mednet.releases FOR EACH ROW
WHEN (OLD.published_at IS NULL AND NEW.published_at IS NOT NULL) EXECUTE FUNCTION mednet.audit_release();

CREATE FUNCTION mednet.audit_experiment() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        PERFORM mednet.audit('experiment start', NULL, NULL, concat_ws(
            ', ', 'number ' || NEW.id, NEW.model, CASE WHEN NEW.is_interleaved THEN 'interleaved' ELSE 'arms' END,
            (100 * NEW.share)::real || chr(37) || ' of doctors',  -- the driver would read a percent sign
            (extract(epoch FROM NEW.period) / 3600)::real || ' hours each'));
    ELSE
        PERFORM mednet.audit(
            CASE NEW.outcome WHEN 'promoted' THEN 'experiment promote' ELSE 'experiment stop' END,
            NULL, NULL, 'number ' || NEW.id);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER log_edits_of_inserts AFTER INSERT ON mednet.experiments FOR EACH ROW
EXECUTE FUNCTION mednet.audit_experiment();
CREATE TRIGGER log_edits_of_updates AFTER UPDATE ON mednet.experiments FOR EACH ROW
WHEN (OLD.outcome IS NULL AND NEW.outcome IS NOT NULL) EXECUTE FUNCTION mednet.audit_experiment();

CREATE FUNCTION mednet.audit_truncate() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_rows boolean;
BEGIN
    EXECUTE 'SELECT EXISTS (TABLE ' || TG_RELID::regclass || ')' INTO has_rows;
    IF has_rows THEN
        PERFORM mednet.audit('empty table', NULL, NULL, TG_TABLE_NAME);
    END IF;
    RETURN NULL;
END $$;

-- Or the erasure of a doctor whose id has changed would leave the old one in the log.
CREATE TRIGGER follow_ids_in_edits AFTER UPDATE OF id ON mednet.doctors FOR EACH ROW
WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent('doctor', 'edits');
CREATE TRIGGER follow_ids_in_edits AFTER UPDATE OF id ON mednet.questions FOR EACH ROW
WHEN (OLD.id <> NEW.id) EXECUTE FUNCTION mednet.follow_parent('question', 'edits');

ALTER TABLE mednet.doctors ENABLE ALWAYS TRIGGER follow_ids_in_edits;
ALTER TABLE mednet.questions ENABLE ALWAYS TRIGGER follow_ids_in_edits;
ALTER TABLE mednet.api_keys ENABLE ALWAYS TRIGGER log_edits_of_inserts, ENABLE ALWAYS TRIGGER log_edits_of_updates,
    ENABLE ALWAYS TRIGGER log_edits_of_deletes;
ALTER TABLE mednet.routes ENABLE ALWAYS TRIGGER log_edits_of_inserts, ENABLE ALWAYS TRIGGER log_edits_of_updates;
ALTER TABLE mednet.releases ENABLE ALWAYS TRIGGER log_edits_of_updates;
ALTER TABLE mednet.experiments ENABLE ALWAYS TRIGGER log_edits_of_inserts, ENABLE ALWAYS TRIGGER log_edits_of_updates;
