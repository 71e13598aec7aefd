//! A folder outside the project in which a suite can build it. It is kept, so that the next run builds only what changed.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use etcetera::BaseStrategy;

use crate::text;

/// The variable that gives a test command this folder.
pub const VARIABLE: &str = "RUNNER_BUILD";

/// Makes the folder for the sources in `source`, and deletes those whose sources are gone.
pub fn prepare(source: &Path) -> io::Result<PathBuf> {
    // Beside our own cache, which the sandbox closes to tests.
    let all = etcetera::choose_base_strategy().map_err(io::Error::other)?.cache_dir().join("runner-builds");
    let own = all.join(text::digest(source.as_os_str().as_encoded_bytes()));
    fs::create_dir_all(own.join("build"))?;
    if !own.join("source").is_symlink() {
        symlink(source, own.join("source"))?;
    }
    let others = fs::read_dir(&all)?.flatten().map(|entry| entry.path());
    for abandoned in others.filter(|other| other.join("source").is_symlink() && !other.join("source").exists()) {
        // Another worker may be deleting it too.
        fs::remove_dir_all(abandoned).ok();
    }
    Ok(own.join("build"))
}
