//! Faults in GitHub Actions workflows and Dockerfiles that one regular expression cannot find.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

/// The kinds of file that a rule can be limited to.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Files {
    Workflows,
    Dockerfiles,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    ScriptInjection,
    UntrustedCheckout,
    RunsAsRoot,
}

impl Files {
    pub fn include(self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        match (self, name.rsplit_once('.')) {
            (Self::Workflows, Some((stem, "yml" | "yaml"))) => path.contains(".github/workflows/") || stem == "action",
            (Self::Workflows, _) | (Self::Dockerfiles, Some((_, "md" | "dockerignore"))) => false,
            (Self::Dockerfiles, _) => {
                name.split(['.', '-']).any(|word| word == "dockerfile" || word == "containerfile")
                    && !crate::lang::is_code(path)
            }
        }
    }

    pub fn example_path(self) -> &'static str {
        match self {
            Self::Workflows => ".github/workflows/app.yml",
            Self::Dockerfiles => "Dockerfile",
        }
    }
}

impl Check {
    pub fn find_in(self, text: &str) -> Vec<Range<usize>> {
        match self {
            Self::ScriptInjection => script_injections(text),
            Self::UntrustedCheckout => untrusted_checkouts(text),
            Self::RunsAsRoot => Vec::from_iter(root_user(text)),
        }
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the pattern is fixed")
}

/// The fields of an event that anyone who can open an issue or a pull request may write.
static UNTRUSTED: LazyLock<Regex> = LazyLock::new(|| {
    let fields = r"title|body|message|page_name|head_branch|display_title|head\.(ref|label|repo\.(default_branch|description))|(author|committer)\.(name|email)";
    pattern(&format!(
        r"github\.head_ref|github\.event\.[\w.*\[\]]*\b({fields})\b|toJSON\(\s*github(\.event(\.(issue|comment|pull_request))?)?\s*\)"
    ))
});
static FORKS_CODE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"pull_request\.(head\.(sha|ref)|merge_commit_sha)|github\.head_ref|workflow_run\.head_(sha|branch|commit)|refs/pull/",
    )
});

struct Line<'t> {
    start: usize,
    indent: usize,
    /// The line without its indentation and the dash of a list.
    code: &'t str,
}

impl Line<'_> {
    fn range(&self) -> Range<usize> {
        self.start..self.start + self.code.len()
    }

    fn key(&self) -> &str {
        self.code.split_once(':').map_or("", |(key, _)| key.trim_matches(['"', '\'']))
    }
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
    let all = starts.zip(text.lines()).map(|(start, line)| {
        let indent = line.len() - line.trim_start().trim_start_matches("- ").trim_start().len();
        Line { start: start + indent, indent, code: line[indent..].trim_end() }
    });
    all.filter(|line| !line.code.is_empty())
}

/// The lines that hold the values of `keys`.
fn values_of<'t>(text: &'t str, keys: &[&str]) -> impl Iterator<Item = Line<'t>> {
    let mut open = None;
    lines(text).filter(move |line| {
        if open.is_none_or(|depth| line.indent <= depth) {
            open = keys.contains(&line.key()).then_some(line.indent);
        }
        open.is_some()
    })
}

/// The `${{ }}` expressions of a line that give text, and not the answer to a test.
fn expressions<'t>(line: &Line<'t>) -> impl Iterator<Item = Range<usize>> + use<'t> {
    let (code, start) = (line.code, line.start);
    let mut read = 0;
    let all = std::iter::from_fn(move || {
        let opening = read + code[read..].find("${{")?;
        read = opening + code[opening..].find("}}")? + 2;
        Some(opening..read)
    });
    let is_test = |expression: &str| {
        let result = expression.rsplit(['&', '|']).take(3).filter(|part| !part.is_empty());
        result.into_iter().all(|part| {
            ["contains(", "startsWith(", "endsWith(", "==", "!=", "'"].iter().any(|mark| part.contains(mark))
        })
    };
    all.filter(move |range| code[range.clone()].contains("format(") || !is_test(&code[range.clone()]))
        .map(move |range| start + range.start..start + range.end)
}

/// An expression is pasted into a script before the shell reads it, even if it only names a variable.
fn script_injections(text: &str) -> Vec<Range<usize>> {
    let tainted = values_of(text, &["env"])
        .filter(|line| expressions(line).any(|range| UNTRUSTED.is_match(text[range].as_bytes())));
    let variables: std::collections::HashSet<_> = tainted.map(|line| format!("env.{}", line.key())).collect();
    let is_untrusted = |expression: &str| {
        UNTRUSTED.is_match(expression.as_bytes())
            || expression.split([' ', '{', '}']).any(|word| variables.contains(word))
    };
    let used = values_of(text, &["run", "script"]).flat_map(|line| expressions(&line));
    used.filter(|range| is_untrusted(&text[range.clone()])).collect()
}

/// These triggers run with the repository's secrets, whoever caused them.
fn untrusted_checkouts(text: &str) -> Vec<Range<usize>> {
    let is_privileged = values_of(text, &["on"]).filter(|line| !line.code.starts_with('#')).any(|line| {
        ["pull_request_target", "workflow_run", "issue_comment"].iter().any(|trigger| line.code.contains(trigger))
    });
    let checks_out = |line: &Line<'_>| {
        let by_name = line.key() == "ref" || line.code.contains("git checkout ");
        !line.code.starts_with('#')
            && (by_name && FORKS_CODE.is_match(line.code.as_bytes()) || line.code.contains("gh pr checkout"))
    };
    lines(text).filter(|line| is_privileged && checks_out(line)).map(|line| line.range()).collect()
}

/// The line that leaves the last stage of an image running as root: its `USER`, or else its `FROM`.
fn root_user(text: &str) -> Option<Range<usize>> {
    let mut stages = std::collections::HashMap::new();
    let (mut stage, mut root) = (String::new(), None);
    for line in lines(text) {
        let lower = line.code.to_ascii_lowercase();
        match lower.split_whitespace().filter(|word| !word.starts_with("--")).collect::<Vec<_>>()[..] {
            ["from", image, ref rest @ ..] if matches!(rest, [] | ["as", _]) => {
                stages.insert(std::mem::take(&mut stage), root.is_some());
                let is_unprivileged =
                    ["nonroot", "unprivileged", "rootless", "$", "postgres", "mysql", "mariadb", "mongo", "redis"]
                        .iter()
                        .any(|mark| image.contains(mark));
                root = stages.get(image).copied().unwrap_or(!is_unprivileged).then(|| line.range());
                stage = rest.last().map_or_else(String::new, |name| (*name).to_owned());
            }
            ["user", user] => root = matches!(user.split(':').next(), Some("root" | "0")).then(|| line.range()),
            _ => {}
        }
    }
    // These programs give up root when the container starts.
    root.filter(|_| !["gosu", "su-exec", "setpriv"].iter().any(|program| text.contains(program)))
}
