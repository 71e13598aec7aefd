//! Tests of the real binary, with real files, processes, SQLite and HTTP.

mod fix;
mod runners;
mod sandbox;
mod support;
mod verdicts;
