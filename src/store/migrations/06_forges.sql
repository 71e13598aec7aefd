-- A task that the forge must be told of once it has ended. The row goes when that is done.
CREATE TABLE errands (
    task_id INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    errand  TEXT NOT NULL
) STRICT;

-- The pull request of a task and its amendments. It outlives pruning, for the statistics.
CREATE TABLE pulls (
    task_id    INTEGER PRIMARY KEY,
    project    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    state      TEXT NOT NULL CHECK (state IN ('open', 'merged', 'closed')),
    changed_at INTEGER NOT NULL,
    pull       TEXT NOT NULL
) STRICT;
CREATE INDEX pulls_by_state ON pulls (state, changed_at);

-- The one task of each issue. It outlives pruning, so that the issue is not taken again.
CREATE TABLE issues (
    repository TEXT NOT NULL,
    number     INTEGER NOT NULL,
    task_id    INTEGER NOT NULL,
    -- Whether the issue has been told of a failure.
    told       INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (repository, number)
) STRICT;
CREATE INDEX issues_by_task ON issues (task_id);

-- Which machine is talking to a forge about what, and which forge has asked for a pause.
CREATE TABLE forge_leases (
    subject TEXT PRIMARY KEY,
    holder  TEXT NOT NULL,
    ends_at INTEGER NOT NULL
) STRICT;
