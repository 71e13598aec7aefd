//! All SQL, and the migrations.
//!
//! The [`Ledger`] holds what a team can share, in SQLite or PostgreSQL. The [`Journal`] holds what only this machine
//! can put back, always in SQLite. No transaction is held across a model call or a test run.

mod amendments;
mod attempts;
mod batches;
mod claims;
mod columns;
mod earlier;
mod error;
mod figures;
mod finding_moves;
mod findings;
mod forges;
mod journal;
mod leases;
mod listing;
mod migrations;
mod pauses;
mod postgres;
mod records;
mod schedules;
mod spending;
mod sql;
mod sqlite;
mod tasks;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

pub use attempts::{Attempt, Ending};
pub use batches::{Batch, Waiting};
pub use claims::Scope;
pub use error::StoreError;
pub use figures::{Effort, PaidCall, Spent, Stint};
pub use findings::{OpenChange, Sighting, Sightings};
pub use forges::{Errand, Pull, PullState};
pub use journal::Journal;
pub use leases::{About, LEASE, Worker};
pub use listing::{Filter, Group, MAX_COUNTED, Standing};
pub use postgres::Address;
pub use records::{Exchange, Purpose, Rejected, Step};
pub use schedules::Schedule;
pub use spending::{Refusal, Reservation, Shortfall};
use sql::{Db, params};
pub use tasks::{Added, NewTask, Task};

type Result<T> = std::result::Result<T, StoreError>;

/// How long a command waits for another writer, or for a database that has gone away.
const COMMAND_PATIENCE: Duration = Duration::from_secs(10);

/// Tasks wait longer, because giving up would lose a paid reply.
pub const TASK_PATIENCE: Duration = Duration::from_secs(600);

/// A queue as one machine sees it. It can be used as its ledger.
#[derive(Clone)]
pub struct Store {
    ledger: Ledger,
    pub journal: Journal,
    /// On a shared queue, the person's clone that this process was started in.
    pub here: Option<crate::tools::Project>,
}

/// Tasks, replies, spending, findings and schedules.
#[derive(Clone)]
pub struct Ledger(Database);

#[derive(Clone)]
enum Database {
    Local(sqlite::File),
    Shared(postgres::Server),
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    /// Several reads that see the same moment.
    Snapshot,
    /// A write that locks its task's row first. PostgreSQL runs these side by side.
    WriteTask,
    /// A write during which nothing else is written.
    Write,
}

impl Store {
    /// Opens a queue whose ledger and journal are one file, creating or migrating it as needed.
    pub fn open(path: &Path) -> Result<Self> {
        sqlite::File::open(path, COMMAND_PATIENCE).map(Self::local)
    }

    /// Opens a shared queue, creating or migrating it as needed.
    pub fn connect(address: Arc<Address>, journal: &Path) -> Result<Self> {
        let ledger = Ledger(Database::Shared(postgres::Server::open(address)?));
        Ok(Self { ledger, journal: Journal::apart(journal)?, here: None })
    }

    fn local(file: sqlite::File) -> Self {
        Self { journal: Journal(file.clone()), ledger: Ledger(Database::Local(file)), here: None }
    }

    /// The same queue for one task, which waits longer for the database and holds up no other task.
    pub fn for_task(&self) -> Result<Self> {
        Ok(match &self.ledger.0 {
            Database::Local(file) => Self::local(sqlite::File::open(&file.path, TASK_PATIENCE)?),
            Database::Shared(server) => {
                Self { ledger: Ledger(Database::Shared(server.waiting(TASK_PATIENCE))), ..self.clone() }
            }
        })
    }

    /// The same queue by a connection of its own, so that a server with no room for more still lets a lease be renewed.
    pub fn for_lease(&self) -> Self {
        let apart = self.server().map(|server| Ledger(Database::Shared(server.apart())));
        Self { ledger: apart.unwrap_or_else(|| self.ledger.clone()), ..self.clone() }
    }

    /// The result of SQLite's integrity check of the local file, if it finds damage.
    pub fn damage(&self) -> Result<Option<String>> {
        let found: String = self.journal.0.run(Access::Read, |db| db.value("PRAGMA quick_check(1)", params![]))?;
        Ok(Some(found).filter(|found| found != "ok"))
    }
}

impl std::ops::Deref for Store {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        &self.ledger
    }
}

impl Ledger {
    pub fn is_shared(&self) -> bool {
        self.server().is_some()
    }

    /// The file's path, or the database's address without its password.
    pub fn name(&self) -> String {
        match &self.0 {
            Database::Local(file) => file.path.display().to_string(),
            Database::Shared(server) => server.to_string(),
        }
    }

    /// The time by the database's clock, which all hosts agree on.
    pub fn now(&self) -> Timestamp {
        self.server().map_or_else(Timestamp::now, postgres::Server::now)
    }

    /// The same in the database's time zone, so that a day's limit starts anew for all hosts at once.
    pub fn zoned_now(&self) -> ZonedDateTime {
        self.now().to_zoned_datetime(self.server().map_or_else(TimeZone::system, postgres::Server::zone))
    }

    fn server(&self) -> Option<&postgres::Server> {
        if let Database::Shared(server) = &self.0 { Some(server) } else { None }
    }

    fn read<T>(&self, query: impl FnMut(Db) -> sql::Result<T>) -> Result<T> {
        self.run(Access::Read, query)
    }

    /// One transaction. Nothing else is written meanwhile, so it may read and then decide.
    fn write<T>(&self, change: impl FnMut(Db) -> sql::Result<T>) -> Result<T> {
        self.run(Access::Write, change)
    }

    /// One statement that changes one row, and so need not wait for other writes. Returns whether it did.
    fn write_row(&self, sql: &str, params: sql::Params) -> Result<bool> {
        self.run(Access::WriteTask, |db| Ok(db.execute(sql, params)? > 0))
    }

    /// `work` runs again if the connection breaks, so it must change nothing outside the database.
    fn run<T>(&self, access: Access, work: impl FnMut(Db) -> sql::Result<T>) -> Result<T> {
        match &self.0 {
            Database::Local(file) => file.run(access, work),
            Database::Shared(server) => server.run(access, work),
        }
    }
}
