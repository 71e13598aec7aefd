//! What a file is for, and whether it belongs in a prompt at all.

use serde::{Deserialize, Serialize};

use crate::secrets;
use crate::syntax::Language;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Source,
    Test,
    /// Examples and benchmarks: code that uses the project.
    Example,
    Docs,
    /// Settings, templates and data.
    Other,
}

/// Why a file is not in the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    #[strum(to_string = "no room in the budget")]
    NoRoom,
    #[strum(to_string = "weaker evidence")]
    Unlikely,
    #[strum(to_string = "may hold secrets")]
    Secret,
    #[strum(to_string = "cannot be read")]
    Unreadable,
    #[strum(to_string = "too large")]
    TooLarge,
    #[strum(to_string = "lock file")]
    Lock,
    #[strum(to_string = "vendored")]
    Vendored,
    #[strum(to_string = "generated")]
    Generated,
    #[strum(to_string = "minified")]
    Minified,
    #[strum(to_string = "translations")]
    Translations,
    #[strum(to_string = "binary")]
    Binary,
}

impl Kind {
    pub fn of(path: &str) -> Self {
        let lower = path.to_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let under = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
        let is_code = Language::of(name).is_some() || OTHER_CODE.contains(&extension);
        // A folder called `test` deep in a package is as often a library for its users' tests.
        let is_test = under(&["tests", "__tests__", "__mocks__", "spec", "testdata", "e2e"])
            || matches!(folders.split('/').next(), Some("test" | "testing"))
            || folders.contains("src/test/")
            || is_code && stem.starts_with("test_")
            || is_code && matches!(stem.rsplit(['.', '_', '-']).next(), Some("test" | "tests" | "spec" | "conftest"));
        match extension {
            _ if is_test => Self::Test,
            "md" | "markdown" | "mdx" | "rst" | "txt" | "adoc" => Self::Docs,
            _ if under(&["doc", "docs"]) => Self::Docs,
            _ if !is_code => Self::Other,
            _ if under(&["example", "examples", "_examples", "benches", "benchmark", "benchmarks"]) => Self::Example,
            _ => Self::Source,
        }
    }
}

const OTHER_CODE: [&str; 25] = [
    "c", "cc", "cpp", "cs", "dart", "ex", "h", "hpp", "hs", "java", "kt", "lua", "m", "ml", "php", "pl", "pyx", "r",
    "rb", "scala", "sh", "svelte", "swift", "vue", "zig",
];

/// The folder of other people's code that `path` lies in.
pub fn vendor_folder(path: &str) -> Option<&str> {
    const NAMES: [&str; 10] = [
        "node_modules",
        "bower_components",
        "site-packages",
        "vendor",
        "_vendor",
        "vendored",
        "third_party",
        "third-party",
        ".venv",
        ".yarn",
    ];
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    folders.find(|folder| folder.rsplit('/').next().is_some_and(|name| NAMES.contains(&name)))
}

/// Why a file with this path is not searched.
pub fn omission_by_path(path: &str) -> Option<Omission> {
    const GENERATED: [&str; 7] = [".map", ".snap", ".svg", ".pb.go", "_pb2.py", "_pb2_grpc.py", ".ipynb"];
    let lower = path.to_lowercase();
    let ends = |endings: &[&str]| endings.iter().any(|ending| lower.ends_with(ending));
    let is_built = ["dist/", "target/debug/", "target/release/"].iter().any(|folder| lower.starts_with(folder));
    Some(match () {
        _ if secrets::is_secret_file(path) => Omission::Secret,
        _ if vendor_folder(path).is_some() => Omission::Vendored,
        _ if ends(&[".lock", "-lock.json", "-lock.yaml", "-shrinkwrap.json", "go.sum"]) => Omission::Lock,
        _ if ends(&[".min.js", ".min.mjs", ".min.css"]) => Omission::Minified,
        _ if ends(&[".po", ".pot", ".xlf"]) => Omission::Translations,
        _ if ends(&[".mo", ".pyc", ".so", ".png", ".jpg", ".gif", ".pdf", ".gz", ".zip"]) => Omission::Binary,
        _ if ends(&GENERATED) || is_built || lower.contains("/dist/") => Omission::Generated,
        _ => return None,
    })
}

/// Why a file with this text is not searched.
pub fn omission_by_text(text: &str) -> Option<Omission> {
    let head = text[..text.floor_char_boundary(600)].to_ascii_lowercase();
    let forbids_edits = head.contains("do not edit") || head.contains("do not modify");
    if head.contains("@generated") || head.contains("generated") && forbids_edits {
        return Some(Omission::Generated);
    }
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    (text.len() > 2000 && text.len() / lines > 500).then_some(Omission::Minified)
}
