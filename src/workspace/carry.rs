//! Makes a private copy able to run the tests, and makes its own code the one that they test.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::copy::unusable;
use super::mirror::Mirror;
use super::{Copier, Source, Tree, cancelled};
use crate::task::{Cause, Reason};
use crate::tools::{Command, Exit, ProjectPath, ToolError};
use crate::{secrets, text};

const SETUP_TIMEOUT: Duration = Duration::from_secs(1800);

/// Prints each folder that Python imports from; for an editable install that maps a name, the name and a tab first.
const IMPORT_ROOTS: &str = r#"
import sys
for path in sys.path: print("\t" + path)
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        for package, path in getattr(module, "MAPPING", {}).items(): print(package + "\t" + path)
"#;

impl Copier<'_> {
    pub(super) async fn make_ready(&self, tree: &mut Tree, source: &Source) -> Result<(), Reason> {
        let root = tree.project.root().to_owned();
        let mirror = Mirror { original: self.project.root(), copy: &root };
        for carried in self.carried(tree, source) {
            let failed = |source| unusable(ToolError::Io { subject: carried.to_string(), source });
            mirror.installed(Path::new(carried.as_str())).map_err(failed)?;
        }
        let moved =
            |path: &str| mirror.repoint(path).filter(|moved| Path::new(moved).exists()).unwrap_or_else(|| path.into());
        let moved = |value: &str| value.split(':').map(moved).collect::<Vec<_>>().join(":");
        tree.environment = self.environment.iter().map(|(name, value)| (name.clone(), moved(value))).collect();
        self.set_up(tree).await?;
        self.redirect_imports(tree, &mirror).await
    }

    /// What `copy.carry` names and the original has. What a commit itself holds is never replaced.
    fn carried(&self, tree: &Tree, source: &Source) -> Vec<ProjectPath> {
        let (paths, names): (Vec<&str>, Vec<&str>) = self
            .settings
            .carry
            .iter()
            .map(|carried| carried.trim_end_matches('/'))
            .partition(|carried| carried.contains('/'));
        let skipped = self.settings.carry.clone();
        let walk = tree.project.walk_where(&ProjectPath::default(), move |entry| {
            let is_carried = skipped.iter().any(|carried| entry.path().ends_with(carried));
            entry.file_type().is_some_and(|kind| kind.is_dir()) && !is_carried
        });
        let folders = walk.build().flatten().filter_map(|folder| tree.project.relative(folder.path()));
        let named = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name).to_string()));
        let git = tree.project.git();
        let is_committed = |path: &ProjectPath| {
            matches!(source, Source::Commit(_))
                && git.text(&["ls-files", "--", path.as_str()]).is_ok_and(|listed| !listed.is_empty())
        };
        let present =
            named.chain(paths.into_iter().map(String::from)).filter(|path| self.project.root().join(path).exists());
        let is_plain =
            |path: &String| Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        let has_real_folder = |path: &ProjectPath| {
            path.folders()
                .next()
                .is_some_and(|folder| tree.project.resolve(folder.as_str()).is_ok_and(|real| real == folder))
        };
        let allowed =
            |path: &ProjectPath| *source != Source::FilesWithoutSecrets || !secrets::is_secret_file(path.as_str());
        let paths =
            present.map(|path| path.trim_start_matches("./").to_owned()).filter(is_plain).map(ProjectPath::trusted);
        paths.filter(|path| has_real_folder(path) && allowed(path) && !is_committed(path)).collect()
    }

    async fn set_up(&self, tree: &Tree) -> Result<(), Reason> {
        let Some(setup) = &self.settings.setup else { return Ok(()) };
        let output = (self.confine)(Command::shell(setup).timeout(SETUP_TIMEOUT), tree).with_git_open().run().await?;
        match output.exit {
            Exit::Code(0) => Ok(()),
            Exit::Cancelled => Err(cancelled()),
            _ if output.stderr.to_lowercase().contains("no space left on device") => {
                Err(unusable(ToolError::io(format!("`{setup}`"), std::io::ErrorKind::StorageFull.into())))
            }
            exit => {
                let said = text::head_and_tail(&[output.stdout, output.stderr].concat(), 2000).into_owned();
                Err(Reason::new(
                    Cause::CopyUnusable,
                    format!("the set-up command `{setup}` ended with {exit}:\n{said}"),
                )
                .hint("mend `setup` under [copy] in .runner/config.toml, and retry"))
            }
        }
    }

    /// An editable install in an environment that was not carried along still leads to the original. `PYTHONPATH`
    /// comes before it.
    async fn redirect_imports(&self, tree: &mut Tree, mirror: &Mirror<'_>) -> Result<(), Reason> {
        let mut roots = BTreeSet::new();
        for python in self.interpreters(tree) {
            let probe = Command::program([python.as_os_str(), "-c".as_ref(), IMPORT_ROOTS.as_ref()])
                .timeout(Duration::from_secs(30));
            let Ok(output) = (self.confine)(probe, tree).run().await else { continue };
            for (package, path) in output.stdout.lines().filter_map(|line| line.split_once('\t')) {
                let Some(moved) = mirror.repoint(path).filter(|_| !path.contains("/lib/python")) else { continue };
                let inside = if package.is_empty() { String::new() } else { format!("/{}", package.replace('.', "/")) };
                let Some(root) = moved.trim_end_matches(".py").strip_suffix(&inside) else {
                    let message = format!(
                        "`{package}` is installed as editable from {path}, so a private copy would not be what is tested"
                    );
                    let hint = "keep the virtual environment in the project as .venv, or use --deliver stage";
                    return Err(Reason::new(Cause::CopyUnusable, message).hint(hint));
                };
                roots.insert(root.to_owned());
            }
        }
        if !roots.is_empty() {
            tree.environment.insert("PYTHONPATH".into(), Vec::from_iter(roots).join(":"));
        }
        Ok(())
    }

    fn interpreters(&self, tree: &Tree) -> BTreeSet<PathBuf> {
        let words = shlex::split(self.test.unwrap_or_default()).unwrap_or_default();
        let named = words
            .iter()
            .filter(|word| word.starts_with('/'))
            .filter_map(|word| Some(Path::new(word).parent()?.to_owned()));
        let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .iter()
            .filter_map(|name| Some(Path::new(tree.environment.get(*name)?).join("bin")));
        let on_path = tree
            .environment
            .get("PATH")
            .into_iter()
            .flat_map(std::env::split_paths)
            .find(|bin| bin.join("python3").exists());
        named
            .chain(environments)
            .chain(on_path)
            .map(|bin| bin.join("python3"))
            .filter(|python| python.exists())
            .collect()
    }
}
