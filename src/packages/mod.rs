//! A project's dependencies: what an edit changes about them, and how each package manager installs them.

mod declared;
mod managers;

pub use declared::{
    Dependency, built_from_source, changed, changes_the_build, declared, locked_python_packages, removes_any,
};
pub use managers::{Manager, complaint, download, is_outage};
