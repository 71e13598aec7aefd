-- Times are milliseconds since 1970. Long texts stand in tables of their own, so that listing tasks stays quick.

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

CREATE INDEX tasks_to_claim ON tasks (priority DESC, id, not_before, project, after_id, exclusive) WHERE state = 'queued';
CREATE INDEX tasks_by_state ON tasks (state, finished_at);
CREATE INDEX tasks_by_project ON tasks (project, state, finished_at);
CREATE INDEX tasks_by_identity ON tasks (identity) WHERE finished_at IS NULL;
CREATE INDEX tasks_by_after ON tasks (after_id) WHERE after_id IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_schedule ON tasks (schedule_id, id) WHERE schedule_id IS NOT NULL;

CREATE TABLE attempts (
    task_id     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number      INTEGER NOT NULL,
    started_at  INTEGER NOT NULL,
    finished_at INTEGER,
    state       TEXT,
    reason      TEXT,
    PRIMARY KEY (task_id, number)
) STRICT, WITHOUT ROWID;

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
CREATE INDEX steps_by_task ON steps (task_id);

-- A prompt, the reply once it has come, and why the reply was not kept.
CREATE TABLE exchanges (
    id        INTEGER PRIMARY KEY,
    task_id   INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    purpose   TEXT NOT NULL,
    rejection TEXT,
    reply     TEXT,
    prompt    TEXT
) STRICT;
CREATE INDEX exchanges_by_task ON exchanges (task_id);

-- The parts of a report, as JSON: the diff, the evidence, the context and so on.
CREATE TABLE details (
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    name    TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (task_id, name)
) STRICT;

-- A task's change in real bytes, for `approve`, `undo` and `--patch`. NULL is a file that does not exist.
CREATE TABLE patches (
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    path    TEXT NOT NULL,
    mode    INTEGER,
    before  BLOB,
    after   BLOB,
    PRIMARY KEY (task_id, path)
) STRICT;

-- Files that are being changed now. A row that outlives its tree's lock belongs to a process that died.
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

-- What the runner last left in a file, so that its own edits set off no schedule.
CREATE TABLE own_writes (
    project TEXT NOT NULL,
    path    TEXT NOT NULL,
    digest  TEXT,
    PRIMARY KEY (project, path)
) STRICT, WITHOUT ROWID;

-- A row is a call's worst case while it is `reserved`, and stays that if the call is `lost`. It outlives its task.
CREATE TABLE spending (
    id      INTEGER PRIMARY KEY,
    task_id INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    model   TEXT NOT NULL,
    state   TEXT NOT NULL CHECK (state IN ('reserved', 'settled', 'lost')),
    tokens  INTEGER NOT NULL,
    usd     REAL
) STRICT;
CREATE INDEX spending_by_time ON spending (at);
CREATE INDEX spending_by_task ON spending (task_id);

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
