//! What a tree holds, to tell later whether it has moved on.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text;
use crate::tools::{Project, ProjectPath};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    size: u64,
    pub modified: Timestamp,
    pub digest: String,
}

/// The files that ignore files let through.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot(pub BTreeMap<ProjectPath, Seen>);

impl Snapshot {
    /// A file with the size and time that it had in `earlier` is not read again.
    pub fn take(project: &Project, wanted: impl Fn(&ProjectPath) -> bool, earlier: &Self) -> Self {
        let see = |entry: ignore::DirEntry| {
            let path = project.relative(entry.path()).filter(&wanted)?;
            let found = entry.metadata().ok().filter(|found| found.is_file())?;
            let (size, modified) = (found.len(), found.modified().unwrap_or(SystemTime::UNIX_EPOCH).try_into().ok()?);
            let known = earlier.0.get(&path).filter(|seen| (seen.size, seen.modified) == (size, modified)).cloned();
            let digest =
                || project.bytes(&path).ok().flatten().map_or_else(|| format!("{size} {modified}"), text::digest);
            let seen = known.unwrap_or_else(|| Seen { size, modified, digest: digest() });
            Some((path, seen))
        };
        Self(project.walk(&ProjectPath::default()).build().flatten().filter_map(see).collect())
    }

    /// One digest of the content of a whole project.
    pub fn digest_of(project: &Project) -> String {
        let files = Self::take(project, |_| true, &Self::default()).0;
        text::digest(files.iter().map(|(path, seen)| format!("{path}\0{}\0", seen.digest)).collect::<String>())
    }

    pub fn digest(&self, path: &ProjectPath) -> Option<&String> {
        self.0.get(path).map(|seen| &seen.digest)
    }

    /// The files that were added, changed or deleted since `earlier`.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a ProjectPath> {
        let deleted = earlier.0.keys().filter(|path| !self.0.contains_key(path));
        self.0.keys().filter(|path| self.digest(path) != earlier.digest(path)).chain(deleted)
    }
}
