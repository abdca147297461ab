ALTER TABLE mednet.api_keys
    ADD COLUMN expires_at timestamptz,
    ADD COLUMN last_used_at timestamptz,
    DROP CONSTRAINT known_role,
    ADD CONSTRAINT known_role CHECK (role IN ('app', 'editor', 'analyst', 'admin'));

ALTER TABLE mednet.sessions
    ALTER COLUMN key_digest DROP NOT NULL,
    ADD COLUMN name text,
    ADD COLUMN role text;
