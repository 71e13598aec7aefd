//! The direct tools: what an agent learns about a project without spending a token.

mod error;
mod project;

pub use error::ToolError;
pub use project::{Project, ProjectPath};
