//! Landlock rules for a set of places.
//!
//! Landlock only opens, and opens all that lies below a folder. To keep one path closed, its siblings and those of
//! the folders above it are opened one by one. Nothing new can then be made in those folders, which is too much to
//! ask of the project and of `/tmp`: there the closed path is covered by a mount, where the system allows that.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{fs, io, process};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, RulesetStatus, path_beneath_rules,
};
use tempfile::TempDir;

use super::mounts::Mounts;
use super::places::Places;
use super::{Containment, Purpose};

/// The capabilities with which root could read around the rules, such as the keys in our own `/proc/PID/environ`:
/// DAC_READ_SEARCH, SYS_MODULE, SYS_RAWIO, SYS_ADMIN, PERFMON and BPF.
const WAYS_AROUND: [libc::c_ulong; 6] = [2, 16, 17, 21, 38, 39];

pub fn status(purpose: Purpose, tcp: bool) -> Containment {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let can_close_tcp = strict().handle_access(AccessNet::ConnectTcp).is_ok();
    // Before its second version, Landlock forbids every move between folders, which breaks ordinary builds.
    if strict().handle_access(AccessFs::Refer).is_err() {
        Containment::None { why: "this kernel lacks Landlock (Linux 5.19 or later)".into() }
    } else if purpose == Purpose::Tests {
        Containment::Landlock { tcp: tcp || !can_close_tcp }
    } else if can_close_tcp {
        Containment::Landlock { tcp: false }
    } else {
        Containment::None { why: "this kernel cannot turn TCP off (Linux 6.7 or later)".into() }
    }
}

pub fn confine(command: &mut process::Command, places: Places, tcp: bool) -> io::Result<Option<TempDir>> {
    let crowded = |folder: &&PathBuf| !places.closed_in(folder).is_empty();
    let crowded: Vec<&PathBuf> = places.project.iter().chain(&places.temporary).filter(crowded).collect();
    let dir = command.get_current_dir().unwrap_or(Path::new("/"));
    let mounts = Mounts::covering(&places, &crowded, dir);

    let mut writable = Vec::new();
    for folder in places.open().filter(|folder| !places.hidden.contains(folder)) {
        if mounts.is_some() && crowded.contains(&folder) {
            writable.push(folder.clone());
        } else {
            writable.extend(all_but(folder, &places.closed_in(folder)));
        }
    }
    let own_temp = places.temporary.is_empty() || !crowded.is_empty() && mounts.is_none();
    let scratch = own_temp.then(|| tempfile::Builder::new().prefix("runner-").tempdir()).transpose()?;
    if let Some(scratch) = &scratch {
        command.env("TMPDIR", scratch.path());
        writable.push(scratch.path().to_owned());
    }

    let readable = all_but(Path::new("/"), &places.hidden.iter().collect::<Vec<_>>());
    let mut rules = Some(rules(&readable, &writable, tcp).map_err(io::Error::other)?);
    let enter = move || {
        mounts.as_ref().map_or(Ok(()), Mounts::enter)?;
        for capability in WAYS_AROUND {
            // SAFETY: no pointer is passed. It fails for an ordinary user, who has none of them anyway.
            unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
        }
        match rules.take().map(RulesetCreated::restrict_self) {
            Some(Ok(status)) if status.ruleset != RulesetStatus::NotEnforced => Ok(()),
            _ => Err(io::ErrorKind::PermissionDenied.into()),
        }
    };
    // SAFETY: between fork and exec this makes only system calls, on data that was built beforehand.
    unsafe { command.pre_exec(enter) };
    Ok(scratch)
}

fn rules(readable: &[PathBuf], writable: &[PathBuf], tcp: bool) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(ABI::V3);
    let mut ruleset = Ruleset::default().handle_access(all)?;
    if !tcp {
        ruleset = ruleset.handle_access(AccessNet::BindTcp | AccessNet::ConnectTcp)?;
    }
    // Names can be listed everywhere, because tools look for their settings in every folder above the project.
    (ruleset.create()?.add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?)
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(writable, all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))
}

/// The fewest paths that cover `folder` and none of `closed`.
fn all_but(folder: &Path, closed: &[&PathBuf]) -> Vec<PathBuf> {
    let (mut open, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        if !closed.iter().any(|closed| closed.starts_with(&path)) {
            open.push(path);
        } else if !closed.contains(&&path) {
            // A rule on a link would open what it points to.
            let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
            pending.extend(entries.filter(|entry| !entry.is_symlink()));
        }
    }
    open
}
