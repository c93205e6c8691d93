-- Managers, their weeks and their leagues.
-- depends: 0002_calendar

-- migrate: apply

-- A season's managers are numbered from 1 with no gaps, so a number is a place in an array.
CREATE TABLE manager_counts (
    season_id integer PRIMARY KEY REFERENCES seasons,
    managers integer NOT NULL DEFAULT 0
);

CREATE TABLE managers (
    user_id bigint NOT NULL,
    season_id integer NOT NULL,
    id integer NOT NULL,
    first_gameweek integer NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (season_id, id),
    UNIQUE (user_id, season_id)
);

-- A row for each gameweek in which a manager acted. The key keeps a gameweek's rows together.
CREATE TABLE weeks (
    saved_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    season_id integer NOT NULL,
    gameweek integer NOT NULL,
    manager integer NOT NULL,
    free_hit boolean NOT NULL,
    record bytea NOT NULL CHECK (length(record) = 38),
    purse bytea NOT NULL,
    PRIMARY KEY (season_id, gameweek, manager)
) WITH (fillfactor = 90);

CREATE TABLE transfers (
    made_at timestamptz NOT NULL DEFAULT now(),
    season_id integer NOT NULL,
    manager integer NOT NULL,
    version integer NOT NULL,
    gameweek integer NOT NULL,
    moves json NOT NULL,
    PRIMARY KEY (season_id, manager, version)
);

CREATE TABLE leagues (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    season_id integer NOT NULL REFERENCES seasons,
    owner integer NOT NULL,
    first_gameweek integer NOT NULL,
    kind text NOT NULL CHECK (kind IN ('classic', 'head_to_head')),
    name text NOT NULL,
    code text COLLATE "C" NOT NULL UNIQUE
);

CREATE TABLE league_members (
    league_id bigint NOT NULL REFERENCES leagues ON DELETE CASCADE,
    season_id integer NOT NULL,
    manager integer NOT NULL,
    PRIMARY KEY (league_id, manager),
    FOREIGN KEY (season_id, manager) REFERENCES managers
);
CREATE INDEX leagues_by_manager ON league_members (season_id, manager);

-- migrate: rollback
