-- Findings outlive the tasks that they name, so those are plain numbers: a pruned fix is not made again.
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
