-- What every database has: its identity, gates, answers, outbox, runs and audit trail.
-- depends:

-- migrate: apply

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE restrict_violation USING MESSAGE = format('%s is append-only', TG_TABLE_NAME);
END $$;

CREATE TABLE installation (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    name text NOT NULL,
    id text NOT NULL,
    shards integer NOT NULL,
    is_demo boolean NOT NULL,
    is_complete boolean NOT NULL DEFAULT false  -- Set in core once every database exists.
);

CREATE TABLE gates (
    scope bigint PRIMARY KEY,
    deadline timestamptz NOT NULL,
    version integer NOT NULL,
    epoch bigint NOT NULL DEFAULT 0,
    closed_at timestamptz
);

CREATE TABLE answers (
    user_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    status smallint NOT NULL,
    key text COLLATE "C" NOT NULL,
    request bytea NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (user_id, key)
);

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    topic text NOT NULL,
    columns bytea NOT NULL
);
-- These rows live for seconds, so compressing them would be wasted.
ALTER TABLE outbox ALTER columns SET STORAGE EXTERNAL;

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    subject bigint NOT NULL,
    version bigint NOT NULL,
    inputs json NOT NULL,
    stage text NOT NULL,
    state text NOT NULL DEFAULT 'running'
        CHECK (state IN ('running', 'waiting', 'done', 'failed', 'superseded')),
    error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (kind, subject, version)
);
CREATE INDEX runs_unfinished ON runs (kind, state) WHERE state IN ('running', 'waiting', 'failed');

CREATE TABLE run_chunks (
    run_id bigint NOT NULL REFERENCES runs,
    stage text NOT NULL,
    number integer NOT NULL,
    attempt integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,  -- Counts an attempt until it ends well.
    done boolean NOT NULL DEFAULT false,
    PRIMARY KEY (run_id, stage, number)
);

CREATE TABLE audit_trail (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor_id bigint,
    action text NOT NULL,
    subject bigint NOT NULL,
    details json NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_trail
    EXECUTE FUNCTION refuse_change();

-- migrate: rollback
