PRAGMA application_id = 1952544082;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE about (key TEXT PRIMARY KEY, value);
INSERT INTO "about" VALUES('database',X'7801AB562AC94CCE4E2D2956B252A8562A3104539929400AC4D15150CA2F48CD4B05F10D809CBCFC925490544846AA424A6A71B64266B1424E6249AA9E526D6D2D003F271666');
INSERT INTO "about" VALUES('policy','"Open a ticket for each complaint."');
INSERT INTO "about" VALUES('settings','{"server": "shop", "suite": "builtin", "data": null, "wording": null, "split": null, "mode": null, "policy": null, "task_file": null, "tasks": null, "kind": [], "failed_in": null, "limit": null, "seed": 0, "flaky": 0.0, "k": 1, "domain": null, "agent": "oracle", "agent_strategy": "tool-calling", "examples": null, "no_policy": false, "max_steps": null, "agent_model": null, "agent_arg": [], "agent_base_url": null, "agent_key_var": null, "agent_temperature": null, "agent_params": null, "user": null, "user_strategy": "llm", "persona": null, "language": null, "user_base_url": null, "user_key_var": null, "user_temperature": null, "user_params": null, "judge": null, "judge_base_url": null, "judge_key_var": null, "judge_temperature": null, "judge_params": null, "concurrency": null, "stop_on_fail": false, "max_cost": null, "attempts": 10, "request_timeout": 300.0, "episode_timeout": null, "tool_timeout": 60.0, "metric": [], "port": 8765, "public_url": null, "ray": null}');
INSERT INTO "about" VALUES('identity','{"domain": "shop", "suite": "builtin", "domain_digest": "b873411b29e01573c2a0c334a4df986c157cced0fb6aeb9aaae0cb3d5c72323d", "tasks_digest": "484e60c4da1b0706dbe88cd080514f11939000c4e07103af86bc2ba13591d23d", "agent": "oracle", "agent_model": null, "agent_strategy": "tool-calling", "agent_arg": [], "user": "scripted", "user_strategy": "llm", "personas": [], "judge": null, "no_policy": false, "flaky": 0, "seed": 0, "split": null, "params": {}, "prompts": {}, "max_steps": 100, "max_errors": null, "episode_timeout": 1800, "versions": {"tau-harness": "0.1.0", "mcp": "2.4.1", "scripted-user": "4", "domain code": "283b95210481"}}');
INSERT INTO "about" VALUES('examples','""');
INSERT INTO "about" VALUES('texts','{"server_goals": "{\"checksum\": 3597003311, \"calls\": {\"4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945\": [], \"9a510de1748d4e35c78316e5458be92b85cc1ca2dbc588763377099de612d0ed\": [[{\"name\": \"open_ticket\", \"arguments\": {\"note\": \"The lamp arrived broken.\"}}, \"Opened\", \"ok\", {\"tickets\": {\"de1189c2970d4294820e062a620ccded\": {\"id\": \"de1189c2970d4294820e062a620ccded\", \"opened\": 1798273060.1429663, \"note\": \"The lamp arrived broken.\"}}}]]}}"}');
INSERT INTO "about" VALUES('other_usage','{}');
INSERT INTO "about" VALUES('folder','null');
INSERT INTO "about" VALUES('floor_if_judged','[]');
INSERT INTO "about" VALUES('tools','[{"name": "open_ticket", "description": "", "parameters": {"type": "object", "properties": {"note": {"type": "string"}}}, "writes": true}, {"name": "transfer_to_human_agents", "description": "Hand the customer over to a human agent. Use it only when the policy calls for a transfer.", "parameters": {"type": "object", "properties": {"summary": {"type": "string", "description": "What the customer needs, for the person who takes over."}}, "required": ["summary"]}, "writes": false}]');
INSERT INTO "about" VALUES('warnings','[]');
CREATE TABLE attempts (
        task TEXT NOT NULL, trial INTEGER NOT NULL, number INTEGER NOT NULL, episode TEXT, log TEXT,
        PRIMARY KEY (task, trial, number)
    ) WITHOUT ROWID

    ;
CREATE TABLE episodes (
            task TEXT NOT NULL, trial INTEGER NOT NULL, outcome TEXT NOT NULL, episode TEXT NOT NULL,
            log TEXT NOT NULL, PRIMARY KEY (task, trial)
        );
INSERT INTO "episodes" VALUES('lamp',0,'passed','{"task":"lamp","trial":0,"ending":"customer_left","verdict":{"outcome":"passed","reasons":[],"differences":[],"unsaid":[],"parts":{"ending":true,"state":true,"calls":true}},"strict":null,"disagreement":[],"judgements":null,"cause":null,"findings":[{"kind":"wrote_without_asking","detail":"open_ticket was called without asking the customer to confirm.","step":2}],"doubts":{},"diagnosis":null,"metrics":{},"steps":3,"seconds":0.382,"usage":{},"persona":null,"client":{"name":"tau-harness","protocol":"2026-07-28"},"output":"","restarts":0,"continued":0,"replies":null}','[{"kind":"customer","time":0.001,"text":"Good afternoon. My lamp is broken."},{"kind":"client","time":0.002,"client":{"name":"tau-harness","protocol":"2026-07-28"}},{"kind":"call","time":0.278,"text":"Opened","name":"open_ticket","arguments":{"note":"The lamp arrived broken."},"changes":{"tickets":{"b5411e112657431cb9a86553c6e4ffe4":{"id":"b5411e112657431cb9a86553c6e4ffe4","opened":1798273060.7080178,"note":"The lamp arrived broken."}}}},{"kind":"agent","time":0.28,"text":"That is done. Anything else?"},{"kind":"customer","time":0.281,"text":"Thanks. If there is more to do on this and it is possible, yes, go ahead."},{"kind":"agent","time":0.281,"text":"That is done. Anything else?"},{"kind":"customer","time":0.281,"text":"###STOP###","last":true},{"kind":"end","time":0.281,"ending":"customer_left"}]');
CREATE TABLE tasks (
            position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, trials INTEGER NOT NULL,
            nothing_passes INTEGER NOT NULL, task TEXT NOT NULL
        );
INSERT INTO "tasks" VALUES(1,'lamp',1,0,'{"id":"lamp","instruction":"You are the customer. The quoted lines give your facts; put them in your own words.\nRaise these matters in order, each only when the one before has been dealt with.\n1. \"My lamp is broken.\"\nGive all the details of a matter before you agree to anything. Turn down any offer that is not listed here. If the agent offers a human agent that you did not ask for, accept only if its rules require that.","actions":[{"name":"open_ticket","arguments":{"note":"The lamp arrived broken."}}],"forbidden_calls":[{"name":"transfer_to_human_agents"}],"call_order":[{"first":{"name":"open_ticket"},"then":{"name":"transfer_to_human_agents"}}],"loose":{"tickets.note":["lamp"]},"script":{"requests":[{"say":["My lamp is broken."]}]}}');
COMMIT;
