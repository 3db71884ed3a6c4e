CREATE TRIGGER retire AFTER DELETE ON entries WHEN old.alias IS NOT NULL BEGIN
    INSERT OR IGNORE INTO retired VALUES (old.alias);
END;

INSERT INTO audits (time) VALUES (unixepoch());
