ALTER TABLE mednet.update_queue ADD COLUMN logged_at timestamptz NOT NULL DEFAULT now();
UPDATE mednet.update_queue SET logged_at = queued_at;
CREATE INDEX update_queue_by_position ON mednet.update_queue (position);

-- Until now a row was deleted as soon as the lists reflected it.
ALTER TABLE mednet.sync_state ADD COLUMN reflected bigint NOT NULL DEFAULT 0;
UPDATE mednet.sync_state
SET reflected = coalesce((SELECT min(queue.position) - 1 FROM mednet.update_queue AS queue), position);
