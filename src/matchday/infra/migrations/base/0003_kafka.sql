-- Outbox rows that the subscribers have heard, and that now wait only for Kafka.
-- depends: 0001_base

-- migrate: apply

ALTER TABLE outbox ADD is_heard boolean NOT NULL DEFAULT false;
-- So that a backlog for Kafka, however long, is never in the subscribers' way.
CREATE INDEX outbox_unheard ON outbox (id) WHERE NOT is_heard;

-- migrate: rollback
