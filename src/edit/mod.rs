//! From a reply to changed files and back, in separate steps: parse, plan, apply, roll back.

mod apply;
mod fenced;
mod indent;
mod json;
mod locate;
mod merge;
mod parse;
mod patch;
mod placeholder;
mod plan;
mod rename;
mod splice;
mod syntax;
#[cfg(test)]
mod tests;
mod thinking;

pub use apply::Journal;
pub use fenced::parse_fenced;
pub use merge::{joined, merge, rebase, rebase_what_fits, reversed};
pub use parse::{MAX_REPLY_BYTES, Operation, Proposal, Status, parse};
pub use patch::{diff, patch};
pub use plan::{plan, refused, untouched};
pub use syntax::{Complaint, check_syntax, syntax_error};
pub use thinking::without_thinking;

/// After this long a diff settles for a longer answer, which is still right.
const DIFF_PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);
