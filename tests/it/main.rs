//! Tests of the real binary, with real files, processes, SQLite and HTTP.

mod browser;
mod context;
mod crash;
mod delivery;
mod fix;
mod input;
mod local;
mod loops;
mod money;
mod providers;
mod reference;
mod reports;
mod runners;
mod sandbox;
mod scan;
mod scan_triage;
mod schedules;
mod serve;
mod support;
mod tools;
mod verdicts;
mod workers;
