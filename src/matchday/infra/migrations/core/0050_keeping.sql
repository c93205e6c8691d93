-- What restoring and erasing may change in core.
-- depends: 0005_contests

-- migrate: apply

CREATE PROCEDURE after_restore_of_kind() LANGUAGE plpgsql AS $$
BEGIN
    -- The old key signed tokens that were revoked since, and tokens of users who are now unknown.
    UPDATE signing_key SET secret = uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid());
    DELETE FROM password_resets;  -- A link may have been used since.
END $$;

-- A private contest's name is its creator's text, and can be erased. Its terms never change.
DROP TRIGGER append_only ON templates;
CREATE TRIGGER append_only BEFORE DELETE OR TRUNCATE ON templates EXECUTE FUNCTION refuse_change();
CREATE TRIGGER fixed_terms BEFORE UPDATE ON templates FOR EACH ROW
    WHEN (OLD.creator_id IS NULL OR to_jsonb(OLD) #- '{offer,name}' <> to_jsonb(NEW) #- '{offer,name}')
    EXECUTE FUNCTION refuse_change();

-- migrate: rollback
