-- Users, the key that signs their tokens, and the tokens taken back.
-- depends:

-- migrate: apply

CREATE TABLE users (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    folded_name text COLLATE "C" NOT NULL CONSTRAINT name_taken UNIQUE,
    password_hash text,
    subject text COLLATE "C",  -- Who the operator's own sign-in says that this is.
    roles text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX users_by_subject ON users (subject) WHERE subject IS NOT NULL;

CREATE TABLE signing_key (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    secret bytea NOT NULL
);
INSERT INTO signing_key (secret)
VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- A user's tokens issued in this range of microseconds no longer count.
CREATE TABLE revocations (
    user_id bigint NOT NULL REFERENCES users,
    issued_from bigint NOT NULL,
    issued_to bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_id, issued_from, issued_to)
);
CREATE INDEX revocations_by_time ON revocations (created_at);

-- migrate: rollback
