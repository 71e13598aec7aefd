//! Finding a project's tests, reading their results, and reaching a verdict that claims no more than they showed.

mod baseline;
mod compare;
mod evidence;
mod judge;
mod protect;
mod read;
mod report;
mod run;
mod settings;
mod suite;
mod tree;

pub use baseline::Baseline;
pub use evidence::{Author, Evidence, LISTED, Proof, Rejection};
pub use protect::protect;
pub use report::Status;
pub use run::{Event, Tester};
pub use settings::TestSettings;
pub use suite::{Suite, suites};
pub use tree::Results;

use crate::text::pattern;
