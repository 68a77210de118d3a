PRAGMA application_id = 1952544074;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE about (key TEXT PRIMARY KEY, value);
INSERT INTO "about" VALUES('data','73e0a56724fcd10fb1678b0552801840aa394caa72da1d41696d2a359da50e34');
CREATE TABLE events (position INTEGER PRIMARY KEY, session TEXT NOT NULL, event TEXT NOT NULL);
INSERT INTO "events" VALUES(1,'e094d9de2d079d0c2835c5241b9a3d02','{"kind":"customer","text":"Renew it."}');
INSERT INTO "events" VALUES(2,'e094d9de2d079d0c2835c5241b9a3d02','{"kind":"call","time":0.002,"text":"{\"loan_id\": \"L1\", \"member_id\": \"M1\", \"title\": \"Middlemarch\", \"due\": \"2025-03-28\", \"renewals\": 1, \"status\": \"out\", \"replacement_fee\": 18.0}","name":"renew_loan","arguments":{"loan_id":"L1","weeks":2}}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, terms TEXT NOT NULL);
INSERT INTO "sessions" VALUES('e094d9de2d079d0c2835c5241b9a3d02','{"setup":{},"policy":true,"messaging":false,"max_steps":9,"all_steps_count":false,"max_errors":null,"ending_tools":[],"failed_calls_end":false}');
CREATE INDEX events_by_session ON events (session)
    ;
COMMIT;
