-- A batch that is with a provider, or on its way there. The row is deleted when the results have been stored.
CREATE TABLE batches (
    id        INTEGER PRIMARY KEY,
    model     TEXT NOT NULL,
    sent_at   INTEGER NOT NULL,
    -- The provider's ids for the uploaded calls and for the batch. With no `remote`, the batch may or may not exist.
    file      TEXT,
    remote    TEXT,
    cancelled INTEGER NOT NULL DEFAULT 0
) STRICT;

-- A call that waits to be sent in a batch, or for its result. It outlives its task, since it is billed in any case.
CREATE TABLE batch_calls (
    name         TEXT PRIMARY KEY,
    task_id      INTEGER NOT NULL,
    -- NULL once the task has gone on without this call.
    exchange_id  INTEGER REFERENCES exchanges ON DELETE SET NULL,
    spending_id  INTEGER NOT NULL,
    batch_id     INTEGER REFERENCES batches ON DELETE SET NULL,
    model        TEXT NOT NULL,
    conversation TEXT NOT NULL
) STRICT;
CREATE INDEX batch_calls_by_task ON batch_calls (task_id, exchange_id);
CREATE INDEX batch_calls_by_exchange ON batch_calls (exchange_id);
CREATE INDEX batch_calls_by_spending ON batch_calls (spending_id);
CREATE INDEX batch_calls_by_batch ON batch_calls (batch_id, model);
