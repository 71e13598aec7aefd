//! A database in a local file.
//!
//! Writes begin `IMMEDIATE`, because a transaction that reads and then writes fails at once when another writer is
//! about.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

use super::error::Trouble;
use super::migrations::{FORMAT, SQLITE};
use super::sql::{self, Db};
use super::{Access, COMMAND_PATIENCE, Result, StoreError};

/// "RUNQ": tells a queue from any other SQLite file.
const APPLICATION_ID: i32 = 0x5255_4E51;

/// One connection. Clones share it.
#[derive(Clone)]
pub struct File {
    connection: Arc<Mutex<Connection>>,
    pub path: PathBuf,
}

impl File {
    /// Creates or migrates the file as needed. Afterwards it waits for other writers as long as `patience`.
    pub fn open(path: &Path, patience: Duration) -> Result<Self> {
        let open = || -> sql::Result<Connection> {
            // Closing any descriptor of a file drops this process's SQLite locks on it, so an existing one is left alone.
            if !path.exists() {
                fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
                fs::File::options().append(true).create(true).mode(0o600).open(path)?;
            }
            let mut connection = Connection::open(path)?;
            connection.busy_timeout(patience)?;
            connection.set_prepared_statement_cache_capacity(64);
            connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")?;
            if version(&connection)? < FORMAT {
                migrate(&mut connection)?;
            }
            use_wal(&connection)?;
            Ok(connection)
        };
        let connection = open().map_err(|trouble| StoreError::new(path.display(), trouble))?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), path: path.to_owned() })
    }

    pub fn run<T>(&self, access: Access, work: impl FnOnce(Db) -> sql::Result<T>) -> Result<T> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let within = |behavior| {
            let transaction = Option::map(behavior, |behavior| Transaction::new_unchecked(&connection, behavior));
            let (transaction, done) = (transaction.transpose()?, work(Db::Sqlite(&connection))?);
            Ok(transaction.map_or(Ok(()), Transaction::commit).map(|()| done)?)
        };
        let behavior = match access {
            Access::Read => None,
            Access::Snapshot => Some(TransactionBehavior::Deferred),
            Access::WriteTask | Access::Write => Some(TransactionBehavior::Immediate),
        };
        within(behavior).map_err(|trouble| StoreError::new(self.path.display(), trouble))
    }
}

/// How many migrations the file has had. Another program's database and a newer release's are refused untouched.
fn version(connection: &Connection) -> sql::Result<usize> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| <(i32, u32, u32)>::try_from(row))? {
        (APPLICATION_ID, version, _) if version as usize > FORMAT => Err(Trouble::Newer(version as usize)),
        (APPLICATION_ID, version, _) => Ok(version as usize),
        (0, 0, 0) => Ok(0),
        _ => Err(Trouble::Foreign),
    }
}

/// The version is read again under the write lock, since any number of processes may start on a new file at once.
fn migrate(connection: &mut Connection) -> sql::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &SQLITE[version(&transaction)?..] {
        transaction.execute_batch(migration)?;
    }
    transaction.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"))?;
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
