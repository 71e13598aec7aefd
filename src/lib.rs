//! `runner` is a queue of coding tasks that can be left alone: code gathers the context, a model is asked once, and
//! the project's tests judge the edit.
//!
//! The library offers the direct [`tools`]. Everything else is reached through the command line.

mod error;
mod syntax;
mod text;
pub mod tools;
