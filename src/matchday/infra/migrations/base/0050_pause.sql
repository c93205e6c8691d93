-- The pause on money, and what a restore does to every database.
-- depends: 0002_trail

-- migrate: apply

-- It has its row while money is paused.
CREATE TABLE money_pause (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    since timestamptz NOT NULL DEFAULT now(),
    reason text NOT NULL,
    backup text  -- The id of the backup, if a restore paused it.
);

-- Triggers named `paused_...` call this. They are disabled outside a pause, and so cost nothing.
CREATE FUNCTION refuse_while_paused() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE operator_intervention USING CONSTRAINT = 'money_paused',
        MESSAGE = 'Play and payments are paused. Send the same request again later.';
END $$;

-- Waits for the writers in flight. The ledger comes first, as it does for a join.
CREATE PROCEDURE switch_pause(is_on boolean) LANGUAGE plpgsql AS $$
DECLARE
    guard record;
BEGIN
    FOR guard IN
        SELECT tgrelid::regclass AS guarded, tgname FROM pg_trigger
        WHERE tgfoid = 'refuse_while_paused'::regproc AND (tgenabled = 'D') = is_on
        ORDER BY tgrelid::regclass::text <> 'ledger', tgrelid
    LOOP
        EXECUTE format(
            'ALTER TABLE %s %s TRIGGER %I',
            guard.guarded, CASE WHEN is_on THEN 'ENABLE' ELSE 'DISABLE' END, guard.tgname
        );
    END LOOP;
END $$;

-- Runs in the transaction that loads a backup. It travels in the backup, so it fits that schema.
CREATE PROCEDURE after_restore(backup_id text, installation_id text, skipped_ids bigint)
LANGUAGE plpgsql AS $$
BEGIN
    -- Valkey's keys carry this id, and a process accepts no database that has another.
    UPDATE installation SET id = installation_id;

    DELETE FROM money_pause;
    INSERT INTO money_pause (reason, backup) VALUES ('Restored from a backup.', backup_id);
    CALL switch_pause(true);

    -- Ids issued after the backup are known outside. Those of 32 bits are issued by hand, and few.
    PERFORM setval(seqrelid, nextval(seqrelid) + CASE
        WHEN seqtypid = 'bigint'::regtype THEN skipped_ids ELSE 100 + skipped_ids / 10000000
    END)
    FROM pg_sequence;

    UPDATE pgqueuer SET status = 'queued', queue_manager_id = NULL WHERE status = 'picked';
    UPDATE pgqueuer_schedules SET status = 'queued' WHERE status = 'picked';
    CALL after_restore_of_kind();
END $$;

-- migrate: rollback
