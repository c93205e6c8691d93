-- Templates, and the contests that staff cancelled.
-- depends: 0004_feed

-- migrate: apply

-- A contest has no row. It is a template and a number, and exists once it has an entry.
CREATE TABLE templates (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    match_id bigint NOT NULL REFERENCES matches,
    key text NOT NULL,
    offer json NOT NULL,
    UNIQUE (match_id, key)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON templates
    EXECUTE FUNCTION refuse_change();

CREATE TABLE cancelled_contests (
    match_id bigint NOT NULL REFERENCES matches,
    template_id bigint NOT NULL REFERENCES templates,
    contest integer NOT NULL,
    PRIMARY KEY (match_id, template_id, contest)
);

-- migrate: rollback
