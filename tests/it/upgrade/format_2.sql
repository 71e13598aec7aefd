-- A queue as commit f12ce9e wrote it, for the project at PROJECT. Never write it again with a later build.
PRAGMA application_id = 1381322321;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    task_id     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number      INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    state       TEXT,
    reason      TEXT,
    PRIMARY KEY (task_id, number)
) STRICT, WITHOUT ROWID;
INSERT INTO "attempts" VALUES(1,1,1798281085088,1798281085206,'staged',NULL);
INSERT INTO "attempts" VALUES(2,1,1798281085271,1798281085415,'failed','{"cause":"nothing-fixed","message":"no failing test turned green; still red: add sums","hint":"if these fail for another reason, put this in .runner/config.toml:\n[test]\nknown_failing = [\n    \"add sums\",\n]"}');
INSERT INTO "attempts" VALUES(3,1,1798281085505,1798281085567,'succeeded',NULL);
CREATE TABLE backups (
    tree        TEXT NOT NULL,
    path        TEXT NOT NULL,
    task_id     INTEGER NOT NULL REFERENCES tasks,
    attempt     INTEGER NOT NULL,
    mode        INTEGER,
    new_folders INTEGER NOT NULL,
    before      BLOB,
    previous    BLOB,
    after       BLOB,
    PRIMARY KEY (tree, path)
) STRICT;
CREATE TABLE details (
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (task_id, name)
) STRICT;
INSERT INTO "details" VALUES(1,'diff','"diff --git a/calc.sh b/calc.sh\n--- a/calc.sh\n+++ b/calc.sh\n@@ -1,5 +1,5 @@\n add() {\n-    echo $(($1 - $2))\n+    echo $(($1 + $2))\n }\n \n double() {\n"');
INSERT INTO "details" VALUES(1,'sandbox','{"kind":"landlock","tcp":true}');
INSERT INTO "details" VALUES(1,'evidence','{"by_exit_status":false,"changed":[{"after":"passed","before":"failed","test":"add sums"}],"commands":["sh tests/run.sh"],"flaky":[],"notes":[],"passed":2,"proofs":[{"author":"project","failure":"","test":"add sums"}],"still_red":[],"verdict":"proven"}');
INSERT INTO "details" VALUES(1,'delivered','{"checked_against":"3ad5620389baf9987b8764f0","to":"stage"}');
INSERT INTO "details" VALUES(2,'diff','"diff --git a/calc.sh b/calc.sh\n--- a/calc.sh\n+++ b/calc.sh\n@@ -1,5 +1,5 @@\n add() {\n-    echo $(($1 - $2))\n+    echo $(($1 / $2))\n }\n \n double() {\n"');
INSERT INTO "details" VALUES(2,'sandbox','{"kind":"landlock","tcp":true}');
INSERT INTO "details" VALUES(2,'evidence','{"by_exit_status":false,"changed":[],"commands":["sh tests/run.sh"],"flaky":[],"notes":[],"passed":1,"proofs":[],"still_red":["add sums"],"verdict":"unverified"}');
INSERT INTO "details" VALUES(3,'scan','{"dismissed":0,"files":4,"findings":[{"column":5,"cwe":"CWE-78","dismissal":null,"enclosing":[3,4],"end_column":46,"end_line":4,"excerpt":"os.system(\"ping \" + request.args[\"host\"])","fix_task":null,"help":"A shell treats characters such as `;` and `$` in data as commands. Pass a list of arguments to `subprocess.run` without `shell=True`, or quote each value with `shlex.quote`.","id":"fde353fe4b7e","judgement":null,"line":4,"line_hash":"c0143deebd8f99ea:1","message":"Command injection: the value comes from a request","new":true,"path":"app.py","rule":"python-command-injection","severity":"critical","state":"open","suppression":null,"title":"Command injection","tool":null}],"fix_tasks":[],"fixed":0,"inherited":[],"skipped":[],"triage":"no-model"}');
CREATE TABLE exchanges (
    id        INTEGER PRIMARY KEY,
    task_id   INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    purpose   TEXT NOT NULL,
    rejection TEXT,
    reply     TEXT,
    prompt    TEXT
) STRICT;
INSERT INTO "exchanges" VALUES(1,1,'edit',NULL,'{"text":"<edit path=\"calc.sh\">\n<old>\n    echo $(($1 - $2))\n</old>\n<new>\n    echo $(($1 + $2))\n</new>\n</edit>\n<finish status=\"done\">Mended.</finish>\n","tool_calls":[],"usage":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"model":"","raw":null}',NULL);
INSERT INTO "exchanges" VALUES(2,2,'edit','{"reason":{"cause":"nothing-fixed","message":"no failing test turned green; still red: add sums","hint":"if these fail for another reason, put this in .runner/config.toml:\n[test]\nknown_failing = [\n    \"add sums\",\n]"},"output":"TAP version 13\nnot ok 1 - add sums\nok 2 - double doubles\n1..2"}','{"text":"<edit path=\"calc.sh\">\n<old>\n    echo $(($1 - $2))\n</old>\n<new>\n    echo $(($1 / $2))\n</new>\n</edit>\n<finish status=\"done\">Mended.</finish>\n","tool_calls":[],"usage":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"model":"","raw":null}',NULL);
CREATE TABLE findings (
    project    TEXT NOT NULL,
    id         TEXT NOT NULL,
    -- The finding as it was last seen, and what a model made of it.
    finding    TEXT NOT NULL,
    judgement  TEXT,
    -- A person's reason for dismissing it.
    dismissal  TEXT,
    -- The scan that found it, or found it again after it was gone; and the last to see it.
    first_scan INTEGER NOT NULL,
    last_scan  INTEGER NOT NULL,
    -- The scan that found it gone.
    fixed_by   INTEGER,
    fix_task   INTEGER,
    PRIMARY KEY (project, id)
) STRICT, WITHOUT ROWID;
INSERT INTO "findings" VALUES('PROJECT','fde353fe4b7e','{"id":"fde353fe4b7e","rule":"python-command-injection","cwe":"CWE-78","severity":"critical","path":"app.py","line":4,"column":5,"end_line":4,"end_column":46,"title":"Command injection","message":"Command injection: the value comes from a request","help":"A shell treats characters such as `;` and `$` in data as commands. Pass a list of arguments to `subprocess.run` without `shell=True`, or quote each value with `shlex.quote`.","excerpt":"os.system(\"ping \" + request.args[\"host\"])","enclosing":[3,4],"line_hash":"c0143deebd8f99ea:1","suppression":null,"tool":null}',NULL,NULL,3,3,NULL,NULL);
CREATE TABLE own_writes (
    project TEXT NOT NULL,
    path    TEXT NOT NULL,
    digest  TEXT,
    PRIMARY KEY (project, path)
) STRICT, WITHOUT ROWID;
CREATE TABLE patches (
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    path    TEXT NOT NULL,
    mode    INTEGER,
    before  BLOB,
    after   BLOB,
    PRIMARY KEY (task_id, path)
) STRICT;
INSERT INTO "patches" VALUES(1,'calc.sh',420,X'6164642829207B0A202020206563686F202428282431202D20243229290A7D0A0A646F75626C652829207B0A202020206563686F202428282431202A203229290A7D0A',X'6164642829207B0A202020206563686F202428282431202B20243229290A7D0A0A646F75626C652829207B0A202020206563686F202428282431202A203229290A7D0A');
INSERT INTO "patches" VALUES(2,'calc.sh',420,X'6164642829207B0A202020206563686F202428282431202D20243229290A7D0A0A646F75626C652829207B0A202020206563686F202428282431202A203229290A7D0A',X'6164642829207B0A202020206563686F202428282431202F20243229290A7D0A0A646F75626C652829207B0A202020206563686F202428282431202A203229290A7D0A');
CREATE TABLE schedules (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    project  TEXT NOT NULL,
    name     TEXT NOT NULL,
    trigger  TEXT NOT NULL,
    priority INTEGER NOT NULL,
    paused   INTEGER NOT NULL DEFAULT 0,
    -- NULL for a schedule that watches files.
    next_at  INTEGER,
    request  TEXT NOT NULL,
    -- The watched files as they were last seen.
    seen     TEXT,
    UNIQUE (project, name)
) STRICT;
INSERT INTO "schedules" VALUES(1,'PROJECT','nightly','{"kind":"cron","expression":"0 2 1 1 *","zone":null}',0,0,1798768800000,'{"agent":"security","description":"Security scan","files":[],"log":null,"test":null,"no_test":false,"test_timeout_seconds":null,"allow_test_edits":[],"deliver":null,"base":null,"mode":null,"model":null,"max_calls":null,"budget":null,"escalate":null,"escalate_model":null,"same_reply":false,"database":null,"scan":{"no_triage":false,"no_fix":false,"since":null,"baseline":null,"import":null},"fixes":null,"trial":false,"environment":{"PATH":"/usr/local/bin:/usr/bin:/bin"}}',NULL);
CREATE TABLE spending (
    id      INTEGER PRIMARY KEY,
    task_id INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    model   TEXT NOT NULL,
    state   TEXT NOT NULL CHECK (state IN ('reserved', 'settled', 'lost')),
    tokens  INTEGER NOT NULL,
    usd     REAL
) STRICT;
CREATE TABLE steps (
    id         INTEGER PRIMARY KEY,
    task_id    INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    attempt    INTEGER NOT NULL,
    name       TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ms         INTEGER NOT NULL,
    detail     TEXT NOT NULL,
    output     TEXT NOT NULL
) STRICT;
INSERT INTO "steps" VALUES(1,1,1,'tests before',1798281085094,24,'sh tests/run.sh','TAP version 13
not ok 1 - add sums
ok 2 - double doubles
1..2
');
INSERT INTO "steps" VALUES(2,1,1,'edit',1798281085146,5,'1 file','');
INSERT INTO "steps" VALUES(3,1,1,'tests after',1798281085168,7,'sh tests/run.sh','TAP version 13
ok 1 - add sums
ok 2 - double doubles
1..2
');
INSERT INTO "steps" VALUES(4,2,1,'tests before',1798281085278,8,'sh tests/run.sh','TAP version 13
not ok 1 - add sums
ok 2 - double doubles
1..2
');
INSERT INTO "steps" VALUES(5,2,1,'edit',1798281085304,2,'1 file','');
INSERT INTO "steps" VALUES(6,2,1,'tests after',1798281085345,40,'sh tests/run.sh','TAP version 13
not ok 1 - add sums
ok 2 - double doubles
1..2
');
INSERT INTO "steps" VALUES(7,3,1,'scan',1798281085509,50,'1 finding in 4 files','');
CREATE TABLE tasks (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    project          TEXT NOT NULL,
    agent            TEXT NOT NULL,
    description      TEXT NOT NULL,
    state            TEXT NOT NULL DEFAULT 'queued'
                     CHECK (state IN ('queued', 'running', 'staged', 'succeeded', 'failed', 'cancelled', 'undone')),
    priority         INTEGER NOT NULL,
    not_before       INTEGER NOT NULL,
    after_id         INTEGER REFERENCES tasks ON DELETE SET NULL,
    parent_id        INTEGER REFERENCES tasks ON DELETE SET NULL,
    schedule_id      INTEGER REFERENCES schedules ON DELETE SET NULL,
    -- Whether it needs its project to itself.
    exclusive        INTEGER NOT NULL,
    -- How many replies it may have in all. `retry` raises it.
    replies_allowed  INTEGER NOT NULL,
    -- The number of the latest attempt, which guards every write; and the attempts that count towards the cap.
    attempt          INTEGER NOT NULL DEFAULT 0,
    tries            INTEGER NOT NULL DEFAULT 0,
    owner            TEXT CHECK ((owner IS NOT NULL) = (state = 'running')),
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    created_at       INTEGER NOT NULL,
    started_at       INTEGER,
    finished_at      INTEGER CHECK ((finished_at IS NULL) = (state IN ('queued', 'running'))),
    verdict          TEXT CHECK (verdict IN ('proven', 'no-regressions', 'unverified')),
    model            TEXT,
    calls            INTEGER NOT NULL DEFAULT 0,
    input_tokens     INTEGER NOT NULL DEFAULT 0,
    output_tokens    INTEGER NOT NULL DEFAULT 0,
    -- NULL once a model with no known price has been called.
    cost_usd         REAL DEFAULT 0,
    -- A digest of what was asked.
    identity         TEXT NOT NULL,
    summary          TEXT,
    reason           TEXT,
    request          TEXT NOT NULL
) STRICT;
INSERT INTO "tasks" VALUES(1,'PROJECT','developer','add() is wrong','staged',0,0,NULL,NULL,NULL,1,1,1,1,NULL,0,1798281085086,1798281085088,1798281085206,'proven',NULL,0,0,0,0.0,'4510b0b9af08296c5005aaad','Mended.',NULL,'{"agent":"developer","description":"add() is wrong","files":[],"log":null,"test":null,"no_test":false,"test_timeout_seconds":null,"allow_test_edits":[],"deliver":"stage","base":null,"mode":null,"model":null,"max_calls":null,"budget":null,"escalate":null,"escalate_model":null,"same_reply":true,"database":null,"scan":{"no_triage":false,"no_fix":false,"since":null,"baseline":null,"import":null},"fixes":null,"trial":false,"environment":{"PATH":"/usr/local/bin:/usr/bin:/bin"}}');
INSERT INTO "tasks" VALUES(2,'PROJECT','developer','add() is off','failed',0,0,NULL,NULL,NULL,1,1,1,1,NULL,0,1798281085257,1798281085271,1798281085415,NULL,NULL,0,0,0,0.0,'360ced728b106a959be9aaed','Mended.','{"cause":"nothing-fixed","message":"no failing test turned green; still red: add sums","hint":"if these fail for another reason, put this in .runner/config.toml:\n[test]\nknown_failing = [\n    \"add sums\",\n]"}','{"agent":"developer","description":"add() is off","files":[],"log":null,"test":null,"no_test":false,"test_timeout_seconds":null,"allow_test_edits":[],"deliver":"apply","base":null,"mode":null,"model":null,"max_calls":null,"budget":null,"escalate":null,"escalate_model":null,"same_reply":true,"database":null,"scan":{"no_triage":false,"no_fix":false,"since":null,"baseline":null,"import":null},"fixes":null,"trial":false,"environment":{"PATH":"/usr/local/bin:/usr/bin:/bin"}}');
INSERT INTO "tasks" VALUES(3,'PROJECT','security','Security scan','succeeded',0,0,NULL,NULL,NULL,1,1,1,1,NULL,0,1798281085496,1798281085505,1798281085567,NULL,NULL,0,0,0,0.0,'aa76e6b7cb65d367ee97462e','1 finding in 4 files: 1 critical; 1 new, 1 untriaged.',NULL,'{"agent":"security","description":"Security scan","files":[],"log":null,"test":null,"no_test":false,"test_timeout_seconds":null,"allow_test_edits":[],"deliver":null,"base":null,"mode":null,"model":null,"max_calls":null,"budget":null,"escalate":null,"escalate_model":null,"same_reply":false,"database":null,"scan":{"no_triage":false,"no_fix":true,"since":null,"baseline":null,"import":null},"fixes":null,"trial":false,"environment":{"PATH":"/usr/local/bin:/usr/bin:/bin"}}');
INSERT INTO "tasks" VALUES(4,'PROJECT','developer','double() is slow','queued',0,4070908800000,NULL,NULL,NULL,1,1,0,0,NULL,0,1798281085607,NULL,NULL,NULL,NULL,0,0,0,0.0,'cf7baa74f6efad30159e9e90',NULL,NULL,'{"agent":"developer","description":"double() is slow","files":[],"log":null,"test":null,"no_test":false,"test_timeout_seconds":null,"allow_test_edits":[],"deliver":"apply","base":null,"mode":null,"model":"anthropic","max_calls":null,"budget":null,"escalate":null,"escalate_model":null,"same_reply":false,"database":null,"scan":{"no_triage":false,"no_fix":false,"since":null,"baseline":null,"import":null},"fixes":null,"trial":false,"environment":{"PATH":"/usr/local/bin:/usr/bin:/bin"}}');
CREATE INDEX tasks_to_claim ON tasks (priority DESC, id, not_before, project, after_id, exclusive) WHERE state = 'queued';
CREATE INDEX tasks_by_state ON tasks (state, finished_at);
CREATE INDEX tasks_by_project ON tasks (project, state, finished_at);
CREATE INDEX tasks_by_identity ON tasks (identity) WHERE finished_at IS NULL;
CREATE INDEX tasks_by_after ON tasks (after_id) WHERE after_id IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_schedule ON tasks (schedule_id, id) WHERE schedule_id IS NOT NULL;
CREATE INDEX steps_by_task ON steps (task_id);
CREATE INDEX exchanges_by_task ON exchanges (task_id);
CREATE INDEX spending_by_time ON spending (at);
CREATE INDEX spending_by_task ON spending (task_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tasks',4);
INSERT INTO "sqlite_sequence" VALUES('schedules',1);
COMMIT;
