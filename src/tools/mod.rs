//! The direct tools: what an agent learns about a project without spending a token.

mod change;
mod error;
mod project;

pub(crate) use change::Change;
pub use error::ToolError;
pub use project::{Project, ProjectPath};
