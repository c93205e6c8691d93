-- Wallets and the ledger.
-- depends:

-- migrate: apply

CREATE TABLE wallets (
    user_id bigint NOT NULL,
    bonus bigint NOT NULL DEFAULT 0,
    deposit bigint NOT NULL DEFAULT 0,
    winnings bigint NOT NULL DEFAULT 0,
    currency text COLLATE "C" NOT NULL,
    PRIMARY KEY (user_id, currency),
    CONSTRAINT never_negative CHECK (bonus >= 0 AND deposit >= 0 AND winnings >= 0)
) WITH (fillfactor = 70);  -- Leaves room for updates that touch no index.

-- The first three are the buckets of the user's wallet. The rest have no balance row.
CREATE TYPE account AS ENUM (
    'bonus', 'deposit', 'winnings', 'escrow', 'house', 'sponsor', 'clearing'
);
CREATE TYPE reason AS ENUM (
    'grant', 'fee', 'refund', 'prize', 'reward', 'rake', 'shortfall', 'sponsorship', 'clearing'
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
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    EXECUTE FUNCTION refuse_change();

-- migrate: rollback
