//! Makes a folder of a private copy equal to the original's, writing only what differs.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ignore::{Walk, WalkBuilder};

use crate::tools::atomic;

pub struct Mirror<'a> {
    /// The roots of the project and of its copy.
    pub original: &'a Path,
    pub copy: &'a Path,
}

impl Mirror<'_> {
    /// Source files, compared by content. What changes gets a later time, so that the copy's build caches notice.
    pub fn sources(&self, originals: Walk, copies: Walk) -> io::Result<()> {
        self.sync(originals, copies, |from, to| {
            let (original, copy) = (from.metadata()?, to.metadata().ok());
            let same = match &copy {
                Some(copy) if copy.len() == original.len() && copy.len() > crate::tools::MAX_FILE_BYTES => {
                    copy.modified()? >= original.modified()?
                }
                Some(copy) => copy.len() == original.len() && fs::read(from)? == fs::read(to)?,
                None => false,
            };
            match copy {
                Some(copy) if same && copy.permissions() == original.permissions() => Ok(()),
                Some(_) if original.len() <= crate::tools::MAX_FILE_BYTES => {
                    atomic::replace(to, &fs::read(from)?, None, 0)
                        .and_then(|_| fs::set_permissions(to, original.permissions()))
                }
                _ => remove(to).and_then(|()| fs::copy(from, to).map(drop)),
            }
        })
    }

    /// Installed things, which are many and are compared by time. Files that name the original tree are made to name
    /// the copy: a virtual environment's scripts, and the pointers of editable installs.
    pub fn installed(&self, relative: &Path) -> io::Result<()> {
        let walk = |root: &Path| WalkBuilder::new(root.join(relative)).standard_filters(false).build();
        self.sync(walk(self.original), walk(self.copy), |from, to| {
            let modified = from.metadata()?.modified()?;
            if to.metadata().and_then(|copy| copy.modified()).is_ok_and(|copied| copied == modified) {
                return Ok(());
            }
            remove(to)?;
            fs::copy(from, to)?;
            if may_point_back(from)
                && let Ok(text) = fs::read_to_string(from)
                && let Some(moved) = self.repoint(&text)
            {
                atomic::replace(to, moved.as_bytes(), None, 0)?;
            }
            File::open(to)?.set_modified(modified)
        })
    }

    /// `text` with each path in the original turned into the same path in the copy, if there is any.
    pub fn repoint(&self, text: &str) -> Option<String> {
        let (original, copy) = (self.original.to_str()?, self.copy.to_str()?);
        let (mut moved, mut done) = (String::new(), 0);
        for (start, _) in text.match_indices(original) {
            let end = start + original.len();
            if !text[end..].starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c)) {
                moved.extend([&text[done..start], copy]);
                done = end;
            }
        }
        (done > 0).then(|| moved + &text[done..])
    }

    fn sync(&self, originals: Walk, copies: Walk, file: impl Fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
        let mut wanted = HashSet::new();
        for entry in originals.flatten() {
            let (Ok(relative), Some(kind)) = (entry.path().strip_prefix(self.original), entry.file_type()) else {
                continue;
            };
            let to: PathBuf = self.copy.join(relative).components().collect();
            // Tests may have left a link here, and nothing is ever written through one.
            if to.symlink_metadata().is_ok_and(|there| there.file_type() != kind) {
                remove(&to)?;
            }
            if kind.is_dir() {
                fs::create_dir_all(&to)?;
            } else if kind.is_symlink() {
                let target = fs::read_link(entry.path())?;
                let target = target.strip_prefix(self.original).map_or(target.clone(), |inside| self.copy.join(inside));
                if fs::read_link(&to).ok().as_ref() != Some(&target) {
                    remove(&to).and_then(|()| symlink(target, &to))?;
                }
            } else if kind.is_file() {
                file(entry.path(), &to)?;
            }
            wanted.insert(to);
        }
        let extras: Vec<PathBuf> =
            copies.flatten().map(ignore::DirEntry::into_path).filter(|path| !wanted.contains(path)).collect();
        extras.iter().try_for_each(|extra| remove(extra))
    }
}

fn may_point_back(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_script = path.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"));
    is_script
        || name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || name.contains("_editable_")
        || name == "direct_url.json"
}

/// Removes whatever is there, if anything.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
