-- A template, filled in for each of the site's tables. The statements are static so that Postgres plans
-- them once, and SECURITY DEFINER lets the site's own role write without any right on the log.
CREATE FUNCTION mednet.log_{table}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- Beyond this many rows it is cheaper to compare the whole table than to note each key.
    most CONSTANT bigint := (SELECT greatest(100000, reltuples / 10) FROM pg_class WHERE oid = TG_RELID);
    is_bulk boolean := true;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        is_bulk := EXISTS (SELECT FROM new_rows OFFSET most);
        IF NOT is_bulk THEN
            INSERT INTO mednet.changes (subject, key, other)
            SELECT DISTINCT subject, key, other
            FROM (
                (SELECT * FROM old_rows EXCEPT SELECT * FROM new_rows)
                UNION ALL
                (SELECT * FROM new_rows EXCEPT SELECT * FROM old_rows)
            ) AS changed, LATERAL (VALUES {keys}) AS keys (subject, key, other)
            WHERE key IS NOT NULL;
        END IF;
    ELSIF TG_OP <> 'TRUNCATE' THEN
        is_bulk := EXISTS (SELECT FROM changed OFFSET most);
        IF NOT is_bulk THEN
            INSERT INTO mednet.changes (subject, key, other)
            SELECT DISTINCT subject, key, other
            FROM changed, LATERAL (VALUES {keys}) AS keys (subject, key, other)
            WHERE key IS NOT NULL;
        END IF;
    END IF;
    IF is_bulk THEN
        INSERT INTO mednet.changes (subject) VALUES {subjects};
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER log_inserts AFTER INSERT ON mednet.{table}
REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION mednet.log_{table}();

CREATE TRIGGER log_updates AFTER UPDATE ON mednet.{table}
REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION mednet.log_{table}();

CREATE TRIGGER log_deletes AFTER DELETE ON mednet.{table}
REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION mednet.log_{table}();

CREATE TRIGGER log_truncates AFTER TRUNCATE ON mednet.{table}
FOR EACH STATEMENT EXECUTE FUNCTION mednet.log_{table}();
