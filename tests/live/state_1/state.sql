PRAGMA application_id = 1751938162;
PRAGMA user_version = 1;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
INSERT INTO facts VALUES ('''purpose''', CAST('{"rules":{"steady":"all(all(b.x - a.x <= 5 for b in recent if a.device in {''a'', ''b''} and a.device == b.device and before(a, b)) for a in recent); recent = readings(length=10m)"},"sources":{"readings":"time=time, tz=UTC, unit=s, types={}"},"feeds":["readings=/FOLDER/feed.csv"]}' AS BLOB));
INSERT INTO facts VALUES ('''position readings=/FOLDER/feed.csv''', CAST('{"progress":{"offset":0,"lines":0,"begun":false,"titles":0,"header":null,"in_long_line":false},"checksum":0}' AS BLOB));
INSERT INTO facts VALUES ('''checkpoint''', CAST('{"horizon":null,"rows":{},"lanes":{},"json_kinds":{"readings":{}},"csv_kinds":{"readings":{}},"styles":{"readings":[]},"counts":{"sources":{"readings":{"records":0,"missing":{},"found":[]}},"rules":{"steady":{"violations":0,"exceptions":0,"failure":null,"windows_entered":[]}},"first_instant":null},"aside":{}}' AS BLOB));
CREATE TABLE records (
        source TEXT, row INTEGER, time INTEGER, payload BLOB, origin BLOB, line INTEGER, header BLOB,
        PRIMARY KEY (source, row)
    );
CREATE TABLE reported (link BLOB, source TEXT, row INTEGER, PRIMARY KEY (link, source, row)) WITHOUT ROWID;
CREATE INDEX reported_by_record ON reported (source, row);
CREATE TABLE outbox (outlet TEXT, mark INTEGER, item BLOB);
