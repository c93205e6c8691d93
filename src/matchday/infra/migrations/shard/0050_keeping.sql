-- What a pause stops on a shard, and what restoring, expiring and erasing may change there.
-- depends: 0004_entries 0005_payments

-- migrate: apply

-- Staff repair wallets during a pause, and taking a wallet's lock does its upkeep.
CREATE TRIGGER paused_transfers BEFORE INSERT ON ledger FOR EACH ROW
    WHEN (NEW.reason NOT IN ('adjustment', 'return', 'expiry', 'recovery'))
    EXECUTE FUNCTION refuse_while_paused();
CREATE TRIGGER paused_steps BEFORE UPDATE ON withdrawals FOR EACH ROW
    WHEN (NEW.state NOT IN ('review', 'returned')) EXECUTE FUNCTION refuse_while_paused();
-- These need no transfer: a refused deposit, a free entry, a prize of zero.
CREATE TRIGGER paused_deposits BEFORE INSERT ON deposits FOR EACH ROW
    EXECUTE FUNCTION refuse_while_paused();
CREATE TRIGGER paused_entries BEFORE INSERT OR UPDATE ON entries FOR EACH ROW
    EXECUTE FUNCTION refuse_while_paused();
CREATE TRIGGER paused_outcomes BEFORE INSERT ON outcomes FOR EACH ROW
    EXECUTE FUNCTION refuse_while_paused();
-- A match that is open in a backup may have begun since.
CREATE TRIGGER paused_teams BEFORE INSERT OR UPDATE ON teams FOR EACH ROW
    EXECUTE FUNCTION refuse_while_paused();
CALL switch_pause(false);

CREATE PROCEDURE after_restore_of_kind() LANGUAGE plpgsql AS $$
BEGIN
    -- The payment service may have sent these since, so a person must look before it does again.
    WITH recalled AS (
        UPDATE withdrawals SET state = 'review', reviewed_by = NULL WHERE state = 'approved'
        RETURNING id, user_id
    )
    INSERT INTO audit_trail (action, subject, details)
    SELECT 'wallet.withdrawal_recalled', user_id, json_build_object('id', id) FROM recalled;
END $$;

-- A plan's rows can be deleted only by a transaction that has named the plan as discarded.
DROP TRIGGER append_only ON plan_batches;
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON plan_batches
    EXECUTE FUNCTION refuse_change();
CREATE TRIGGER kept_unless_discarded BEFORE DELETE ON plan_batches FOR EACH ROW
    WHEN (OLD.plan_id::text IS DISTINCT FROM current_setting('matchday.discarded_plan', true))
    EXECUTE FUNCTION refuse_change();

ALTER TABLE profiles ADD is_erased boolean NOT NULL DEFAULT false;

-- migrate: rollback
