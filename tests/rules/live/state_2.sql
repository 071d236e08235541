PRAGMA application_id = 1751938162;
PRAGMA user_version = 2;
CREATE TABLE batches (
        source TEXT, first_row INTEGER, last_row INTEGER, rows BLOB, times BLOB, messages BLOB,
        PRIMARY KEY (source, first_row)
    );
INSERT INTO "batches" VALUES('s',1,4,X'0100000000000000020000000000000003000000000000000400000000000000',X'0000DF5BF82F06004042EE5BF82F06008084FD5BF82F0600C0C60C5CF82F0600',X'949AC40135A5696E5B305D0000C0A2696EC40161CF00062FF85BDF0000C2C09AC40134A5696E5B305D0100C0A2696EC40162CF00062FF85BEE4240C2C09AC40133A5696E5B305D0200C0A2696EC40162CF00062FF85BFD8480C2C09AC40132A5696E5B305D0300C0A2696EC40161CF00062FF85C0CC6C0C2C0');
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB);
CREATE TABLE outbox (outlet TEXT, mark INTEGER, item BLOB);
CREATE TABLE reported (link BLOB, source TEXT, row INTEGER, PRIMARY KEY (link, source, row)) WITHOUT ROWID;
INSERT INTO "reported" VALUES(X'5B22746573746564222C5B5B2271222C2273222C325D2C5B2272222C2273222C335D5D5D','s',2);
INSERT INTO "reported" VALUES(X'5B22746573746564222C5B5B2271222C2273222C325D2C5B2272222C2273222C335D5D5D','s',3);
CREATE INDEX reported_by_record ON reported (source, row);
INSERT INTO facts VALUES ('''purpose''', CAST('{"rules":{"tested":"all(all(q.value <= r.value for r in recent if q._key == r._key and before(q, r)) for q in recent); recent = s(length=1m)"},"sources":{"s":"time=_arrival, tz=UTC, unit=s, types={}"},"feeds":["s=<FEED>"]}' AS BLOB));
INSERT INTO facts VALUES ('''position s=<FEED>''', CAST('{"next":{"0":4},"anchors":{"0":[[0,1756982347],[1,2528034652],[2,2136274959],[3,2168662808]]}}' AS BLOB));
INSERT INTO facts VALUES ('''checkpoint''', CAST('{"horizon":1741593603000000,"idle_clock":null,"rows":{"s":4},"lanes":{"s=<FEED>#0":{"latest":1741593603000000,"latest_at":1798892179175704,"doubted":[]}},"json_kinds":{"s":{"_key":"text","value":"int"}},"csv_kinds":{"s":{}},"styles":{"s":[]},"counts":{"sources":{"s":{"records":4,"missing":{"_key":0,"value":0},"found":["_arrival","_key","value"]}},"rules":{"tested":{"violations":1,"exceptions":0,"failure":null,"met":{"q":[3,3,0],"r":[3,3,0]},"doubted":0,"at_fault":1}},"first_instant":1741593600000000,"decided_before":{}},"aside":{},"losses":{},"lateness_needed":{},"floor":1741593603000000,"returns":[]}' AS BLOB));
