//! Replacing a file so that it is always whole, and so that every cache notices.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Writes `bytes` beside `path` and renames them over it. An existing file keeps its mode and owner; a new one gets
/// `mode`. The modification time, which is returned, is a whole second later than now, than the old one and than
/// `later_than`: Python's bytecode counts in seconds, and make and Cargo compare with the time of the last build.
pub fn replace(path: &Path, bytes: &[u8], mode: Option<u32>, later_than: i64) -> io::Result<i64> {
    let old = fs::metadata(path).ok();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().cast_signed();
    let second = now.max(later_than).max(old.as_ref().map_or(0, |old| old.mtime())) + 1;
    let mode = old.as_ref().map(|old| old.mode() & 0o7777).or(mode);
    let spare = spare_for(path);
    let write = || {
        fs::create_dir_all(spare.parent().unwrap_or(path))?;
        remove_spare(path);
        let mut file = File::options().write(true).create_new(true).mode(mode.unwrap_or(0o666)).open(&spare)?;
        file.write_all(bytes)?;
        if let Some(old) = &old {
            // Only root may give a file away, and only root needs to.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        if let Some(mode) = mode {
            file.set_permissions(Permissions::from_mode(mode))?;
        }
        file.set_modified(UNIX_EPOCH + Duration::from_secs(second.unsigned_abs()))?;
        file.sync_all()?;
        fs::rename(&spare, path)
    };
    write().map(|()| second).inspect_err(|_| remove_spare(path))
}

/// Removes what a `replace` that was killed may have left beside `path`.
pub fn remove_spare(path: &Path) {
    let _ = fs::remove_file(spare_for(path));
}

fn spare_for(path: &Path) -> PathBuf {
    let name = crate::text::digest(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".runner-{name}.tmp"))
}
