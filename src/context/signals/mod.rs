//! Each module reads one sort of clue, and notes what it finds as evidence on files and on pieces.

pub mod calls;
pub mod counterparts;
pub mod failing;
pub mod history;
pub mod names;
pub mod neighbours;
pub mod priors;
pub mod references;
pub mod titles;
pub mod wording;
