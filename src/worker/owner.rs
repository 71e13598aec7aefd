//! Who is alive. A worker holds a lock on a file of its own, which the system drops when the process is really gone:
//! a slow worker is never taken for dead, and a reused process id fools nobody.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

const ONE_TASK: &str = ".one";

pub struct Owner {
    pub name: String,
    path: PathBuf,
    _lock: File,
}

fn folder(database: &Path) -> PathBuf {
    format!("{}-workers", database.display()).into()
}

impl Owner {
    pub fn new(database: &Path, one_task: bool) -> io::Result<Self> {
        let folder = folder(database);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        sweep(database)?;
        let random = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let name = format!("{}-{random:x}{}", std::process::id(), if one_task { ONE_TASK } else { "" });
        let path = folder.join(&name);
        let lock = File::create_new(&path)?;
        lock.lock()?;
        Ok(Self { name, path, _lock: lock })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Whether the worker has exited. If its lock cannot be checked, assume that it is alive.
pub fn is_gone(database: &Path, name: &str) -> bool {
    match File::open(folder(database).join(name)) {
        Ok(file) => file.try_lock_shared().is_ok(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

/// Whether this worker will go on to the tasks that wait behind the one it has.
pub fn works_the_queue(name: &str) -> bool {
    !name.ends_with(ONE_TASK)
}

/// Removes the files of killed workers. A young file may be one that is about to be locked.
fn sweep(database: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder(database))?.flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|made| made.elapsed().ok());
        if age > Some(Duration::from_secs(3600)) && is_gone(database, &entry.file_name().to_string_lossy()) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
