//! Finding and ending everything that a command started.
//!
//! The process group holds most of it. A variable in the environment, set before the spawn and inherited by every
//! child, finds those that left the group, and finds them all after `runner` itself was killed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{self as os, Pid, Signal};
use sha2::{Digest, Sha256};

use super::Environment;

/// The processes of one command. Dropping it kills them, and waits until they are gone.
pub struct Family {
    group: Option<Pid>,
    label: Option<String>,
}

impl Family {
    pub fn new(leader: Option<u32>, label: Option<String>) -> Self {
        Self { group: leader.and_then(|id| Pid::from_raw(id as i32)), label }
    }

    /// Asks the group to stop, so that a suite can take down what it set up.
    pub fn terminate(&self) {
        if let Some(group) = self.group {
            let _ = os::kill_process_group(group, Signal::TERM);
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            // Zombies that nobody reaps stay in the group, so this wait is short.
            repeat(Duration::from_millis(200), || os::kill_process_group(group, Signal::KILL).is_ok());
        }
        if let Some(label) = &self.label {
            end_all(label);
        }
    }
}

/// Ends whatever was started with this mark and is still running, and waits until it is gone.
pub fn end_leftovers(mark: &str) {
    end_all(&format!("{}=", variable(mark)));
}

/// Puts the mark into `env`, and returns the text by which this one command's processes are known.
pub fn label(mark: &str, env: &mut Environment) -> String {
    static COMMANDS: AtomicU64 = AtomicU64::new(0);
    let value = format!("{}.{}.", std::process::id(), COMMANDS.fetch_add(1, Ordering::Relaxed));
    env.insert(variable(mark).into(), value.clone().into());
    format!("{}={value}", variable(mark))
}

/// The mark is in the name, so that a `runner` started by a test adds its own mark and does not replace ours.
fn variable(mark: &str) -> String {
    let digits: String = Sha256::digest(mark)[..8].iter().map(|byte| format!("{byte:02X}")).collect();
    format!("RUNNER_MARK_{digits}")
}

fn end_all(label: &str) {
    repeat(Duration::from_secs(5), || {
        let found: Vec<Pid> = carrying(label).into_iter().filter(|pid| *pid != os::getpid()).collect();
        for &pid in &found {
            // Its group may hold children that cleared their environment.
            if let Some(group) = os::getpgid(Some(pid)).ok().filter(|group| *group != os::getpgrp()) {
                let _ = os::kill_process_group(group, Signal::KILL);
            }
            let _ = os::kill_process(pid, Signal::KILL);
        }
        !found.is_empty()
    });
}

fn repeat(at_most: Duration, mut again: impl FnMut() -> bool) {
    let started = Instant::now();
    while again() && started.elapsed() < at_most {
        sleep(Duration::from_millis(5));
    }
}

#[cfg(target_os = "linux")]
fn carrying(label: &str) -> Vec<Pid> {
    let marked = |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = std::fs::read(entry.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).any(|variable| variable.starts_with(label.as_bytes())).then_some(pid)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect()
}

#[cfg(not(target_os = "linux"))]
fn carrying(label: &str) -> Vec<Pid> {
    let listing = std::process::Command::new("/bin/ps").args(["-xwwE", "-o", "pid=,command="]).env_clear().output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    let pid = |line: &str| Pid::from_raw(line.split_whitespace().next()?.parse().ok()?);
    crate::text::decode(&listing).lines().filter(|line| line.contains(label)).filter_map(pid).collect()
}
