//! Finding the test commands that cover a task.

mod cmake;
mod jvm;
mod narrow;
mod node;
mod php;
mod python;
mod reports;
mod ruby;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use super::pattern;
use super::result_files::ResultFiles;
use crate::config::TestSettings;
use crate::lang::{self, Language};
use crate::text;
use crate::tools::{Project, ProjectPath};
pub use node::without_gates;
pub use selection::{MOST_PICKED, Selection, title};

/// A test command, and the folder that it runs in.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Suite {
    pub(super) command: String,
    pub(super) folder: ProjectPath,
    /// It came with the task, so it has to pass.
    pub(super) required: bool,
    pub(super) result_files: Option<ResultFiles>,
}

impl Suite {
    fn new(command: impl ToString, folder: &ProjectPath) -> Self {
        let command = command.to_string();
        Self { result_files: reports::for_command(&command), command, folder: folder.clone(), required: false }
    }

    /// A command that is not a test suite, such as a gate.
    pub fn at_top(command: &str) -> Self {
        Self::new(command, &ProjectPath::default()).with(None)
    }

    fn with(self, result_files: Option<ResultFiles>) -> Self {
        Self { result_files, ..self }
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.folder.as_str() {
            "" => f.write_str(&self.command),
            folder => write!(f, "cd {} && {}", quoted(folder), self.command),
        }
    }
}

/// The suites that cover the paths in `about`, or the whole project if there are none.
pub fn suites(
    project: &Project,
    settings: &TestSettings,
    given: Option<&str>,
    about: &[ProjectPath],
    env: &BTreeMap<String, String>,
) -> Vec<Suite> {
    let top = ProjectPath::default();
    if let Some(command) = given {
        return vec![Suite { required: true, ..Suite::new(command, &top) }];
    }
    let by_path =
        settings.paths.iter().filter_map(|(path, command)| Some(Suite::new(command, &project.resolve(path).ok()?)));
    let finder = Finder { project, env };
    // A command that `init` wrote is the one that would be found, and gets its report file too.
    let configured = |command: &String| {
        let found = finder.all_in(&top).into_iter().find(|found| found.command == *command);
        found.unwrap_or_else(|| Suite::new(command, &top))
    };
    let set: Vec<Suite> = settings.command.iter().map(configured).chain(by_path).collect();
    let mut found: Vec<Suite> = Vec::new();
    for path in about {
        let covering = set.iter().filter(|suite| Path::new(path.as_str()).starts_with(suite.folder.as_str()));
        let nearest = covering.max_by_key(|suite| suite.folder.as_str().len());
        found.extend(nearest.map_or_else(|| finder.covering(path), |suite| vec![suite.clone()]));
    }
    if found.is_empty() {
        found = match set.first() {
            Some(whole) if settings.command.is_some() => vec![whole.clone()],
            Some(_) => set,
            None => finder.everywhere(),
        };
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|suite| seen.insert(suite.clone()));
    found
}

#[derive(Clone, Copy, PartialEq)]
enum Toolchain {
    Cargo,
    Go,
    Python,
    Node,
    Jvm,
    Cmake,
    Ruby,
    Php,
}

impl Toolchain {
    /// `None` for a language whose tests are found only by the files near it.
    fn of(language: Language) -> Option<Self> {
        let toolchains: [(Self, &[Language]); 8] = [
            (Self::Cargo, &[Language::Rust]),
            (Self::Go, &[Language::Go]),
            (Self::Python, &[Language::Python]),
            (Self::Node, &[Language::JavaScript, Language::TypeScript, Language::Tsx]),
            (Self::Jvm, &[Language::Java]),
            (Self::Cmake, &[Language::C, Language::Cpp]),
            (Self::Ruby, &[Language::Ruby]),
            (Self::Php, &[Language::Php]),
        ];
        toolchains.into_iter().find(|(_, languages)| languages.contains(&language)).map(|(toolchain, _)| toolchain)
    }
}

struct Finder<'a> {
    project: &'a Project,
    env: &'a BTreeMap<String, String>,
}

impl Finder<'_> {
    /// The nearest suite in the path's own language, else whatever is nearest.
    fn covering(&self, path: &ProjectPath) -> Vec<Suite> {
        let folders =
            || [path.clone()].into_iter().filter(|path| self.project.absolute(path).is_dir()).chain(path.folders());
        let in_language = Language::of(path.as_str()).and_then(Toolchain::of);
        let own = in_language.and_then(|toolchain| {
            folders().map(|folder| self.find(toolchain, &folder)).find(|found| !found.is_empty())
        });
        let nearest = || folders().map(|folder| self.all_in(&folder)).find(|found| !found.is_empty());
        let first_test =
            || python::for_first_test(self, path).map(|command| vec![python::suite(command, &ProjectPath::default())]);
        own.or_else(nearest).or_else(first_test).unwrap_or_default()
    }

    /// The suites at the top. Unless that is a tested package itself, also those of the packages one or two folders down.
    fn everywhere(&self) -> Vec<Suite> {
        let top = ProjectPath::default();
        let (mut found, mut below) = (self.all_in(&top), Vec::<Suite>::new());
        let others = [
            "Cargo.toml",
            "go.mod",
            "package.json",
            "GNUmakefile",
            "makefile",
            "Makefile",
            "pom.xml",
            "CMakeLists.txt",
            "Gemfile",
            "composer.json",
        ];
        if found.is_empty() || !others.iter().chain(&python::MANIFESTS).any(|name| self.has(&top, name)) {
            for entry in self
                .project
                .walk(&top)
                .hidden(true)
                .max_depth(Some(2))
                .sort_by_file_path(Path::cmp)
                .build()
                .flatten()
                .skip(1)
            {
                let inside_found =
                    below.iter().any(|suite| entry.path().starts_with(self.project.absolute(&suite.folder)));
                let folder = self.project.relative(entry.path()).filter(|_| entry.path().is_dir() && !inside_found);
                below.extend(folder.iter().filter(|folder| !is_foreign(folder)).flat_map(|folder| self.all_in(folder)));
            }
        }
        found.extend(below);
        found
    }

    fn all_in(&self, folder: &ProjectPath) -> Vec<Suite> {
        let find = |toolchain| self.find(toolchain, folder);
        let mut found: Vec<_> =
            [Toolchain::Cargo, Toolchain::Go, Toolchain::Python, Toolchain::Jvm, Toolchain::Ruby, Toolchain::Php]
                .into_iter()
                .flat_map(find)
                .collect();
        // Beside another language, a package.json that was never installed is not how the project is tested.
        if found.is_empty() || self.has(folder, "node_modules") {
            found.extend(find(Toolchain::Node));
        }
        // Beside another language, CMake usually builds an extension, which that language's tests cover.
        if found.is_empty() {
            found.extend(find(Toolchain::Cmake));
        }
        if found.is_empty() {
            let makefile = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| self.read(folder, name));
            let has = |target| {
                pattern!(r"(?m)^([\w -]+):([^=]|$)")
                    .captures_iter(makefile.as_deref().unwrap_or_default())
                    .any(|rule| rule[1].split(' ').any(|name| name == target))
            };
            let target = ["test", "tests", "check"].into_iter().find(|target| has(*target));
            found.extend(target.map(|target| Suite::new(format!("make {target}"), folder)));
        }
        found
    }

    fn find(&self, toolchain: Toolchain, folder: &ProjectPath) -> Vec<Suite> {
        Vec::from_iter(match toolchain {
            Toolchain::Cargo => return self.cargo(folder),
            Toolchain::Ruby => return ruby::suites(self, folder),
            Toolchain::Go => self.has(folder, "go.mod").then(|| Suite::new("go test -v -count=1 ./...", folder)),
            Toolchain::Python => python::command(self, folder).map(|command| python::suite(command, folder)),
            Toolchain::Node => node::suite(self, folder),
            Toolchain::Jvm => jvm::suite(self, folder),
            Toolchain::Cmake => cmake::suite(self, folder),
            Toolchain::Php => php::suite(self, folder),
        })
    }

    /// A member is tested with its whole workspace, since other members may depend on it.
    fn cargo(&self, folder: &ProjectPath) -> Vec<Suite> {
        if !self.has(folder, "Cargo.toml") {
            return Vec::new();
        }
        let workspace =
            |top: &ProjectPath| toml::from_str::<toml::Table>(&self.read(top, "Cargo.toml")?).ok()?.remove("workspace");
        let nearest =
            [folder.clone()].into_iter().chain(folder.folders()).find_map(|top| Some((workspace(&top)?, top)));
        let member = nearest.filter(|(workspace, top)| {
            let excluded = workspace.get("exclude").and_then(toml::Value::as_array).into_iter().flatten();
            !excluded
                .filter_map(toml::Value::as_str)
                .any(|name| Path::new(folder.as_str()).starts_with(top.join(name).as_str()))
        });
        let (top, flags) =
            member.map_or((folder.clone(), "--no-fail-fast"), |(_, top)| (top, "--workspace --no-fail-fast"));
        if !self.has(&top, ".config/nextest.toml") || self.folder_of("cargo-nextest").is_none() {
            return vec![Suite::new(format!("cargo test {flags}"), &top)];
        }
        // nextest does not run documentation tests, which only libraries have.
        let has_library = !self.files(&top, pattern!(r"^lib\.rs$")).is_empty();
        let runners = ["nextest run"].into_iter().chain(has_library.then_some("test --doc"));
        runners.map(|runner| Suite::new(format!("cargo {runner} {flags}"), &top)).collect()
    }

    fn has(&self, folder: &ProjectPath, name: &str) -> bool {
        self.project.absolute(folder).join(name).exists()
    }

    fn read(&self, folder: &ProjectPath, name: &str) -> Option<String> {
        Some(text::decode(&fs::read(self.project.absolute(folder).join(name)).ok()?).into_owned())
    }

    /// The files below `folder` whose names match, relative to it.
    fn files(&self, folder: &ProjectPath, name: &regex::Regex) -> Vec<String> {
        let (top, mut walk) = (
            self.project.absolute(folder),
            self.project.walk_where(folder, |entry| !crate::tools::is_tool_folder(entry.path())),
        );
        walk.hidden(true);
        let matching = walk.build().flatten().filter(|entry| name.is_match(&entry.file_name().to_string_lossy()));
        matching.filter_map(|entry| Some(entry.path().strip_prefix(&top).ok()?.to_str()?.to_owned())).collect()
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| env::var(name).ok()).filter(|value| !value.is_empty())
    }

    /// The folder on the task's `PATH` that holds this program.
    fn folder_of(&self, program: &str) -> Option<PathBuf> {
        env::split_paths(&self.variable("PATH")?).find(|folder| folder.join(program).is_file())
    }
}

/// Whether the packages in this folder are somebody else's, or only illustrations.
fn is_foreign(folder: &ProjectPath) -> bool {
    lang::vendor_folder(&format!("{folder}/")).is_some()
        || pattern!(r"(^|/)(target|examples?|fixtures|testdata|docs?)(/|$)").is_match(folder.as_str())
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
