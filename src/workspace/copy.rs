//! Makes a private copy of a project, or brings an earlier one up to date.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::mirror::{Mirror, remove};
use super::origin::{Origin, normalised, sources_in};
use super::slot::Slot;
use super::{Tree, repository};
use crate::config::{CopySettings, Places};
use crate::secrets::is_secret_file;
use crate::task::{Cause, Reason};
use crate::text::{self, pattern};
use crate::tools::{Git, Project, ProjectPath, ToolError};

/// The copy keeps the names of this many folders, its own included, so that a path such as `../../lib` can be given a place.
const FOLDERS_KEPT: usize = 3;
/// Where a change to any of these is, what a set-up command installed is out of date.
const INSTALLED_FROM: &str = "package.json package-lock.json pnpm-lock.yaml yarn.lock pyproject.toml uv.lock poetry.lock Pipfile.lock \
    requirements.txt requirements-dev.txt Cargo.toml go.mod Gemfile Gemfile.lock composer.json composer.lock";

/// What a copy holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// Everything as it is now: committed, uncommitted, untracked and ignored.
    Files,
    /// A commit by its full name, with the ignored files of the user's checkout.
    Commit(String),
    /// A commit alone, where nothing is to be run.
    BareCommit(String),
    /// For a model to move about in: no files of credentials, no history, and of the ignored files only `carry`.
    FilesWithoutSecrets,
}

#[derive(Clone, Copy)]
pub struct Copier<'a> {
    pub places: &'a Places,
    /// Whose pool the copy goes in.
    pub owner: &'a Project,
    /// What is copied. It differs from `owner` for a copy of a copy.
    pub project: &'a Project,
    pub settings: &'a CopySettings,
    /// The copy is to get other packages than the original has, and must not pass them on to a later task.
    pub is_for_new_packages: bool,
    /// The sandbox stops writes through a link, so very large files need not be copied.
    pub may_link: bool,
}

impl Copier<'_> {
    pub fn copy(&self, source: &Source) -> Result<Tree, Reason> {
        let kind = match source {
            _ if self.is_for_new_packages => "packages",
            Source::Files => "files",
            Source::Commit(_) => "commit",
            Source::BareCommit(_) => "bare",
            Source::FilesWithoutSecrets => "open",
        };
        let slot = Slot::take(&self.places.cache, self.owner.root(), kind).map_err(unusable)?;
        let (mirror, root, lacks) = self.fill(&slot.folder, source).map_err(unusable)?;
        let base =
            if let Source::Commit(commit) | Source::BareCommit(commit) = source { Some(commit.clone()) } else { None };
        let mut tree = Tree::of_copy(self.project.open_other(root).map_err(unusable)?, base, slot, mirror)?;
        tree.layout.originals.push(self.owner.root().to_owned());
        tree.lacks = lacks;
        if !matches!(source, Source::FilesWithoutSecrets | Source::BareCommit(_)) {
            let original = self.project.root();
            tree.layout.outside.extend(link_neighbours(&tree, original));
        }
        Ok(tree)
    }

    /// Returns the mirror, the project's place in it, and the files whose real content could not be had.
    fn fill(&self, slot: &Path, source: &Source) -> Result<(Mirror, PathBuf, Vec<PathBuf>), ToolError> {
        let failed = |error| ToolError::Io { subject: slot.display().to_string(), source: error };
        let (top, has_history) = self.top(source);
        let names = Vec::from_iter(top.iter().skip(1));
        let copy = slot.join("tree").join(PathBuf::from_iter(&names[names.len().saturating_sub(FOLDERS_KEPT)..]));
        let git = self.project.git().in_folder(&top);
        let listed =
            has_history.then(|| git.text(&["worktree", "list", "--porcelain"]).ok()).flatten().unwrap_or_default();
        let others = listed.lines().filter_map(|line| Path::new(line.strip_prefix("worktree ")?).canonicalize().ok());
        let skipped = self.settings.skip.iter().map(|path| normalised(&self.project.root().join(path)));
        let mut origin = Origin {
            checkouts: Vec::from_iter(BTreeSet::from_iter(others.chain([top.clone()]))),
            skipped: skipped.chain(self.places.hidden()).chain(self.places.cache.canonicalize()).collect(),
            main: top.clone(),
            original: top.clone(),
            copy: copy.clone(),
            grafts: Default::default(),
            only: None,
            may_link: self.may_link,
            sources: Default::default(),
            outside: Default::default(),
        };

        let (repository, mut lacks) = (slot.join("repository"), Vec::new());
        remove(&repository)
            .and_then(|()| fs::create_dir(&repository))
            .and_then(|()| fs::create_dir_all(&copy))
            .map_err(failed)?;
        origin.graft(Path::new(".git"), repository.join(".git"));
        let head = match source {
            Source::Commit(commit) | Source::BareCommit(commit) => Some(commit.clone()),
            _ => has_history.then(|| git.commit_of("HEAD").ok()).flatten(),
        };
        match source {
            Source::Files => {}
            Source::FilesWithoutSecrets => {
                let is_open = |path: &PathBuf| !is_secret_file(&path.to_string_lossy()) || top.join(path).is_dir();
                origin.only = Some(sources_in(&top).into_iter().filter(is_open).collect());
                self.carried(&top).into_iter().filter(is_open).for_each(|path| origin.graft(&path, top.join(&path)));
            }
            Source::Commit(commit) | Source::BareCommit(commit) => {
                origin.main = check_out(&git, slot, commit)?;
                lacks = self.graft_beside_commit(&mut origin, &git, slot, matches!(source, Source::Commit(_)))?;
            }
        }
        let index = (origin.main != top).then(|| slot.join("index"));
        match head {
            Some(head) => {
                drop(origin.note_outside(repository::make_like(self.project, &repository, &head, index.as_deref())?))
            }
            None => repository::make_empty(self.project, &repository),
        }

        let stored = fs::read(slot.join("record")).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let prefix = self.project.root().strip_prefix(&top).unwrap_or(Path::new(""));
        let mut mirror = Mirror { origin, record: stored.unwrap_or_default() };
        let manifest = |name| fs::read(mirror.origin.main.join(prefix).join(name)).map(text::digest).ok();
        let manifests = Vec::from_iter(INSTALLED_FROM.split(' ').map(manifest));
        let installed = ["node_modules", ".venv"].map(|name| self.project.root().join(name).exists());
        let purpose = text::digest(format!("{:?} {manifests:?} {installed:?}", self.settings.setup));
        if std::mem::replace(&mut mirror.record.adopted_for, purpose.clone()) != purpose || self.is_for_new_packages {
            mirror.disown();
        }
        mirror.sync().and_then(|()| fs::create_dir_all(copy.join(prefix))).map_err(failed)?;
        Ok((mirror, copy.join(prefix), lacks))
    }

    /// The folder to copy, and whether it is the top of a repository. A package may need the workspace around it.
    fn top(&self, source: &Source) -> (PathBuf, bool) {
        let (root, git) = (self.project.root(), self.project.git());
        let top = (self.project.in_git() && *source != Source::FilesWithoutSecrets)
            .then(|| git.text(&["rev-parse", "--show-toplevel"]));
        let top = top.and_then(|top| Path::new(&top.ok()?).canonicalize().ok()).filter(|top| root.starts_with(top));
        // A repository of dotfiles lies around every project in a home folder.
        let is_around = |top: &PathBuf| {
            let is_home = std::env::home_dir()
                .and_then(|home| home.canonicalize().ok())
                .is_some_and(|home| home.starts_with(top));
            top == root
                || *source != Source::Files
                || !is_home && git.text(&["ls-files"]).is_ok_and(|listed| !listed.is_empty())
        };
        top.filter(is_around).map_or((root.to_owned(), false), |top| (top, true))
    }

    /// Adds what a checkout of a commit lacks. Returns the files that stay pointers to Git LFS.
    fn graft_beside_commit(
        &self,
        origin: &mut Origin,
        git: &Git,
        slot: &Path,
        runs_commands: bool,
    ) -> Result<Vec<PathBuf>, ToolError> {
        let (top, checkout) = (origin.original.clone(), origin.main.clone());
        let of_commit = git.clone().with("GIT_INDEX_FILE", slot.join("index"));
        for submodule in
            submodules(&of_commit)?.iter().map(|path| Path::new(path.as_str())).filter(|path| top.join(path).is_dir())
        {
            origin.graft(submodule, top.join(submodule));
        }
        if !runs_commands {
            return Ok(Vec::new());
        }
        let ignored = git.text(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?;
        let extra = ignored
            .split_terminator('\0')
            .map(|path| PathBuf::from(path.trim_end_matches('/')))
            .chain(self.carried(&top));
        for path in extra.filter(|path| checkout.join(path).symlink_metadata().is_err()) {
            origin.graft(&path, top.join(&path));
        }

        // No filter runs in the checkout, so files of Git LFS or git-crypt are taken from where the user's git put them.
        let listed = of_commit.bytes(&["ls-files", "-z"], &[])?;
        let names = Vec::from_iter(
            listed
                .split(|byte| *byte == 0)
                .map(String::from_utf8_lossy)
                .filter(|name| name.ends_with(".gitattributes")),
        );
        if !names
            .iter()
            .any(|name| fs::read_to_string(checkout.join(&**name)).is_ok_and(|rules| rules.contains("filter=")))
        {
            return Ok(Vec::new());
        }
        let filters = text::decode(&of_commit.bytes(&["check-attr", "--cached", "-z", "--stdin", "filter"], &listed)?)
            .into_owned();
        let objects = top.join(git.text(&["rev-parse", "--git-common-dir"])?).join("lfs/objects");
        let mut lacks = Vec::new();
        for [path, _, filter] in Vec::from_iter(filters.split('\0'))
            .as_chunks::<3>()
            .0
            .iter()
            .filter(|[.., filter]| *filter != "unspecified")
        {
            let stored = || [&of_commit, git].map(|git| git.text(&["rev-parse", &format!(":{path}")]).ok());
            let is_small = checkout.join(path).metadata().is_ok_and(|facts| facts.len() < 1024);
            let pointer = is_small.then(|| fs::read_to_string(checkout.join(path)).ok()).flatten().unwrap_or_default();
            match pattern!(r"(?m)\Aversion https://git-lfs.*\noid sha256:((\w\w)(\w\w)\w+)").captures(&pointer) {
                Some(id) => match objects.join(&id[2]).join(&id[3]).join(&id[1]) {
                    object if object.exists() => origin.graft(Path::new(path), object),
                    _ => lacks.push(path.into()),
                },
                None if filter.starts_with("git-crypt") && matches!(stored(), [ours, theirs] if ours == theirs) => {
                    origin.graft(Path::new(path), top.join(path));
                }
                None => {}
            }
        }
        Ok(lacks)
    }

    /// What `carry` names and the project has, relative to `top`. A bare name matches in every folder.
    fn carried(&self, top: &Path) -> Vec<PathBuf> {
        let carry = self.settings.carry.iter().map(|carried| carried.trim_end_matches('/'));
        let (paths, names): (Vec<&str>, Vec<&str>) = carry.partition(|carried| carried.contains('/'));
        let skipped = self.settings.carry.clone();
        let walk = self.project.walk_where(&ProjectPath::default(), move |entry| {
            entry.file_type().is_some_and(|kind| kind.is_dir())
                && !skipped.iter().any(|carried| entry.path().ends_with(carried))
        });
        let named =
            walk.build().flatten().flat_map(|folder| Vec::from_iter(names.iter().map(|name| folder.path().join(name))));
        let all = named.chain(paths.iter().map(|path| normalised(&self.project.root().join(path))));
        all.filter(|path| path.exists()).filter_map(|path| Some(path.strip_prefix(top).ok()?.to_owned())).collect()
    }
}

/// The user's repository does the checkout, with an index of the slot's own, so that its settings apply.
fn check_out(original: &Git, slot: &Path, commit: &str) -> Result<PathBuf, ToolError> {
    let checkout = slot.join("checkout");
    fs::create_dir_all(&checkout)
        .and_then(|()| remove(&slot.join("index.lock")))
        .map_err(|error| ToolError::io(slot.display(), error))?;
    let git = original
        .in_folder(&checkout)
        .for_checkout()
        .with("GIT_DIR", original.text(&["rev-parse", "--absolute-git-dir"])?);
    let git = git.with("GIT_WORK_TREE", &checkout).with("GIT_INDEX_FILE", slot.join("index"));
    let whole = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];
    git.text(&[&whole[..], &["read-tree", "-u", "--reset", "--no-recurse-submodules", commit]].concat())?;
    git.text(&["clean", "-dffxq"]).map(|_| checkout)
}

/// Gives each package that a manifest names outside the repository, as in `path = "../lib"`, the same place beside the
/// copy. Returns those packages.
fn link_neighbours(tree: &Tree, original: &Path) -> Vec<PathBuf> {
    let is_manifest = pattern!(
        r"^(Cargo\.toml|package\.json|pyproject\.toml|go\.(mod|work)|requirements.*\.txt|Gemfile|composer\.json|tsconfig.*\.json)$"
    );
    let files = tree.files();
    let named_in = |manifest: &ProjectPath| {
        let text = fs::read_to_string(tree.project.absolute(manifest)).unwrap_or_default();
        // What a build writes there belongs beside the copy, and not in the user's folder.
        let text =
            pattern!(r#""(outDir|outFile|declarationDir|tsBuildInfoFile)"\s*:\s*"[^"]*""#).replace_all(&text, "");
        let folder = Path::new(manifest.as_str()).with_file_name("");
        Vec::from_iter(pattern!(r"\.\./[\w./@-]+").find_iter(&text).map(|path| folder.join(path.as_str())))
    };
    let named = files.0.keys().filter(|path| is_manifest.is_match(path.file_name())).flat_map(named_in);
    let hoisted = ["../node_modules", "../../node_modules"].map(PathBuf::from);
    let (top, around) = (&tree.layout.top, tree.layout.home.with_file_name("tree"));
    let link = |path: PathBuf| -> io::Result<Option<PathBuf>> {
        let (real, place) =
            (normalised(&original.join(&path)).canonicalize()?, normalised(&tree.project.root().join(path)));
        let is_hidden = real.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_hidden || !place.starts_with(&around) || place.starts_with(top) || top.starts_with(&place) {
            return Ok(None);
        }
        if place.ancestors().all(|up| !up.is_symlink()) {
            fs::create_dir_all(place.parent().unwrap_or(&around)).and_then(|()| symlink(&real, place))?;
        }
        Ok(Some(real))
    };
    named.chain(hoisted).filter_map(|path| link(path).ok().flatten()).collect()
}

/// The submodules in the index, below the folder that `git` is in.
pub(super) fn submodules(git: &Git) -> Result<Vec<ProjectPath>, ToolError> {
    let listed = git.text(&["ls-files", "--stage", "-z"])?;
    let links = listed.split('\0').filter(|entry| entry.starts_with("160000 "));
    Ok(links.filter_map(|entry| entry.split_once('\t')).map(|(_, path)| ProjectPath::trusted(path)).collect())
}

pub(super) fn unusable(error: ToolError) -> Reason {
    let cause = match &error {
        full if full.is_for_lack_of_room() => Cause::NoRoom,
        passing if passing.retryable() => Cause::Environment,
        _ => Cause::CopyUnusable,
    };
    Reason::new(cause, format!("a private copy of the project could not be made: {error}"))
        .hint("check the free space, or delete runner/copies in your cache folder; `skip` under [copy] leaves large folders out")
}
