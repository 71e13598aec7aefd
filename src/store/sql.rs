//! One way to run SQL on both databases.
//!
//! Write what both understand, with `?` or `?1` for values. Beyond that:
//! - A [`List`](super::columns::List) stands for a subquery with the column `value`: `id IN (?)`.
//! - `->`, `->>`, `json_patch` and `total` work on both, because the PostgreSQL schema defines them. There `->>`
//!   always gives text, so `CAST` a number.
//! - `+state` keeps either planner from using an index on the state. `INDEXED BY` is dropped for PostgreSQL.
//! - Where the two must differ, use [`Db::pick`].

use std::borrow::Cow;
use std::fmt::Write;

use rusqlite::types::{ToSqlOutput, ValueRef};

use super::columns::{Column, Param, Value};
use super::error::Trouble;
use super::postgres;

pub type Result<T> = std::result::Result<T, Trouble>;
pub type Params<'a> = &'a [&'a dyn Param];

macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$(&$value as &dyn $crate::store::columns::Param),*] as $crate::store::sql::Params
    };
}
pub(super) use params;

/// A connection, for the time of one `read` or `write`.
#[derive(Clone, Copy)]
pub enum Db<'a> {
    Sqlite(&'a rusqlite::Connection),
    Postgres(&'a postgres::Link),
}

pub enum Row<'a> {
    Sqlite(&'a rusqlite::Row<'a>),
    Postgres(&'a tokio_postgres::Row),
}

impl Db<'_> {
    pub fn pick<T>(self, sqlite: T, postgres: T) -> T {
        if matches!(self, Self::Sqlite(_)) { sqlite } else { postgres }
    }

    /// Returns how many rows it changed.
    pub fn execute(self, sql: &str, params: Params) -> Result<usize> {
        let values = values(params)?;
        match self {
            Self::Sqlite(connection) => {
                Ok(connection.prepare_cached(&for_sqlite(sql, &values))?.execute(rusqlite::params_from_iter(values))?)
            }
            Self::Postgres(link) => link.execute(sql, &values),
        }
    }

    pub fn run(self, sql: &str, params: Params) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    /// Visits each row. If the connection breaks, none has been visited.
    pub fn each(self, sql: &str, params: Params, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let values = values(params)?;
        match self {
            Self::Sqlite(connection) => {
                let mut statement = connection.prepare_cached(&for_sqlite(sql, &values))?;
                let mut rows = statement.query(rusqlite::params_from_iter(values))?;
                while let Some(row) = rows.next()? {
                    visit(&Row::Sqlite(row))?;
                }
                Ok(())
            }
            Self::Postgres(link) => link.query(sql, &values)?.iter().try_for_each(|row| visit(&Row::Postgres(row))),
        }
    }

    pub fn rows<T>(self, sql: &str, params: Params, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, params, |row| read(row).map(|one| rows.push(one))).map(|()| rows)
    }

    /// For a query that always gives one row.
    pub fn row<T>(self, sql: &str, params: Params, read: impl Fn(&Row) -> Result<T>) -> Result<T> {
        self.rows(sql, params, read)?.pop().ok_or_else(|| Trouble::value("a query gave no row"))
    }

    /// The first column of every row.
    pub fn column<T: Column>(self, sql: &str, params: Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    /// For a query that always gives one value.
    pub fn value<T: Column>(self, sql: &str, params: Params) -> Result<T> {
        self.row(sql, params, |row| row.get(0))
    }

    /// Whether a query gives any row.
    pub fn exists(self, query: &str, params: Params) -> Result<bool> {
        self.value(&format!("SELECT EXISTS ({query})"), params)
    }

    /// Waits for other transactions that have locked `name`. SQLite has only one writer anyway.
    pub fn lock(self, name: &str) -> Result<()> {
        self.pick(None, Some("SELECT pg_advisory_xact_lock(?)"))
            .map_or(Ok(()), |sql| self.run(sql, params![postgres::lock_key(name)]))
    }
}

/// A column's name or place.
pub trait Index: rusqlite::RowIndex + tokio_postgres::row::RowIndex + std::fmt::Display + Copy {}
impl Index for usize {}
impl Index for &str {}

impl Row<'_> {
    pub fn get<T: Column>(&self, index: impl Index) -> Result<T> {
        let value = match self {
            Self::Sqlite(row) => match row.get_ref(index)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) => Value::Real(number),
                ValueRef::Text(text) => Value::Text(str::from_utf8(text).map_err(Trouble::value)?.into()),
                ValueRef::Blob(bytes) => Value::Bytes(bytes),
            },
            Self::Postgres(row) => row.try_get(index)?,
        };
        T::read(value).map_err(|error| Trouble::value(format!("column {index}: {error}")))
    }
}

fn values<'a>(params: Params<'a>) -> Result<Vec<Value<'a>>> {
    params.iter().map(|param| param.value()).collect()
}

/// Replaces each `?` or `?1` by what `fill` makes of its number.
pub fn fill_places(sql: &str, fill: impl Fn(usize) -> String) -> String {
    let mut parts = sql.split('?');
    let (mut filled, mut highest) = (parts.next().unwrap_or_default().to_owned(), 0);
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = part[..part.len() - rest.len()].parse().unwrap_or(highest + 1);
        highest = highest.max(number);
        let _ = write!(filled, "{}{rest}", fill(number));
    }
    filled
}

fn for_sqlite<'a>(sql: &'a str, values: &[Value]) -> Cow<'a, str> {
    let is_list = |value: &Value| matches!(value, Value::Integers(_) | Value::Texts(_));
    if !values.iter().any(is_list) {
        return sql.into();
    }
    let fill = |number: usize| match values.get(number - 1) {
        Some(value) if is_list(value) => format!("SELECT value FROM json_each(?{number})"),
        _ => format!("?{number}"),
    };
    fill_places(sql, fill).into()
}

impl rusqlite::ToSql for Value<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(match self {
            Self::Null => rusqlite::types::Null.into(),
            Self::Bool(truth) => (*truth).into(),
            Self::Integer(number) => (*number).into(),
            Self::Real(number) => (*number).into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Bytes(bytes) => (*bytes).into(),
            Self::Integers(list) => serde_json::json!(list).to_string().into(),
            Self::Texts(list) => serde_json::json!(list).to_string().into(),
        })
    }
}
