//! What, outside the code, keeps tests from saying anything: a missing tool or package, or the sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::Regex;

use super::evidence::listed;
use super::run::{Event, Run, Stage};
use super::{Status, Suite, Tester, pattern};
use crate::task::{Cause, Reason};
use crate::tools::{Command, Containment, Exit, Refused};
use crate::{packages, text};

const LONGEST_DOWNLOAD: Duration = Duration::from_secs(1800);

impl Tester {
    /// Stops a task, before any call, whose run on the old code says nothing about that code.
    pub(super) fn refuse_obstacles(&self, suite: &Suite, run: &Run) -> Result<(), Reason> {
        let obstacle = self.obstacle(suite, run);
        if let Some((what, setting)) = self.sandbox_refusal(run).filter(|_| run.is_red()) {
            let red = listed(run.report.red().map(|(name, _)| name));
            let how = obstacle.unwrap_or(if red.is_empty() { "fails".into() } else { format!("fails in {red}") });
            let message = format!("`{suite}` {how}, and the sandbox refused it {what}");
            return Err(Reason::new(Cause::TestsCannotStart, message).hint(opening(&setting)));
        }
        if let Some(file) = self.tree.lacks.first().filter(|_| run.is_red()) {
            let message = format!("`{suite}` fails in a copy that has only a pointer for {}", file.display());
            return Err(Reason::new(Cause::CopyUnusable, message).hint("`git lfs fetch` gets the real content"));
        }
        let hint = "make that command work, or give another with --test, or go without tests with --no-test";
        obstacle.map_or(Ok(()), |obstacle| {
            Err(Reason::new(Cause::TestsCannotStart, format!("`{suite}` {obstacle}")).hint(hint))
        })
    }

    /// What the sandbox kept from a run that failed, and the line of settings that would open it.
    pub(super) fn sandbox_refusal(&self, run: &Run) -> Option<(String, String)> {
        let failures = run.report.red().map(|(_, case)| &*case.output).filter(|output| !output.is_empty());
        let said =
            Some(Vec::from_iter(failures).join("\n")).filter(|said| !said.is_empty()).unwrap_or(run.output.clone());
        let lacks = |name: &String| {
            let mentions = said
                .lines()
                .filter(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name));
            let is_set_here = self.settings.env.contains_key(name);
            !is_set_here && { mentions }.any(|line| {
                pattern!(r"(?i)KeyError|not set|unset|unbound|missing|required|not defined|undefined|NotPresent")
                    .is_match(line)
            })
        };
        if let Some(name) = self.confinement.sandbox.withheld_variables().into_iter().find(lacks) {
            return Some((format!("the variable {name}"), format!("env = [{}]", quoted(&name))));
        }
        if !matches!(self.confinement.sandbox.status(), Containment::Landlock { .. }) {
            return None;
        }
        let could_not_connect = pattern!(
            r"(?i)permission ?denied|EACCES|EAI_AGAIN|ENOTFOUND|getaddrinfo|name resolution|resolve host|no such host|UnknownHost|fetch failed|(could not|couldn.t|can.t|cannot|failed to) connect|connect(ion)?Error"
        );
        match run.refused.first().filter(|_| could_not_connect.is_match(&said)) {
            Some(Refused::Network(to)) => Some((format!("a connection to {to}"), "tcp = true".into())),
            Some(Refused::Socket(path)) => Some((
                format!("the socket {}", path.display()),
                format!("write = [{}]", quoted(&path.to_string_lossy())),
            )),
            None => said.lines().find_map(|line| self.closed_path(line)),
        }
    }

    /// The path in a line of output that is there for the user, and was closed or hidden for the tests.
    fn closed_path(&self, line: &str) -> Option<(String, String)> {
        let is_denied = pattern!(r"(?i)permission denied|EACCES|read-only file system|AccessDenied").is_match(line);
        let is_missing =
            pattern!(r"(?i)no such file|ENOENT|not found|cannot open|can.t open|does not exist").is_match(line);
        let named = pattern!(r#"['"`‘](~?/[^'"`’]+)['"`’]|(?:^|[\s(=])(~?/[^\s:'"`,)]+)"#).captures_iter(line);
        let names = Vec::from_iter(named.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())));
        let home = std::env::home_dir().unwrap_or_default();
        let is_closed = |name: &&&str| {
            let real = name.strip_prefix("~/").map_or(PathBuf::from(name), |rest| home.join(rest));
            let is_ours =
                real.starts_with(&self.tree.layout.top) || pattern!(r"/runner-\w{6}/|^/(usr/)?bin/").is_match(name);
            !is_ours
                && (is_denied && real.parent().is_some_and(Path::exists)
                    || is_missing && name.starts_with('~') && real.exists())
        };
        let name = names.iter().rfind(is_closed)?;
        let exists = name.starts_with('~') && is_missing || Path::new(name).exists();
        let (key, place) = if exists { ("read", Path::new(name)) } else { ("write", Path::new(name).parent()?) };
        Some((name.to_string(), format!("{key} = [{}]", quoted(&place.to_string_lossy()))))
    }

    /// If the run lacked packages that the project lists, has its package manager download them. Returns whether it did.
    pub(super) async fn download_for(&self, suite: &Suite, run: &Run) -> Result<bool, Reason> {
        let folder = self.project().absolute(&suite.folder);
        let wanted = (!run.exit.success() && run.report.passed() == 0)
            .then(|| packages::download(&folder, &suite.command, &run.output));
        let Some((command, online)) = wanted.flatten().zip(self.downloads.as_ref()) else { return Ok(false) };
        let stage = Stage::Download;
        (self.observe)(Event::Started { stage, command: command.clone() });
        let process =
            online.apply(Command::shell(format!("exec 2>&1\n{command}"))).dir(folder).timeout(LONGEST_DOWNLOAD);
        // A test command keeps its downloads outside the copy, and its reports must not stay for later runs.
        let bare = self.tree.bare();
        let ended =
            if command == suite.command { bare.run(process, &[]).await? } else { bare.prepare(process, &[]).await? };
        (self.observe)(Event::Finished {
            stage,
            command: command.clone(),
            ms: ended.ms,
            output: ended.stdout.clone(),
            reused: false,
        });
        if ended.exit == Exit::Cancelled {
            return Err(crate::workspace::cancelled());
        } else if ended.exit.success() || command == suite.command {
            return Ok(true);
        }
        let message = format!(
            "the packages that `{suite}` needs could not be downloaded: {}",
            packages::complaint(&ended.stdout)
        );
        Err(Reason::new(Cause::TestsCannotStart, message)
            .hint(format!("see whether `{command}` works in the project, and retry")))
    }

    pub(super) fn obstacle(&self, suite: &Suite, run: &Run) -> Option<String> {
        run.obstacle().or_else(|| self.missing_dependency(suite, run))
    }

    /// A module that cannot be found may be the bug, but not if the project lists it as something to install.
    fn missing_dependency(&self, suite: &Suite, run: &Run) -> Option<String> {
        let missing = pattern!(r"(?:No module named|Cannot find (?:module|package)) '([\w@/-]+)'");
        let name = missing.captures(&run.output).filter(|_| run.is_red() && run.report.passed() == 0)?.get(1)?.as_str();
        let manifests = ["package.json", "pyproject.toml", "requirements.txt", "requirements-dev.txt"];
        let manifests =
            manifests.map(|name| fs::read(self.project().absolute(&suite.folder).join(name)).unwrap_or_default());
        let requirement =
            pattern!(r#"(?m)(?:^\s*"?|dependencies = \["|, ")([\w@/.-]+)(?:": "|\[|\s*[<>=~]=|"?,?\]?\s*$|",)"#);
        let is_listed = |manifest: &Vec<u8>| {
            requirement
                .captures_iter(&text::decode(manifest))
                .any(|found| found[1].replace('-', "_").eq_ignore_ascii_case(&name.replace('-', "_")))
        };
        let is_own =
            ["", "src"].iter().any(|place| self.project().absolute(&suite.folder).join(place).join(name).exists());
        (!is_own && manifests.iter().any(is_listed))
            .then(|| format!("cannot start: the dependency `{name}` is not installed"))
    }
}

/// A line about an absolute path that may not be used. Paths in the project are relative by now.
fn refused_path() -> &'static Regex {
    pattern!(
        r#"(?im)^.*((permission denied|read-only file system).*[ '"`]/\w|[ '"`]/\w.*(\s+Caused by:\s+)?(permission denied|read-only file system)).*"#
    )
}

impl Run {
    /// What, outside the code, keeps these tests from saying anything.
    pub(super) fn obstacle(&self) -> Option<String> {
        let report = &self.report;
        if self.exit.success() || report.passed() > 0 {
            return None;
        }
        let missing = pattern!(
            r"(?mx) ^.*(
                No\ module\ named\ '?pytest | can't\ open\ file | Start\ directory\ is\ not\ importable
              | ERROR:\ file\ or\ directory\ not\ found | ERROR:\ not\ found | error:\ unrecognized\ arguments
              | Missing\ script | npm\ (error|ERR!)\ (code\ )?(ENOENT|enoent) | No\ rule\ to\ make\ target\ .(test|check)
              | could\ not\ find\ `Cargo.toml` | error:\ failed\ to\ (download|get|load\ source) | no\ matching\ package
              | no\ such\ command: | no\ test\ target\ named | rustup\ could\ not\ choose | go:\ cannot\ find\ main\ module
              | Could\ not\ resolve\ (dependencies|all) | Plugin\ .*could\ not\ be\ resolved | Non-resolvable\ \w+\ POM
              | Could\ NOT\ find | Bundler::GemNotFound | Could\ not\ find\ gem | (open|opening\ required)\ .*vendor/autoload\.php
              | sh:.*\ (command\ )?not\ found$ | make.*Error\ 12[67]$ ).*"
        );
        let line = missing.find(&self.output).or_else(|| refused_path().find(&self.output)).map(|line| line.as_str());
        let line =
            line.or(matches!(self.exit, Exit::Code(126 | 127)).then(|| self.output.lines().last().unwrap_or_default()));
        if let Some(line) = line.filter(|_| report.red().next().is_none()) {
            return Some(format!("cannot start: {}", text::headline(line, 200)));
        }
        let unreachable = pattern!(r"(?i)connection ?refused|ECONNREFUSED|could not connect to|can't connect to");
        let (_, first) = report.red().next()?;
        let in_setup =
            report.red().all(|(_, case)| case.status == Status::FailedInSetup || unreachable.is_match(&case.output));
        in_setup.then(|| format!("fails in set-up for every test: {}", super::evidence::gist(&first.output)))
    }
}

/// The hint that goes with a refusal by the sandbox.
pub(super) fn opening(setting: &str) -> String {
    let also = if setting.starts_with("read") { " (`write`, if the tests change it)" } else { "" };
    format!(
        "to allow that, put `{setting}`{also} under [sandbox] in your own config.toml; to do without those tests, list them in `known_failing` under [test]"
    )
}

fn quoted(text: &str) -> toml::Value {
    text.into()
}
