//! Closing a path inside an open folder, by mounting over it where only the command can see.
//!
//! Landlock then forbids the command to undo the mounts.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null;

use libc::{MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY, MS_BIND, MS_PRIVATE, MS_RDONLY, MS_REC};
use rustix::fs::{Mode, OFlags};
use rustix::process::{getegid, geteuid};

use super::places::Places;

#[derive(Clone, Copy)]
enum Cover {
    Writable,
    ReadOnly,
    HiddenFolder,
    HiddenFile,
}

#[derive(Clone)]
pub struct Mounts {
    /// A path comes before the folders above it, whose mounts take its own along.
    covers: Vec<(CString, Cover)>,
    /// The files, and their texts, that keep the user's identity in a new user namespace.
    identity: [(&'static CStr, String); 3],
    dir: CString,
}

impl Mounts {
    /// Mounts for git's places and for all that is closed inside `folders`. `None` if none is needed or allowed.
    pub fn covering(places: &Places, folders: &[&PathBuf], dir: &Path) -> Option<Self> {
        let mut covers = std::collections::BTreeMap::new();
        for closed in folders.iter().flat_map(|folder| places.closed_in(folder)) {
            let inside: Vec<_> = places.open().filter(|open| open.starts_with(closed)).collect();
            let cover = match places.hidden.contains(closed) {
                true if !inside.is_empty() => return None,
                true if closed.is_dir() => Cover::HiddenFolder,
                true => Cover::HiddenFile,
                false if inside.contains(&closed) => continue,
                false => Cover::ReadOnly,
            };
            covers.insert(closed, cover);
            covers.extend(inside.into_iter().map(|open| (open, Cover::Writable)));
        }
        for place in places.git.iter().filter(|place| places.open().any(|open| place.starts_with(open))) {
            covers.entry(place).or_insert(Cover::ReadOnly);
        }
        if covers.is_empty() && folders.is_empty() {
            return None;
        }
        let name = |path: &Path| CString::new(path.as_os_str().as_bytes()).ok();
        let same = |id: u32| format!("{id} {id} 1");
        let mounts = Self {
            covers: covers.into_iter().rev().filter_map(|(path, cover)| Some((name(path)?, cover))).collect(),
            identity: [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", same(geteuid().as_raw())),
                (c"/proc/self/gid_map", same(getegid().as_raw())),
            ],
            dir: name(dir)?,
        };
        let (trial, mut command) = (mounts.clone(), Command::new("/bin/sh"));
        // SAFETY: `enter` makes only system calls.
        unsafe { command.args(["-c", ":"]).env_clear().pre_exec(move || trial.enter()) };
        command.status().is_ok().then_some(mounts)
    }

    /// Runs between fork and exec, so it must not allocate.
    pub fn enter(&self) -> io::Result<()> {
        // SAFETY: `unshare` takes no pointer.
        let unshare = |flags| checked(unsafe { libc::unshare(flags) });
        if unshare(libc::CLONE_NEWNS).is_err() {
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS)?;
            for (file, text) in &self.identity {
                rustix::io::write(rustix::fs::open(*file, OFlags::WRONLY, Mode::empty())?, text.as_bytes())?;
            }
        }
        mount(c"none", c"/", MS_REC | MS_PRIVATE)?;
        for (path, cover) in &self.covers {
            match cover {
                Cover::Writable => mount(path, path, MS_BIND | MS_REC)?,
                Cover::ReadOnly => mount(path, path, MS_BIND | MS_REC).and_then(|()| set(path, MOUNT_ATTR_RDONLY))?,
                Cover::HiddenFolder => mount(c"tmpfs", path, MS_RDONLY)?,
                // A device on a mount that forbids devices cannot be opened at all.
                Cover::HiddenFile => {
                    mount(c"/dev/null", path, MS_BIND).and_then(|()| set(path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV))?
                }
            }
        }
        // The working folder still lies under the new mounts.
        Ok(rustix::process::chdir(&*self.dir)?)
    }
}

fn mount(source: &CStr, target: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    // SAFETY: the strings outlive the call. The file system's type is ignored unless the mount is a new one.
    checked(unsafe { libc::mount(source.as_ptr(), target.as_ptr(), c"tmpfs".as_ptr(), flags, null()) })
}

fn set(mount: &CStr, attributes: u64) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: the string and the structure outlive the call, and `size` is the structure's.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, mount.as_ptr(), 0, &change, size) })
}

fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
