-- How sharp each sealed match's deadline rush was, for forecasting the next.
-- depends: 0006_settlement

-- migrate: apply

CREATE TABLE rushes (
    match_id bigint PRIMARY KEY REFERENCES matches,
    peak_joins_per_second double precision NOT NULL
);

-- migrate: rollback
