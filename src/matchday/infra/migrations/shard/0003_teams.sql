-- Users' teams.
-- depends: 0002_wallet

-- migrate: apply

CREATE TABLE teams (
    match_id bigint NOT NULL,
    user_id bigint NOT NULL,
    number smallint NOT NULL,
    lineup bytea NOT NULL,
    backups bytea NOT NULL,
    PRIMARY KEY (match_id, user_id, number)
) WITH (fillfactor = 80);  -- Leaves room for the edits at the toss.
-- Finds a user's matches. Every entry has a team, so joins need no such index.
CREATE INDEX teams_by_user ON teams (user_id, match_id);

-- migrate: rollback
