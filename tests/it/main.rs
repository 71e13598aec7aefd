//! Tests of the real binary, with real files, processes, SQLite and HTTP.

mod crash;
mod delivery;
mod fix;
mod runners;
mod sandbox;
mod support;
mod verdicts;
mod input;
mod money;
mod schedules;
mod support;
mod tools;
mod workers;
