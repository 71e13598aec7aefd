//! One read-only query on a SQLite file, bounded in time and size.

use std::io::Read;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use reqwest::Url;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::text;

const MAX_ROWS: usize = 100;
const MAX_COLUMNS: usize = 100;
const MAX_VALUE_BYTES: i32 = 4 << 20;
/// No further row is read once the result is this large.
const ENOUGH_BYTES: usize = 1 << 20;
const STEPS_BETWEEN_CLOCK_CHECKS: i32 = 100;
const SCHEMA_PRAGMAS: &[&str] =
    &["table_list", "table_info", "table_xinfo", "index_list", "index_info", "foreign_key_list", "data_version"];

#[derive(Debug, PartialEq)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Whether the query had more rows.
    pub truncated: bool,
    /// The tables and views that it read.
    pub tables: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    #[error("the database is read-only: only one SELECT, or a PRAGMA that describes the schema, may be run")]
    NotAQuery,
    #[error("the query was stopped at its time limit; make it cheaper")]
    TimedOut,
    #[error("the result has more than {MAX_COLUMNS} columns; name the ones that are needed")]
    TooWide,
    #[error(transparent)]
    Sqlite(rusqlite::Error),
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::AuthorizationForStatementDenied | ErrorCode::ReadOnly) => Self::NotAQuery,
            Some(ErrorCode::OperationInterrupted) => Self::TimedOut,
            _ => Self::Sqlite(error),
        }
    }
}

pub fn query(database: &Path, sql: &str, time_limit: Duration) -> Result<Rows, SqlError> {
    let (sender, tables) = mpsc::channel();
    let connection = restricted(open(database)?, time_limit, sender)?;
    let mut statement = connection.prepare(sql)?;
    let tables = Vec::from_iter(tables.try_iter());
    let columns = Vec::from_iter(statement.column_names().map(str::to_owned));
    if columns.is_empty() || !statement.readonly() {
        return Err(SqlError::NotAQuery);
    }
    if columns.len() > MAX_COLUMNS {
        return Err(SqlError::TooWide);
    }
    let (mut found, mut rows, mut bytes) = (statement.query([])?, Vec::new(), 0);
    while let Some(row) = found.next()? {
        if rows.len() == MAX_ROWS || bytes > ENOUGH_BYTES {
            return Ok(Rows { columns, rows, truncated: true, tables });
        }
        let row: Vec<_> = (0..columns.len()).map(|at| row.get_ref(at).map(as_text)).collect::<Result<_, _>>()?;
        bytes += row.iter().map(String::len).sum::<usize>();
        rows.push(row);
    }
    Ok(Rows { columns, rows, truncated: false, tables })
}

pub fn is_database(path: &Path) -> bool {
    let has_tables = |connection: Connection| connection.query_row("SELECT 1 FROM sqlite_schema", [], |_| Ok(()));
    path.is_file() && open(path).and_then(has_tables).is_ok()
}

fn open(database: &Path) -> rusqlite::Result<Connection> {
    // A reader of a database in WAL mode leaves two files beside it. If they are not there yet, nobody is using it.
    let uses_wal = || {
        let mut header = [0; 20];
        std::fs::File::open(database).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[19] == 2
    };
    let real = database.canonicalize().unwrap_or_default();
    let is_at_rest = !Path::new(&format!("{}-wal", real.display())).exists() && uses_wal();
    let url = Url::from_file_path(&real).map_err(|()| rusqlite::Error::InvalidPath(database.into()))?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("{url}?immutable={is_at_rest}"), flags)
}

/// A read-only connection can still attach or copy into other files, so the authorizer allows nothing but reading.
fn restricted(
    mut connection: Connection,
    time_limit: Duration,
    tables: mpsc::Sender<String>,
) -> rusqlite::Result<Connection> {
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    let deadline = Instant::now() + time_limit;
    connection.progress_handler(STEPS_BETWEEN_CLOCK_CHECKS, Some(move || Instant::now() >= deadline))?;
    connection.authorizer(Some(move |request: AuthContext| match request.action {
        AuthAction::Select | AuthAction::Function { .. } | AuthAction::Recursive => Authorization::Allow,
        AuthAction::Read { table_name, .. } => {
            let _ = tables.send(table_name.to_owned());
            Authorization::Allow
        }
        AuthAction::Pragma { pragma_name, .. } if SCHEMA_PRAGMAS.contains(&&*pragma_name.to_lowercase()) => {
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }))?;
    Ok(connection)
}

fn as_text(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Text(bytes) => text::decode(bytes).into_owned(),
        ValueRef::Blob(bytes) => format!("[{}]", text::count(bytes.len(), "byte")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

    fn ask(sql: &str, time_limit: Duration) -> Result<Rows, SqlError> {
        let folder = tempfile::tempdir().unwrap();
        let database = folder.path().join("shop #1?.db");
        let schema = "PRAGMA journal_mode = WAL; CREATE TABLE sale (item, price); INSERT INTO sale VALUES ('tea', 2.0), (NULL, x'0001');
            CREATE VIRTUAL TABLE note USING fts5(body); INSERT INTO note VALUES ('green tea');";
        Connection::open(&database).unwrap().execute_batch(schema).unwrap();
        let before = std::fs::read(&database).unwrap();
        let result = query(&database, &sql.replace("FOLDER", folder.path().to_str().unwrap()), time_limit);
        assert_eq!(std::fs::read(&database).unwrap(), before, "{sql}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1, "{sql}");
        result
    }

    fn run(sql: &str) -> Result<Rows, SqlError> {
        ask(sql, Duration::from_secs(60))
    }

    #[test]
    fn every_way_of_reading_works() {
        assert_eq!(run("SELECT * FROM sale;").unwrap().rows, [["tea", "2.0"], ["NULL", "[2 bytes]"]]);
        for sql in [
            "PRAGMA TABLE_INFO(sale)",
            "SELECT name FROM pragma_table_info('sale')",
            "SELECT value FROM json_each('[1, 2]')",
            "SELECT body FROM note WHERE note MATCH 'tea'",
        ] {
            assert!(!run(sql).expect(sql).rows.is_empty());
        }
    }

    #[test]
    fn nothing_can_be_written_or_attached() {
        for sql in [
            "DELETE FROM sale RETURNING item",
            "WITH one AS (SELECT 1) UPDATE sale SET price = 0",
            "SELECT 1; DROP TABLE sale",
            "CREATE TEMP TABLE t (a)",
            "ATTACH 'FOLDER/other.db' AS other",
            "VACUUM INTO 'FOLDER/copy.db'",
            "PRAGMA journal_mode = DELETE",
            "SELECT load_extension('FOLDER/none')",
            "",
        ] {
            assert!(run(sql).is_err(), "{sql}");
        }
    }

    #[test]
    fn rows_width_size_and_time_are_bounded() {
        let many = run(&format!("{ENDLESS} SELECT i FROM n")).unwrap();
        assert_eq!((many.rows.len(), many.truncated), (MAX_ROWS, true));
        assert!(!run(&format!("{ENDLESS} SELECT i FROM n LIMIT {MAX_ROWS}")).unwrap().truncated);
        assert!(matches!(run(&format!("SELECT 0{}", ", 0".repeat(MAX_COLUMNS))), Err(SqlError::TooWide)));
        assert!(run(&format!("SELECT zeroblob({MAX_VALUE_BYTES} + 1)")).is_err());
        let endless = ask(&format!("{ENDLESS} SELECT count(*) FROM n"), Duration::from_millis(20));
        assert!(matches!(endless, Err(SqlError::TimedOut)));
    }
}
