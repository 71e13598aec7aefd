//! The queue in SQLite: all SQL, and the migrations.
//!
//! Writes begin `IMMEDIATE`, because a transaction that reads and then writes fails at once when another writer is
//! about. None is held across a model call or a test run.

mod amendments;
mod attempts;
mod backups;
mod batches;
mod columns;
mod earlier;
mod error;
mod figures;
mod finding_moves;
mod findings;
mod forges;
mod listing;
mod pauses;
mod records;
mod schedules;
mod spending;
mod tasks;
#[cfg(test)]
mod tests;

use std::fs;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use attempts::{Attempt, Ending, Scope};
pub use batches::{Batch, Waiting};
pub use error::StoreError;
pub use figures::{Effort, PaidCall, Spent, Stint};
pub use findings::{OpenChange, Sighting, Sightings};
pub use forges::{Errand, Pull, PullState};
pub use listing::{Filter, Group, MAX_COUNTED, Standing};
pub use records::{Exchange, Purpose, Rejected, Step};
pub use schedules::Schedule;
pub use spending::{Refusal, Reservation, Shortfall};
pub use tasks::{Added, NewTask, Task};

type Result<T> = std::result::Result<T, StoreError>;

/// Released migrations are never edited: add the next one.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/01_queue.sql"),
    include_str!("migrations/02_findings.sql"),
    include_str!("migrations/03_batches.sql"),
    include_str!("migrations/04_figures.sql"),
    include_str!("migrations/05_finding_history.sql"),
    include_str!("migrations/06_forges.sql"),
];

/// "RUNQ": tells a queue from any other SQLite file.
const APPLICATION_ID: i32 = 0x5255_4E51;

/// How long a command waits for another writer.
const COMMAND_PATIENCE: Duration = Duration::from_secs(10);

/// Tasks wait longer for a busy database, because giving up would lose a paid reply.
const TASK_PATIENCE: Duration = Duration::from_secs(600);

/// One connection. Clones share it.
#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    path: PathBuf,
}

impl Store {
    /// Opens the queue, creating or migrating it as needed.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> std::result::Result<Connection, error::Trouble> {
            // Closing any descriptor of a file drops this process's SQLite locks on it, so an existing one is left alone.
            if !path.exists() {
                fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
                fs::File::options().append(true).create(true).mode(0o600).open(path)?;
            }
            let mut connection = Connection::open(path)?;
            connection.busy_timeout(COMMAND_PATIENCE)?;
            connection.set_prepared_statement_cache_capacity(64);
            connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
            if version(&connection)? < MIGRATIONS.len() {
                migrate(&mut connection)?;
            }
            use_wal(&connection)?;
            Ok(connection)
        };
        let connection = open().map_err(|trouble| StoreError::new(path, trouble))?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), path: path.to_owned() })
    }

    /// Opens a separate connection for one task, which waits longer for a busy database.
    pub fn for_task(&self) -> Result<Self> {
        let store = Self::open(&self.path)?;
        store.read(|connection| connection.busy_timeout(TASK_PATIENCE))?;
        Ok(store)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The result of SQLite's integrity check, if it finds damage.
    pub fn damage(&self) -> Result<Option<String>> {
        let found: String =
            self.read(|connection| connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        Ok(Some(found).filter(|found| found != "ok"))
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        query(&connection).map_err(|error| StoreError::new(&self.path, error.into()))
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>) -> Result<T> {
        self.read(|connection| {
            let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
            let done = change(&transaction)?;
            transaction.commit().map(|()| done)
        })
    }
}

/// How many migrations the file has had. Another program's database and a newer release's are refused untouched.
fn version(connection: &Connection) -> std::result::Result<usize, error::Trouble> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| <(i32, u32, u32)>::try_from(row))? {
        (APPLICATION_ID, version, _) if version as usize > MIGRATIONS.len() => Err(error::Trouble::Newer(version)),
        (APPLICATION_ID, version, _) => Ok(version as usize),
        (0, 0, 0) => Ok(0),
        _ => Err(error::Trouble::Foreign),
    }
}

/// The version is read again under the write lock, since any number of processes may start on a new file at once.
fn migrate(connection: &mut Connection) -> std::result::Result<(), error::Trouble> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &MIGRATIONS[version(&transaction)?..] {
        transaction.execute_batch(migration)?;
    }
    let stamp = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}", MIGRATIONS.len());
    transaction.execute_batch(&stamp)?;
    Ok(transaction.commit()?)
}

/// SQLite does not wait for a busy file when it changes the journal mode.
fn use_wal(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.execute_batch("PRAGMA journal_mode = WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < COMMAND_PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            done => return done,
        }
    }
}
