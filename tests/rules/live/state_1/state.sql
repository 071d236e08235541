PRAGMA application_id = 1751938162;
PRAGMA user_version = 1;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
INSERT INTO facts VALUES ('''purpose''', CAST('{"rules":{"steady":"all(all(b.x - a.x <= 5 for b in recent if a.device in {''a'', ''b''} and a.device == b.device and before(a, b)) for a in recent); recent = readings(length=10m)"},"sources":{"readings":"time=time, tz=UTC, unit=s, types={}"},"feeds":["readings=/FOLDER/feed.csv"]}' AS BLOB));
INSERT INTO facts VALUES ('''position readings=/FOLDER/feed.csv''', CAST('{"progress":{"offset":130,"lines":6,"begun":true,"titles":[],"header":"dGltZTtkZXZpY2U7eA==","in_long_line":false},"checksum":3777325667,"inode":3195929,"modified":1798221209761498402}' AS BLOB));
INSERT INTO facts VALUES ('''checkpoint''', CAST('{"horizon":1742889780000000,"idle_clock":null,"rows":{"readings":5},"lanes":{"readings=/FOLDER/feed.csv#0":{"latest":1742889900000000,"latest_at":1798221211024879,"doubted":[["readings",5]]}},"json_kinds":{"readings":{"device":"text","x":"float"}},"csv_kinds":{"readings":{"device":"text","x":"float"}},"styles":{"readings":[["time","date_order","dmy"],["x","decimal",","]]},"counts":{"sources":{"readings":{"records":5,"missing":{"device":0,"x":0},"found":["device","time","x"]}},"rules":{"steady":{"violations":1,"exceptions":0,"failure":null,"windows_entered":["a","b"]}},"first_instant":1742889600000000},"aside":{}}' AS BLOB));
CREATE TABLE records (
        source TEXT, row INTEGER, time INTEGER, payload BLOB, origin BLOB, line INTEGER, header BLOB,
        PRIMARY KEY (source, row)
    );
INSERT INTO records VALUES ('readings', 1, 1742889600000000, CAST('25.03.2025 08:00;a;0,5' AS BLOB), CAST('feed.csv' AS BLOB), 2, CAST('time;device;x' AS BLOB));
INSERT INTO records VALUES ('readings', 2, 1742889660000000, CAST('25.03.2025 08:01;a;6,5' AS BLOB), CAST('feed.csv' AS BLOB), 3, CAST('time;device;x' AS BLOB));
INSERT INTO records VALUES ('readings', 3, 1742889720000000, CAST('25.03.2025 08:02;a;1,5' AS BLOB), CAST('feed.csv' AS BLOB), 4, CAST('time;device;x' AS BLOB));
INSERT INTO records VALUES ('readings', 4, 1742889900000000, CAST('25.03.2025 08:05;a;20,5' AS BLOB), CAST('feed.csv' AS BLOB), 5, CAST('time;device;x' AS BLOB));
INSERT INTO records VALUES ('readings', 5, 1742900400000000, CAST('25.03.2025 11:00;a;0,5' AS BLOB), CAST('feed.csv' AS BLOB), 6, CAST('time;device;x' AS BLOB));
CREATE TABLE reported (link BLOB, source TEXT, row INTEGER, PRIMARY KEY (link, source, row)) WITHOUT ROWID;
INSERT INTO reported VALUES (CAST('["steady",[["a","readings",1],["b","readings",2]]]' AS BLOB), 'readings', 1);
INSERT INTO reported VALUES (CAST('["steady",[["a","readings",1],["b","readings",2]]]' AS BLOB), 'readings', 2);
CREATE INDEX reported_by_record ON reported (source, row);
CREATE TABLE outbox (outlet TEXT, mark INTEGER, item BLOB);
INSERT INTO outbox VALUES ('findings', 0, CAST('{"kind":"violation","subjects":["steady"],"message":"rise(a, b) <= 5 is false: 6.0 <= 5","location":{"file":"rules.py","line":12},"evidence":{"time":"2025-03-25T08:01:00Z","bindings":{"a":{"source":"readings","row":1,"file":"feed.csv","line":2,"record":{"time":"2025-03-25T08:00:00Z","device":"a","x":0.5},"fields":["time","device","x"]},"b":{"source":"readings","row":2,"file":"feed.csv","line":3,"record":{"time":"2025-03-25T08:01:00Z","device":"a","x":6.5},"fields":["time","device","x"]}},"description":"","reasons":["rise(a, b) <= 5 is false: 6.0 <= 5"]},"id":"a6223669888c48c64b0df913"}
' AS BLOB));
