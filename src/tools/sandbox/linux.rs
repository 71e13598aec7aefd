//! Starts a command under Landlock, which guards files and signals, and seccomp, which guards the network.
//!
//! Neither needs a user namespace, so both work in containers and on Ubuntu 24.04.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{io, process, thread};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use tokio::process::Child;

use super::filter::{self, Filter};
use super::gate::{Gate, Network};
use super::places::OpenPaths;
use super::{Confined, Containment, Environment, Sandbox, home, supervisor};

/// The capabilities with which root could get around the rules: DAC_READ_SEARCH, NET_ADMIN, NET_RAW, SYS_MODULE,
/// SYS_RAWIO, SYS_PTRACE, SYS_ADMIN, SYS_BOOT, SYS_TIME, PERFMON and BPF.
const WAYS_AROUND: [libc::c_ulong; 11] = [2, 12, 13, 16, 17, 19, 21, 22, 25, 38, 39];

pub fn status(network: Network) -> Containment {
    // Before its second version, Landlock forbids every move between folders, which breaks ordinary builds.
    if Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::Refer).is_err() {
        return Containment::None { why: "this kernel lacks Landlock (Linux 5.19 or later)".into() };
    }
    match (filter::strongest(), network) {
        (None, _) => Containment::None { why: "this system allows no seccomp filter".into() },
        (_, Network::Open) => Containment::Landlock { tcp: true, loopback: true },
        (Some(filter), _) => {
            Containment::Landlock { tcp: false, loopback: filter == Filter::Supervised && network == Network::Loopback }
        }
    }
}

pub fn spawn(sandbox: &Sandbox, mut command: process::Command, mut env: Environment) -> io::Result<(Child, Confined)> {
    let temporary = tempfile::Builder::new().prefix("runner-").tempdir()?;
    let places = OpenPaths::new(sandbox, &env, temporary.path());
    let (network, confined) = (sandbox.settings.network(sandbox.purpose), Confined::default());
    let gate = Gate::new(network, sandbox, &places, confined.refused.clone());
    home::move_in(sandbox, &places, temporary.path(), &mut env);

    let mut rules = Some(rules(&places.readable(), &places.writable()).map_err(io::Error::other)?);
    let enter = move || {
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
    unsafe { command.envs(env).pre_exec(enter) };

    // A filter binds the thread that installs it and that thread's children, so the command gets a thread of its own.
    let filter = filter::strongest().filter(|filter| *filter == Filter::Supervised || network != Network::Open);
    let runtime = tokio::runtime::Handle::current();
    let start = move || {
        let (_runtime, listener) = (runtime.enter(), filter.map(filter::install).transpose()?.flatten());
        Ok::<_, io::Error>((tokio::process::Command::from(command).spawn()?, listener))
    };
    let (child, listener) = thread::spawn(start).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    if let Some(listener) = listener {
        thread::spawn(move || supervisor::supervise(&listener, &gate));
    }
    Ok((child, Confined { _temporary: Some(temporary), ..confined }))
}

fn rules(readable: &[PathBuf], writable: &[PathBuf]) -> Result<RulesetCreated, RulesetError> {
    let all = AccessFs::from_all(ABI::V3);
    // Names can be listed everywhere, because tools look for their settings in every folder above the project.
    (Ruleset::default().handle_access(all)?.scope(Scope::Signal)?.create()?)
        .add_rules(path_beneath_rules([Path::new("/")], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(ABI::V3)))?
        .add_rules(path_beneath_rules(writable, all & !(AccessFs::MakeBlock | AccessFs::MakeChar)))
}
