PRAGMA application_id = 1952544074;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE about (key TEXT PRIMARY KEY, value);
INSERT INTO "about" VALUES('data','fe3fac0096deca398402bb3006af2f708f8c296666baa5b0c6f95bb29cbbcb3a');
CREATE TABLE events (position INTEGER PRIMARY KEY, session TEXT NOT NULL, event TEXT NOT NULL);
INSERT INTO "events" VALUES(1,'1a4b4f9fc43d92ff06f578a215bd72cd','{"kind":"call","time":0.009,"text":"noted","name":"note","arguments":{"text":"a"},"decoded":true,"ignored":["toolCallId"]}');
INSERT INTO "events" VALUES(2,'1a4b4f9fc43d92ff06f578a215bd72cd','{"kind":"customer_turn","time":0.009,"calls":1}');
INSERT INTO "events" VALUES(3,'1a4b4f9fc43d92ff06f578a215bd72cd','{"kind":"customer_call","time":0.011,"text":"rebooted","name":"reboot","arguments":{}}');
INSERT INTO "events" VALUES(4,'1a4b4f9fc43d92ff06f578a215bd72cd','{"kind":"customer","time":0.012,"text":"It is on again."}');
CREATE TABLE sessions (id TEXT PRIMARY KEY, terms TEXT NOT NULL, customer TEXT);
INSERT INTO "sessions" VALUES('1a4b4f9fc43d92ff06f578a215bd72cd','{"setup":{},"policy":true,"messaging":false,"max_steps":7,"all_steps_count":true,"max_errors":null,"ending_tools":[],"failed_calls_end":false,"customer_tools":["reboot"],"tool_timeout":5.0}','6057c751e72e808383b0009a0c164606');
CREATE INDEX events_by_session ON events (session)
    ;
COMMIT;
