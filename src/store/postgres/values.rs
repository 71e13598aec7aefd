//! The shared SQL and its values, in PostgreSQL's terms.

use std::borrow::Cow;
use std::error::Error;
use std::sync::LazyLock;

use regex::Regex;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::columns::Value;
use crate::store::sql::fill_places;

type Outcome<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// PostgreSQL takes no NUL in text, and none written as an escape in JSON. They are stored as these marks, which
/// begin with a code point that Unicode keeps for such use, and which leave JSON valid.
const MARKS: [(&str, &str); 3] = [("\u{ffff}", "\u{ffff}1"), ("\0", "\u{ffff}0"), ("\\u0000", "\\u0001\u{ffff}2")];

fn replace<'a>(text: Cow<'a, str>, (from, to): (&str, &str)) -> Cow<'a, str> {
    if text.contains(from) { text.replace(from, to).into() } else { text }
}

fn stored(text: &str) -> Cow<'_, str> {
    MARKS.into_iter().fold(text.into(), replace)
}

fn original(text: &str) -> Cow<'_, str> {
    MARKS.into_iter().rev().map(|(plain, mark)| (mark, plain)).fold(text.into(), replace)
}

/// A NULL is written out, because it has no type to declare.
pub fn translate(sql: &str, params: &[Value]) -> String {
    static HINT: LazyLock<Regex> = LazyLock::new(|| Regex::new(" INDEXED BY [a-z_]+").expect("it is valid"));
    fill_places(&HINT.replace_all(sql, "").replace("+state", "(state || '')"), |number| match params.get(number - 1) {
        Some(Value::Null) => "NULL".into(),
        Some(Value::Integers(_) | Value::Texts(_)) => format!("SELECT unnest(${number}) AS value"),
        _ => format!("${number}"),
    })
}

pub fn typed<'a>(params: &'a [Value]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    let kind = |value: &Value| match value {
        Value::Bool(_) => Type::BOOL,
        Value::Integer(_) => Type::INT8,
        Value::Real(_) => Type::FLOAT8,
        Value::Null | Value::Text(_) => Type::TEXT,
        Value::Bytes(_) => Type::BYTEA,
        Value::Integers(_) => Type::INT8_ARRAY,
        Value::Texts(_) => Type::TEXT_ARRAY,
    };
    params.iter().map(|value| (value as _, kind(value))).collect()
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut bytes::BytesMut) -> Outcome<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Bool(truth) => truth.to_sql(kind, out),
            Self::Integer(number) => number.to_sql(kind, out),
            Self::Real(number) => number.to_sql(kind, out),
            Self::Text(text) => stored(text).to_sql(kind, out),
            Self::Bytes(bytes) => bytes.to_sql(kind, out),
            Self::Integers(list) => list.to_sql(kind, out),
            Self::Texts(list) => Vec::from_iter(list.iter().map(|text| stored(text))).to_sql(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Outcome<Self> {
        Ok(match *kind {
            Type::BOOL => Self::Bool(FromSql::from_sql(kind, raw)?),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Integer(FromSql::from_sql(kind, raw)?),
            Type::FLOAT8 => Self::Real(FromSql::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(original(str::from_utf8(raw)?)),
            Type::BYTEA => Self::Bytes(raw),
            _ => return Err(format!("a {kind} needs a CAST").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Outcome<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn any_text_is_stored_without_nul_and_comes_back(text in "(\0|\u{ffff}|\\\\|u0000|u0001|0|1|2|\u{1})*") {
        let json = serde_json::to_string(&text).unwrap();
        for plain in [&text, &json] {
            assert!(!stored(plain).contains('\0') && original(&stored(plain)) == **plain);
        }
        assert!(!serde_json::from_str::<String>(&stored(&json)).unwrap().contains('\0'));
    }
}
