//! The direct tools: what an agent learns about a project without spending a token.

mod change;
mod error;
mod process;
mod project;
mod sandbox;

pub(crate) use change::Change;
pub use error::ToolError;
pub(crate) use process::end_leftovers;
pub use process::{Command, Exit, Output};
pub use project::{Project, ProjectPath};
pub(crate) use sandbox::{Containment, Sandbox, SandboxSettings};
