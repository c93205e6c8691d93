-- What a pause stops in the season database.
-- depends: 0003_squads

-- migrate: apply

-- A gameweek that is open in a backup may have begun since.
CREATE TRIGGER paused_picks BEFORE INSERT OR UPDATE ON weeks FOR EACH ROW
    EXECUTE FUNCTION refuse_while_paused();
CALL switch_pause(false);

CREATE PROCEDURE after_restore_of_kind() LANGUAGE plpgsql AS $$ BEGIN END $$;

-- migrate: rollback
