-- Seasons, and what the provider says about them.
-- depends:

-- migrate: apply

CREATE TABLE seasons (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text COLLATE "C" NOT NULL UNIQUE,
    name text NOT NULL,
    currency text NOT NULL,
    rule_set json NOT NULL,
    revision bigint NOT NULL DEFAULT 1,  -- Rises with any change to the tables of this file.
    picks_epoch integer NOT NULL DEFAULT 0,  -- Rises when staff have the picks read afresh.
    months json NOT NULL DEFAULT '[]',
    assistant_managers integer[] NOT NULL DEFAULT '{}',
    gameweek_prizes json NOT NULL DEFAULT '[]',  -- What a new gameweek starts with.
    season_prizes json NOT NULL DEFAULT '[]',
    base_url text,
    polled_at timestamptz,
    poll_error text
);

CREATE TABLE clubs (
    season_id integer NOT NULL REFERENCES seasons,
    id integer NOT NULL,
    name text NOT NULL,
    short_name text NOT NULL,
    PRIMARY KEY (season_id, id)
);

CREATE TABLE players (
    season_id integer NOT NULL,
    id integer NOT NULL,
    club integer NOT NULL,
    available boolean NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    PRIMARY KEY (season_id, id),
    FOREIGN KEY (season_id, club) REFERENCES clubs
);

-- A player's first price holds from the epoch, so he is never without one.
CREATE TABLE prices (
    season_id integer NOT NULL,
    player integer NOT NULL,
    effective_at timestamptz NOT NULL,
    price integer NOT NULL,
    PRIMARY KEY (season_id, player, effective_at),
    FOREIGN KEY (season_id, player) REFERENCES players
);

CREATE TABLE gameweeks (
    season_id integer NOT NULL REFERENCES seasons,
    number integer NOT NULL,
    deadline timestamptz NOT NULL,
    managers integer,  -- Set once the gate has closed: managers 1 to this number take part.
    checked boolean NOT NULL DEFAULT false,
    prizes json NOT NULL,
    PRIMARY KEY (season_id, number)
);

CREATE TABLE fixtures (
    season_id integer NOT NULL REFERENCES seasons,
    id integer NOT NULL,
    gameweek integer,
    started boolean NOT NULL,
    fixture json NOT NULL,
    PRIMARY KEY (season_id, id),
    FOREIGN KEY (season_id, gameweek) REFERENCES gameweeks
);

CREATE TABLE gameweek_points (
    season_id integer NOT NULL,
    gameweek integer NOT NULL,
    number integer NOT NULL,
    is_final boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    digest text NOT NULL,  -- Of only what can change a manager's score.
    content bytea NOT NULL,
    PRIMARY KEY (season_id, gameweek, number),
    FOREIGN KEY (season_id, gameweek) REFERENCES gameweeks
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON gameweek_points
    EXECUTE FUNCTION refuse_change();

-- migrate: rollback
