//! Waiting for git, which can hang on a dead network drive or print without end.

use std::io::{self, Read};
use std::process::{Child, Output};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio_util::sync::CancellationToken;

/// Git always gets this long, so that a cancellation does not cut a quick write in half.
const TICK: Duration = Duration::from_millis(500);

#[derive(Debug, Clone)]
pub struct Limits {
    pub time: Duration,
    /// Of each stream.
    pub bytes: u64,
    pub cancel: CancellationToken,
}

/// The output of `git`, which leads its own process group. Past a limit, the group is ended.
pub fn within(limits: &Limits, mut git: Child) -> io::Result<Output> {
    let (group, most, started) = (Pid::from_child(&git), limits.bytes, Instant::now());
    let (done, ended) = channel();
    let (stdout, stderr) = (git.stdout.take(), git.stderr.take());
    thread::spawn(move || {
        let stderr = thread::spawn(move || read(stderr, most));
        let stdout = read(stdout, most);
        let (status, stderr) = (git.wait(), stderr.join().unwrap_or(Ok(Vec::new())));
        done.send(status.and_then(|status| Ok(Output { status, stdout: stdout?, stderr: stderr? })))
    });
    let why = loop {
        match ended.recv_timeout(TICK.min(limits.time)) {
            Ok(output) => return output,
            Err(RecvTimeoutError::Disconnected) => break io::Error::other("its output was lost"),
            Err(_) if limits.cancel.is_cancelled() => break io::Error::new(io::ErrorKind::Interrupted, "cancelled"),
            Err(_) if started.elapsed() >= limits.time => {
                break io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {:?}", limits.time));
            }
            Err(_) => {}
        }
    };
    // SIGTERM comes first, so that git removes its lock files.
    let _ = kill_process_group(group, Signal::TERM);
    if ended.recv_timeout(TICK).is_err() {
        let _ = kill_process_group(group, Signal::KILL);
    }
    Err(why)
}

/// Closing the pipe early ends a git that prints too much.
fn read(stream: Option<impl Read>, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.map(|stream| stream.take(most + 1).read_to_end(&mut bytes)).transpose()?;
    if bytes.len() as u64 > most {
        return Err(io::Error::other(format!("it printed more than {} MiB", most >> 20)));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    fn run(script: &str, time: Duration) -> io::Result<Output> {
        let child = Command::new("sh").args(["-c", script]).stdout(Stdio::piped()).process_group(0).spawn()?;
        within(&Limits { time, bytes: 1 << 20, cancel: CancellationToken::new() }, child)
    }

    #[test]
    fn a_hang_and_a_flood_are_ended_and_an_ordinary_answer_is_not() {
        let hang = run("trap '' TERM; sleep 600", Duration::from_millis(50));
        assert_eq!(hang.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert!(run("yes", Duration::MAX).unwrap_err().to_string().contains("more than 1 MiB"));
        assert_eq!(run("sleep 0.6; echo late", Duration::MAX).unwrap().stdout, b"late\n");
    }
}
