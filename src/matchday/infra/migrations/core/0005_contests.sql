-- Templates, and the contests that staff cancelled.
-- depends: 0004_feed

-- migrate: apply

-- A contest has no row. It is a template and a number, and exists once it has an entry.
CREATE TABLE templates (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    match_id bigint NOT NULL REFERENCES matches,
    key text,  -- A public template's name. A private one has a creator and a code instead.
    offer json NOT NULL,
    creator_id bigint REFERENCES users,
    invite_code text COLLATE "C" UNIQUE,
    UNIQUE (match_id, key),
    CHECK ((key IS NULL) = (invite_code IS NOT NULL) AND (key IS NULL) = (creator_id IS NOT NULL))
);
CREATE INDEX templates_in_order ON templates (match_id, id);
CREATE INDEX templates_by_creator ON templates (creator_id, match_id) WHERE creator_id IS NOT NULL;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON templates
    EXECUTE FUNCTION refuse_change();

CREATE TABLE cancelled_contests (
    match_id bigint NOT NULL REFERENCES matches,
    template_id bigint NOT NULL REFERENCES templates,
    contest integer NOT NULL,
    PRIMARY KEY (match_id, template_id, contest)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON cancelled_contests
    EXECUTE FUNCTION refuse_change();

-- migrate: rollback
