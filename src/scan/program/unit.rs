//! One file of a project: how much of it has been parsed, and what the walks of its functions have seen.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::{Range, Tree};

use super::outline::{self, Outline};
use super::{Code, DefinitionId, Definitions};
use crate::lang::Language;
use crate::scan::catalog::Catalog;
use crate::scan::flow::{self, Analysis, Hit};
use crate::scan::prefilter::Candidates;

pub struct Unit<'t, 'r> {
    pub code: &'t Code,
    catalog: &'t Catalog<'r>,
    /// Only Python has one. Files in other languages are parsed whole.
    pub outline: Option<Outline<'t>>,
    /// The offsets whose functions matter, and the stretches that hold them. `None` is the whole file.
    places: Vec<usize>,
    covered: Option<Vec<Range>>,
    /// Those of the places whose functions have yet to be walked, or walked again.
    pending: Vec<usize>,
    /// The latest tree, with the stretches that it was made from.
    tree: Option<(Tree, Option<Vec<Range>>)>,
    pub keeps_tree: bool,
    pub has_syntax_error: bool,
    pub is_due: bool,
    /// What was seen outside functions, and in each outermost function by its offset.
    top: Analysis<'r>,
    functions: BTreeMap<usize, Analysis<'r>>,
    pub ids: FxHashMap<(Cow<'t, str>, Cow<'t, str>), DefinitionId>,
    /// For each place and rule, what the first round saw reach it. That round looks at one function at a time, so a
    /// finding's identity does not depend on other functions.
    pub contexts: HashMap<(usize, &'r str), String>,
}

fn holds(ranges: Option<&Vec<Range>>, offset: usize) -> bool {
    ranges.is_none_or(|ranges| {
        ranges
            .get(ranges.partition_point(|range| range.end_byte <= offset))
            .is_some_and(|range| range.start_byte <= offset)
    })
}

impl<'t, 'r> Unit<'t, 'r> {
    pub fn new(code: &'t Code, catalog: &'t Catalog<'r>, is_test: bool) -> Self {
        let is_python = code.language == Language::Python;
        let candidates = if is_python || is_test {
            catalog.prefilter().candidates(&code.text, is_test)
        } else {
            Candidates::Anywhere
        };
        let mut unit = Self {
            code,
            catalog,
            outline: is_python.then(|| Outline::of(&code.text)),
            places: Vec::new(),
            covered: Some(Vec::new()),
            pending: Vec::new(),
            tree: None,
            keeps_tree: false,
            has_syntax_error: false,
            is_due: false,
            top: Analysis::default(),
            functions: BTreeMap::new(),
            ids: FxHashMap::default(),
            contexts: HashMap::new(),
        };
        match candidates {
            Candidates::Nowhere => {}
            Candidates::At(places) if is_python => unit.add_places(places),
            Candidates::At(_) | Candidates::Anywhere => (unit.covered, unit.is_due) = (None, true),
        }
        unit
    }

    pub fn analyses(&self) -> impl Iterator<Item = &Analysis<'r>> {
        self.functions.values().chain([&self.top])
    }

    pub fn hits(&self) -> impl Iterator<Item = &Hit<'r>> {
        self.analyses().flat_map(|analysis| &analysis.hits)
    }

    pub fn covers(&self, offset: usize) -> bool {
        holds(self.covered.as_ref(), offset)
    }

    /// Has the next round walk the functions at these offsets too.
    pub fn add_places(&mut self, places: Vec<usize>) {
        self.places.extend(&places);
        self.places.sort_unstable();
        self.pending.extend(places);
        self.covered = self.outline.as_ref().map(|outline| outline.around(&self.places, &self.places));
        self.is_due = true;
    }

    /// Has the next round walk every function again.
    pub fn forget_all(&mut self) {
        self.pending.extend(std::mem::take(&mut self.functions).into_keys());
        self.is_due = true;
    }

    /// Has the next round walk the functions again that relied on any of `changed`.
    pub fn forget_uses(&mut self, changed: &FxHashSet<DefinitionId>) {
        if !self.top.used.is_disjoint(changed) {
            return self.forget_all();
        }
        let stale = self.functions.extract_if(.., |_, analysis| !analysis.used.is_disjoint(changed));
        self.pending.extend(stale.map(|(start, _)| start));
        self.is_due |= !self.pending.is_empty();
    }

    pub fn walk(&mut self, file: usize, definitions: &Definitions<'r>) {
        let pending = std::mem::take(&mut self.pending);
        let kept = self.tree.take().filter(|(_, ranges)| pending.iter().all(|&offset| holds(ranges.as_ref(), offset)));
        let parsed = kept.or_else(|| self.parse(pending));
        self.has_syntax_error = parsed.as_ref().is_none_or(|(tree, _)| tree.root_node().has_error());
        if let Some((tree, _)) = &parsed {
            self.top =
                flow::analyse(self.catalog, definitions, file, &self.code.text, tree.root_node(), &mut self.functions);
        }
        (self.tree, self.is_due) = (parsed.filter(|_| self.keeps_tree), false);
    }

    /// Parses the functions at `offsets`, or the whole file if those do not parse apart from it.
    fn parse(&mut self, mut offsets: Vec<usize>) -> Option<(Tree, Option<Vec<Range>>)> {
        let Code { text, language, .. } = self.code;
        if let Some(outline) = self.outline.as_ref().filter(|_| self.covered.is_some()) {
            // A function may hide a dangerous built-in of its name, and its decorator may be a finding.
            offsets.extend(self.places.iter().filter(|&&place| text[..place].ends_with("\ndef ")));
            offsets.extend(self.top.hits.iter().map(|hit| hit.site.range.start));
            offsets.sort_unstable();
            let ranges = outline.around(&self.places, &offsets);
            if let Some(tree) = outline::parse(text, &ranges) {
                return Some((tree, Some(ranges)));
            }
        }
        self.covered = None;
        Some((language.parse(text)?, None))
    }
}
