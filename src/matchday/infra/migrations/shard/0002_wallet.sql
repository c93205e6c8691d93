-- Wallets and the ledger.
-- depends:

-- migrate: apply

CREATE TABLE wallets (
    user_id bigint NOT NULL,
    bonus bigint NOT NULL DEFAULT 0,
    deposit bigint NOT NULL DEFAULT 0,
    winnings bigint NOT NULL DEFAULT 0,
    owed bigint NOT NULL DEFAULT 0,  -- What a chargeback could not take.
    -- From then on it may hold expired bonus, or money that is owed. Null if it never has.
    upkeep_at timestamptz,
    currency text COLLATE "C" NOT NULL,
    CONSTRAINT never_negative CHECK (bonus >= 0 AND deposit >= 0 AND winnings >= 0 AND owed >= 0)
) WITH (fillfactor = 70);  -- Leaves room for updates that touch no index.
-- In the order of locking. Descending puts coins, which every user has, before the cash currencies.
CREATE UNIQUE INDEX wallet_key ON wallets (user_id, currency DESC);
ALTER TABLE wallets REPLICA IDENTITY USING INDEX wallet_key;
CREATE INDEX wallets_by_upkeep ON wallets (upkeep_at) WHERE upkeep_at IS NOT NULL;

-- The first three are the buckets of the user's wallet. Only they and `owed` have a balance row.
CREATE TYPE account AS ENUM (
    'bonus', 'deposit', 'winnings', 'owed', 'held',
    'escrow', 'house', 'sponsor', 'clearing', 'gateway', 'tax'
);
CREATE TYPE reason AS ENUM (
    'grant', 'fee', 'refund', 'prize', 'reward', 'rake', 'shortfall', 'sponsorship', 'clearing',
    'expiry', 'deposit', 'chargeback', 'recovery', 'adjustment',
    'hold', 'withdrawal', 'tax', 'return'
);

-- For transfers that have no id of their own to refer to.
CREATE SEQUENCE ledger_references;

CREATE TABLE ledger (
    user_id bigint NOT NULL,  -- 0 for a transfer between two system accounts.
    reference bigint NOT NULL,  -- The entry, match or other thing that the reason is about.
    amount bigint NOT NULL CONSTRAINT positive_amount CHECK (amount > 0),
    match_id bigint,  -- Whose escrow.
    created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
    reason reason NOT NULL,
    source account NOT NULL,
    target account NOT NULL,
    currency text COLLATE "C" NOT NULL,
    CONSTRAINT ledger_key PRIMARY KEY (user_id, reference, reason, source, target, currency),
    CONSTRAINT two_accounts CHECK (source <> target)
);
CREATE INDEX ledger_by_match ON ledger (match_id) WHERE match_id IS NOT NULL;
-- Rows arrive in time order, so this finds a period and costs a join next to nothing.
CREATE INDEX ledger_by_time ON ledger USING brin (created_at) WITH (autosummarize = on);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    EXECUTE FUNCTION refuse_change();

-- The grants whose bonus expires.
CREATE TABLE expiries (
    user_id bigint NOT NULL,
    reference bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (user_id, reference)
);

-- All that decides whether a user may play is in one row, and most users have none.
CREATE TABLE profiles (
    user_id bigint PRIMARY KEY,
    paused_until timestamptz,
    born_on date,
    is_verified boolean NOT NULL DEFAULT false,
    is_excluded boolean NOT NULL DEFAULT false,  -- The pause is a self-exclusion.
    has_limits boolean NOT NULL DEFAULT false,
    region text COLLATE "C",
    CONSTRAINT verified_facts CHECK (NOT is_verified OR born_on IS NOT NULL AND region IS NOT NULL)
);

CREATE TABLE limits (
    user_id bigint NOT NULL,
    amount bigint NOT NULL CHECK (amount >= 0),
    next_amount bigint,  -- Takes over at `loosens_at`. Null lifts the limit.
    loosens_at timestamptz,
    days integer NOT NULL,
    kind text NOT NULL CHECK (kind IN ('deposit', 'spending')),
    currency text COLLATE "C" NOT NULL,
    PRIMARY KEY (user_id, kind, currency, days)
);
-- A loosening takes effect by the clock, with no job to wait for.
CREATE VIEW limits_in_force AS
SELECT * FROM (
    SELECT user_id, kind, currency, days,
        CASE WHEN loosens_at <= now() THEN next_amount ELSE amount END AS amount,
        CASE WHEN loosens_at > now() THEN next_amount END AS next_amount,
        CASE WHEN loosens_at > now() THEN loosens_at END AS loosens_at
    FROM limits
) resolved WHERE amount IS NOT NULL;

-- migrate: rollback
