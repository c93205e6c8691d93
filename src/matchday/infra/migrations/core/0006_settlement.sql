-- Seal plans, sealed fields and payout plans.
-- depends: 0005_contests

-- migrate: apply

CREATE TABLE seal_plans (
    match_id bigint PRIMARY KEY REFERENCES matches,
    moves json NOT NULL
);

CREATE TABLE fields (
    match_id bigint PRIMARY KEY REFERENCES matches,
    hash text NOT NULL,
    entries bigint NOT NULL,
    contests bigint NOT NULL,
    lineups bigint NOT NULL,
    sealed_at timestamptz NOT NULL DEFAULT now()
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON fields
    EXECUTE FUNCTION refuse_change();

-- The rows of a plan are on the shards. Its id is that of its run.
CREATE TABLE plans (
    id bigint PRIMARY KEY REFERENCES runs,
    match_id bigint NOT NULL REFERENCES matches,
    summary json NOT NULL,
    checked_at timestamptz,
    verified_at timestamptz,
    bundle text
);
CREATE TRIGGER immutable BEFORE UPDATE OF match_id, summary OR DELETE OR TRUNCATE ON plans
    EXECUTE FUNCTION refuse_change();

-- migrate: rollback
