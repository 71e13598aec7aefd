-- Who asked for it, on a queue that people share.
ALTER TABLE tasks ADD COLUMN added_by TEXT;
ALTER TABLE schedules ADD COLUMN added_by TEXT;
