use std::path::Path;

use super::*;

async fn pid_in(file: &Path) -> String {
    loop {
        match std::fs::read_to_string(file) {
            Ok(text) if text.ends_with('\n') => return text.trim().to_owned(),
            _ => sleep(Duration::from_millis(5)).await,
        }
    }
}

#[cfg(target_os = "linux")]
fn is_running(pid: &str) -> bool {
    std::fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| !line.is_empty())
}

#[cfg(not(target_os = "linux"))]
fn is_running(pid: &str) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "state=", "-p", pid.trim()]).output().unwrap().stdout;
    state.first().is_some_and(|letter| *letter != b'Z')
}

#[tokio::test]
async fn the_status_and_both_streams_come_back() {
    let output = Command::shell("cat; echo err >&2; exit 3").stdin("in").run().await.unwrap();
    assert_eq!((output.exit, &*output.stdout, &*output.stderr), (Exit::Code(3), "in", "err\n"));
    assert_eq!(Command::shell("kill -9 $$").run().await.unwrap().exit, Exit::Signal(9));
}

#[tokio::test]
async fn a_missing_program_is_an_error_that_names_it() {
    let error = Command::program(["no-such-program"]).run().await.unwrap_err();
    assert_eq!(error.to_string(), "no-such-program does not exist");
}

#[tokio::test]
async fn there_is_no_terminal_and_no_input_and_ci_is_set() {
    let output = Command::shell("read line || echo closed $CI; (: </dev/tty) || echo none").run().await.unwrap();
    assert_eq!(output.stdout, "closed true\nnone\n");
}

#[tokio::test]
async fn provider_keys_never_reach_the_command() {
    let names = ["ANTHROPIC_API_KEY", "OPENAI_BASE_URL", "GROQ_API_KEY", "OWN_KEY", "HF_HOME"];
    let command = names.iter().fold(Command::shell("env | grep =probe"), |command, name| command.env(name, "probe"));
    assert_eq!(command.without("OWN_KEY").run().await.unwrap().stdout, "HF_HOME=probe\n");
}

#[tokio::test]
async fn long_output_keeps_its_head_and_tail() {
    let output = Command::shell("seq 200000").output_limit(100).run().await.unwrap();
    assert!(output.truncated && output.stdout.len() < 150);
    assert!(output.stdout.starts_with("1\n2\n") && output.stdout.ends_with("199999\n200000\n"));
}

#[tokio::test]
async fn a_child_that_keeps_the_pipe_open_ends_with_the_command() {
    let output = Command::shell("env -i sleep 600 & echo $!").run().await.unwrap();
    assert!(output.exit.success() && !is_running(&output.stdout));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_that_left_the_group_ends_too() {
    let output = Command::shell("setsid sh -c 'echo $$; sleep 600; :' & sleep 0.2").run().await.unwrap();
    assert!(!is_running(&output.stdout));
}

#[tokio::test]
async fn a_time_out_ends_even_a_command_that_ignores_sigterm() {
    let command = Command::shell("trap '' TERM; sleep 600 & echo $!; wait").timeout(Duration::from_millis(300));
    let output = command.run().await.unwrap();
    assert!(output.exit == Exit::TimedOut && !is_running(&output.stdout));
}

#[tokio::test]
async fn cancelling_dropping_and_recovery_each_end_the_grandchildren() {
    for way in ["cancel", "drop", "recover"] {
        let dir = tempfile::tempdir().unwrap();
        let (cancel, mark) = (CancellationToken::new(), dir.path().display().to_string());
        let command = Command::shell("sleep 600 & echo $! > pid; wait").dir(dir.path()).mark(&mark);
        let running = tokio::spawn(command.cancel(cancel.clone()).run());
        let pid = pid_in(&dir.path().join("pid")).await;
        match way {
            "cancel" => cancel.cancel(),
            "drop" => running.abort(),
            _ => end_leftovers(&mark),
        }
        let _ = running.await;
        assert!(!is_running(&pid), "{way}");
    }
}
