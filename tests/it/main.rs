//! Tests of the real binary, with real files, processes, SQLite and HTTP.

mod browser;
mod context;
mod crash;
mod delivery;
mod files;
mod fix;
mod git;
mod input;
mod local;
mod loops;
mod money;
mod pauses;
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
mod writes;
