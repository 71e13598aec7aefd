//! Finding a project's tests, reading their results, and reaching a verdict that claims no more than they showed.

mod baseline;

mod checks;
mod compare;
mod evidence;
mod judge;
mod lines;
mod obstacles;
mod protect;
mod read;
mod report;
mod result_files;

mod run;

mod run_cache;
mod suite;
mod trust;

pub use baseline::Baseline;
pub use checks::{Found, find_checks};
pub use evidence::{Author, Evidence, LISTED, Proof, Rejection};
pub use judge::EditToJudge;
pub use lines::Lines;
pub use protect::{Allowed, off_limits, only_gains_cases, protect};
pub use report::Status;

pub use run::{Event, Installed, Tester};

pub use run_cache::TestRunCache;
pub use suite::{Suite, suites, without_gates};

use crate::text::pattern;
