//! A project's own code, as units that know their context.

use std::collections::HashSet;

use rayon::prelude::*;

use super::links::{self, Links};
use super::units::{self, Unit};
use crate::context::{self, Lines};
use crate::scan::{self, Purpose};
use crate::tools::{Project, ProjectPath};
use crate::{lang, text};

const LARGEST_FILE: usize = 1 << 20;

/// An index into [`Codebase::units`].
pub type UnitId = usize;

pub struct File {
    pub path: String,
    pub lines: Lines,
    pub units: std::ops::Range<UnitId>,
}

pub struct Codebase {
    /// In the order of their paths.
    pub(super) files: Vec<File>,
    /// Each with the index of its file, in the order of the files and their lines.
    pub(super) units: Vec<(usize, Unit)>,
    pub(super) links: Links,
    /// What each unit is remembered by: its path, its text and the code that it depends on.
    digests: Vec<String>,
}

impl Codebase {
    /// The texts of the project's own code and templates, among the files that `is_wanted` lets through.
    pub fn texts(project: &Project, is_wanted: impl Fn(&str) -> bool + Sync) -> Vec<(String, String)> {
        let walk = project.walk(&ProjectPath::default()).build().flatten();
        let files = walk.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        let paths = files.filter_map(|file| project.relative(file.path())).chain(project.tracked_but_ignored());
        let paths = Vec::from_iter(paths.filter(|path| may_be_reviewed(path) && is_wanted(path.as_str())));
        let paths = paths.into_par_iter().filter(|path| !scan::is_copied(project.root(), path.as_str()));
        let read = |path: ProjectPath| Some((path.to_string(), scan::read_text(&project.absolute(&path)).ok()?));
        paths.filter_map(read).collect()
    }

    pub fn of(mut texts: Vec<(String, String)>) -> Self {
        texts.sort();
        texts.dedup_by(|a, b| a.0 == b.0);
        let cut = texts.into_par_iter().filter(|(path, text)| is_own_code(path, text)).map(|(path, text)| {
            let lines = Lines::new(text.replace("\r\n", "\n"));
            (units::of(&path, &lines), path, lines)
        });
        let mut all = Self { files: Vec::new(), units: Vec::new(), links: Links::default(), digests: Vec::new() };
        for (units, path, lines) in cut.collect::<Vec<_>>() {
            let (file, first) = (all.files.len(), all.units.len());
            all.files.push(File { path, lines, units: first..first + units.len() });
            let placed = |unit: Unit| (file, Unit { class: unit.class.map(|class| first + class), ..unit });
            all.units.extend(units.into_iter().map(placed));
        }
        all.links = links::of(&all);
        let digest = |id| {
            let words = units::without_layout(all.path(id), all.text(id).lines());
            units::short_digest([all.path(id), &all.unit(id).key, &words, &all.context_digest(id)].join("\0"))
        };
        all.digests = all.ids().into_par_iter().map(digest).collect();
        all
    }

    pub fn ids(&self) -> std::ops::Range<UnitId> {
        0..self.units.len()
    }

    pub fn digest(&self, id: UnitId) -> &str {
        &self.digests[id]
    }

    pub fn digests(&self) -> HashSet<&str> {
        self.digests.iter().map(String::as_str).collect()
    }

    pub fn path(&self, id: UnitId) -> &str {
        &self.file(id).path
    }

    pub fn line_count(&self, id: UnitId) -> usize {
        self.unit(id).lines.len()
    }

    pub(super) fn context_digest(&self, id: UnitId) -> String {
        units::short_digest(String::from_iter(
            self.links.depends_on[id].iter().map(|&other| self.unit(other).code.as_str()),
        ))
    }

    pub(super) fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id].1
    }

    pub(super) fn file(&self, id: UnitId) -> &File {
        &self.files[self.units[id].0]
    }

    pub(super) fn text(&self, id: UnitId) -> &str {
        self.file(id).lines.slice(&self.unit(id).lines)
    }

    pub(super) fn file_at(&self, path: &str) -> Option<&File> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|at| &self.files[at])
    }
}

/// Leaves out tests, other people's code, and what a tool wrote or only shows how to use the project.
fn may_be_reviewed(path: &ProjectPath) -> bool {
    let name = path.as_str();
    let is_aside = text::pattern!(
        r"(?i)(^|/)(migrations?|migrate|alembic|examples?|samples|benches|benchmarks?|fixtures|mocks?|e2e|tests[_-]\w+|\w+[_-](tests|e2e)|cypress|playwright|\.storybook)/|^docs?/|\.(d\.ts|stories\.\w+)$"
    );
    let is_translation = text::pattern!(
        r"(?i:(^|/)(locales?|i18n|l10n|lang|languages|translations)/)[a-z]{2,3}([_-][A-Za-z]{2,4})?[./]"
    );
    let may_be_script = !path.file_name().contains('.');
    (lang::is_code(name) || is_template(name) || is_routing(name) || may_be_script)
        && !path.is_internal()
        && !is_translation.is_match(name)
        && context::is_hand_written(path)
        && Purpose::of(name) != Purpose::Test
        && !is_aside.is_match(name.split("src/main/").next().unwrap_or(name))
}

fn is_own_code(path: &str, text: &str) -> bool {
    let is_code = lang::is_code(path) || is_routing(path) || lang::Language::detect(path, text).is_some();
    let has_logic =
        || is_template(path) && text::pattern!(r"\{\{|\{%|<%|\$\{|<\?|\bth:|\{!!|(?m)^\s*[=-] ").is_match(text);
    text.len() <= LARGEST_FILE
        && (is_code || has_logic())
        && context::omission_by_text(text).is_none()
        && !scan::is_library(path, text)
}

pub(super) fn is_template(path: &str) -> bool {
    lang::template_kind(path).is_some() || path.ends_with(".html")
}

/// Tables of routes and access rules that are not written in code.
fn is_routing(path: &str) -> bool {
    text::pattern!(r"(?i)(^|/)(conf/routes|(routes|routing|security)[\w.-]*\.(ya?ml|xml)|web\.xml)$").is_match(path)
}
