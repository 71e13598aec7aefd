//! Tests of the real binary, with real files, processes, SQLite and HTTP.

mod fix;
mod support;
