-- How much of each season reward has reached its wallet.
-- depends: 0002_wallet

-- migrate: apply

CREATE TABLE rewards_paid (
    prize bigint NOT NULL,
    user_id bigint NOT NULL,
    run bigint NOT NULL,  -- The newest run heard from. Older ones are refused.
    owed bigint NOT NULL CHECK (owed >= 0),
    paid bigint NOT NULL,
    instalments integer NOT NULL,
    PRIMARY KEY (prize, user_id)
);

-- migrate: rollback
