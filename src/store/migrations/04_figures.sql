-- Each call counts on its own day and for its own model, so it needs its own split of `tokens`.
ALTER TABLE spending ADD COLUMN input_tokens INTEGER NOT NULL DEFAULT 0;

-- An earlier call takes the split from its reply. If that is gone it takes its task's, or else counts as input.
UPDATE spending SET input_tokens = coalesce(
    (SELECT reply ->> '$.usage.input_tokens' FROM exchanges WHERE task_id = spending.task_id
     AND (reply ->> '$.usage.input_tokens') + (reply ->> '$.usage.output_tokens') = spending.tokens),
    (SELECT spending.tokens * input_tokens / (input_tokens + output_tokens) FROM tasks WHERE id = spending.task_id),
    tokens
) WHERE state = 'settled';

DROP INDEX spending_by_time;
CREATE INDEX spending_by_time ON spending (at, state, usd);

-- Other programs read the queue too, so views and indexes use nothing newer than SQLite 3.37.
-- What statistics need of a task. It holds no text of the task or the project.
CREATE VIEW task_figures AS
SELECT id, project, agent, model, state, verdict, json_extract(reason, '$.cause') AS cause, finished_at,
       (SELECT json_group_array(json_array(started_at, finished_at, state)) FROM attempts
        WHERE task_id = tasks.id AND finished_at IS NOT NULL) AS attempts
FROM tasks;

-- The same for tasks that were pruned, so that pruning changes no figure.
CREATE TABLE pruned (
    id          INTEGER PRIMARY KEY,
    project     TEXT NOT NULL,
    agent       TEXT NOT NULL,
    model       TEXT,
    state       TEXT NOT NULL,
    verdict     TEXT,
    cause       TEXT,
    finished_at INTEGER NOT NULL,
    attempts    TEXT NOT NULL
) STRICT;

-- A finding whose fix was pruned may get another.
UPDATE findings SET fix_task = NULL WHERE fix_task NOT IN (SELECT id FROM tasks);

-- A person has seen this failure, and taken it out of the inbox.
ALTER TABLE tasks ADD COLUMN cleared INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_cleared ON tasks (finished_at) WHERE cleared;
CREATE INDEX tasks_on_branches ON tasks (finished_at)
WHERE state = 'succeeded' AND json_extract(request, '$.deliver') = 'branch';
