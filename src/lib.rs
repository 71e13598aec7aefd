//! `runner` is a queue of coding tasks that can be left alone: code gathers the context, a model is asked once, and
//! the project's tests judge the edit.
//!
//! The library offers the direct [`tools`]. Everything else is reached through the command line.

mod context;
mod edit;
mod error;
mod model;
mod scan;
mod secrets;
mod syntax;
mod task;
mod text;
mod time;
pub mod tools;
mod verify;
