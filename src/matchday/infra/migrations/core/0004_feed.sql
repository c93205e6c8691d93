-- Providers' events and points versions.
-- depends: 0003_matches

-- migrate: apply

CREATE TABLE feed_events (
    match_id bigint NOT NULL REFERENCES matches,
    provider text NOT NULL,
    position text NOT NULL,
    revision integer NOT NULL,
    event json,  -- Null retracts the position.
    received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (match_id, provider, position, revision)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON feed_events
    EXECUTE FUNCTION refuse_change();

CREATE TABLE points_versions (
    match_id bigint NOT NULL REFERENCES matches,
    version integer NOT NULL,
    scorecard json NOT NULL,
    stat_lines json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (match_id, version)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON points_versions
    EXECUTE FUNCTION refuse_change();

-- A version is final only while it is also the match's latest.
CREATE TABLE final_versions (
    match_id bigint NOT NULL,
    version integer NOT NULL,
    signed_off_by bigint REFERENCES users,  -- Null when the correction window passed.
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (match_id, version)
);

-- migrate: rollback
