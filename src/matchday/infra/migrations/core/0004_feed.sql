-- Providers' events and points versions.
-- depends: 0003_matches

-- migrate: apply

CREATE TABLE providers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    uses_our_ids boolean NOT NULL,
    mapping_version integer NOT NULL DEFAULT 0
);
-- Code in Matchday's own process feeds as this one, which has no keys.
INSERT INTO providers (name, uses_our_ids) VALUES ('local', true);

CREATE TABLE provider_keys (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    provider text NOT NULL REFERENCES providers (name),
    hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

-- Old mappings are kept, so that a settled match still follows from those it was scored with.
CREATE TABLE player_mappings (
    provider text NOT NULL REFERENCES providers (name),
    provider_player_id text NOT NULL,
    version integer NOT NULL,
    match_id bigint REFERENCES matches,  -- Null for every match.
    player_id text,  -- Null for nobody.
    PRIMARY KEY (provider, provider_player_id, version)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON player_mappings
    EXECUTE FUNCTION refuse_change();

-- Everything beside the log that a match's points depend on. Changed under the match's lock.
CREATE TABLE match_feeds (
    match_id bigint PRIMARY KEY REFERENCES matches,
    providers text[] NOT NULL,  -- The primary comes first.
    mapping_versions integer[] NOT NULL,
    players integer NOT NULL,  -- How many the match had. More can be added while it is open.
    fell_over_at timestamptz
);
CREATE INDEX match_feeds_providers ON match_feeds USING gin (providers);

CREATE TABLE feed_events (
    match_id bigint NOT NULL REFERENCES matches,
    provider text NOT NULL,
    position text NOT NULL,
    revision integer NOT NULL,
    event json,  -- Null retracts the position.
    seen json,  -- On a scorer's event: what each provider said there at the time.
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

-- A match has a row while nothing but time keeps its latest version from being final.
CREATE TABLE correction_windows (
    match_id bigint PRIMARY KEY REFERENCES matches,
    version integer NOT NULL,
    ends_at timestamptz NOT NULL
);

-- migrate: rollback
