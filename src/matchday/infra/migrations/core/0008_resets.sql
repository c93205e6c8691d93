-- Links with which a user sets a new password.
-- depends: 0002_users

-- migrate: apply

-- A user has one at most. Only a digest is kept, so a copy of the database opens no account.
CREATE TABLE password_resets (
    user_id bigint PRIMARY KEY REFERENCES users,
    digest bytea NOT NULL UNIQUE,
    -- What the user had when it was issued. A change to either makes the link useless.
    standing bytea NOT NULL,
    expires_at timestamptz NOT NULL
);

-- migrate: rollback
