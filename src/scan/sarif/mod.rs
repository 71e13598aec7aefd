//! SARIF 2.1.0: written as GitHub needs it, and read from other scanners.

mod read;
mod write;

pub use read::import;
pub(super) use write::line_hashes;
pub use write::report;
