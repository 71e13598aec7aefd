//! How the product's types are written in columns.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Purpose;
use super::error::Trouble;
use super::sql::{Index, Result, Row};
use crate::task::{ProjectId, Severity, State, TaskId, Verdict};
use crate::tools::ProjectPath;

/// What both databases can hold.
#[derive(Debug)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    Integers(Vec<i64>),
    Texts(Vec<&'a str>),
}

/// A type that can be given to a statement.
pub trait Param {
    fn value(&self) -> Result<Value<'_>>;
}

/// A type that can be read from a row.
pub trait Column: Sized {
    fn read(value: Value) -> Result<Self>;
}

macro_rules! param {
    ($($name:ty: |$this:ident| $value:expr;)*) => {$(
        impl Param for $name {
            fn value(&self) -> Result<Value<'_>> {
                let $this = self;
                Ok($value)
            }
        }
    )*};
}

macro_rules! column {
    ($($name:ty: $($pattern:pat => $value:expr),+;)*) => {$(
        impl Column for $name {
            fn read(value: Value) -> Result<Self> {
                match value {
                    $($pattern => Ok($value),)+
                    _ => Err(Trouble::value(concat!("it holds no ", stringify!($name)))),
                }
            }
        }
    )*};
}

macro_rules! as_integer {
    ($($name:ty),*) => {$(
        param! { $name: |number| Value::Integer(i64::try_from(*number).unwrap_or(i64::MAX)); }
        column! { $name: Value::Integer(number) => number.try_into().map_err(Trouble::value)?; }
    )*};
}

macro_rules! as_word {
    ($($name:ty),*) => {$(
        param! { $name: |word| Value::Text(word.to_string().into()); }
        column! { $name: Value::Text(word) => word.parse().map_err(Trouble::value)?; }
    )*};
}

as_integer!(i32, i64, u32, u64, usize);
as_word!(State, Verdict, Purpose, Severity);

/// Many values in one place, as in `id IN (?)`.
pub struct List<'a, T>(pub &'a [T]);

param! {
    bool: |truth| Value::Bool(*truth);
    f64: |number| Value::Real(*number);
    str: |text| Value::Text(text.into());
    String: |text| Value::Text(text.into());
    Vec<u8>: |bytes| Value::Bytes(bytes);
    Timestamp: |moment| Value::Integer(moment.as_millisecond());
    TaskId: |id| Value::Integer(id.0);
    ProjectId: |id| Value::Text(id.as_str().into());
    ProjectPath: |path| Value::Text(path.as_str().into());
    List<'_, TaskId>: |ids| Value::Integers(ids.0.iter().map(|id| id.0).collect());
    List<'_, ProjectId>: |ids| Value::Texts(ids.0.iter().map(ProjectId::as_str).collect());
    List<'_, &str>: |texts| Value::Texts(texts.0.to_vec());
}

column! {
    bool: Value::Bool(truth) => truth, Value::Integer(number) => number != 0;
    f64: Value::Real(number) => number, Value::Integer(number) => number as f64;
    String: Value::Text(text) => text.into_owned();
    Vec<u8>: Value::Bytes(bytes) => bytes.to_vec();
    Timestamp: Value::Integer(ms) => Timestamp::from_millisecond(ms).map_err(Trouble::value)?;
    TaskId: Value::Integer(id) => TaskId(id);
    ProjectId: Value::Text(id) => id.as_ref().into();
    ProjectPath: Value::Text(path) => ProjectPath::trusted(path.into_owned());
}

impl<T: Param + ?Sized> Param for &T {
    fn value(&self) -> Result<Value<'_>> {
        T::value(self)
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Result<Value<'_>> {
        self.as_ref().map_or(Ok(Value::Null), T::value)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value) -> Result<Self> {
        if matches!(value, Value::Null) { Ok(None) } else { T::read(value).map(Some) }
    }
}

pub struct Json<T>(pub T);

impl<T: Serialize> Param for Json<T> {
    fn value(&self) -> Result<Value<'_>> {
        Ok(Value::Text(serde_json::to_string(&self.0).map_err(Trouble::value)?.into()))
    }
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(value: Value) -> Result<Self> {
        let text = if let Value::Text(text) = value { text } else { "null".into() };
        serde_json::from_str(&text).map(Self).map_err(Trouble::value)
    }
}

impl Row<'_> {
    /// NULL reads as JSON's `null`, and so as `None`.
    pub fn json<T: DeserializeOwned>(&self, index: impl Index) -> Result<T> {
        self.get(index).map(|Json(value)| value)
    }
}
