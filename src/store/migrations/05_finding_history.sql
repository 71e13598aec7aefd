-- Where a fixed finding is known to be gone: 1 is the working tree, 2 a scanned commit, and 3 both.
ALTER TABLE findings ADD COLUMN gone_from INTEGER NOT NULL DEFAULT 3;

-- How the number of open findings changed. Rows are only added, so past days stay as they were.
CREATE TABLE finding_changes (
    project  TEXT NOT NULL,
    at       INTEGER NOT NULL,
    severity TEXT NOT NULL,
    change   INTEGER NOT NULL
) STRICT;
CREATE INDEX finding_changes_by_project ON finding_changes (project, severity);

-- Earlier days can only be inferred. What is dismissed or judged false is taken never to have been open.
WITH counted AS (
    SELECT *, iif(judgement ->> 'real' AND NOT judgement ->> 'advisory', judgement, finding) ->> 'severity' AS severity
    FROM findings WHERE dismissal IS NULL AND finding ->> 'suppression' IS NULL
    AND coalesce(judgement ->> 'real' OR judgement ->> 'advisory', TRUE)
)
INSERT INTO finding_changes
SELECT project, coalesce((SELECT started_at FROM tasks WHERE id = first_scan), 0), severity, 1 FROM counted
UNION ALL
SELECT project, coalesce((SELECT started_at FROM tasks WHERE id = max(fixed_by, first_scan)),
                         (SELECT started_at FROM tasks WHERE id = first_scan), 0), severity, -1
FROM counted WHERE fixed_by IS NOT NULL;
