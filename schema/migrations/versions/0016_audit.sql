ALTER TABLE mednet.edits ADD COLUMN source text NOT NULL DEFAULT 'console';
CREATE INDEX edits_by_doctor ON mednet.edits (doctor_id) WHERE doctor_id IS NOT NULL;
