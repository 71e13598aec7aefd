//! What git knows: changes that are not committed, recent commits, and commits whose message is like the task.

use std::ops::Range;

use crate::context::bm25::Bm25;
use crate::context::board::Board;
use crate::context::evidence::Signal;
use crate::context::kind::Kind;
use crate::context::terms::{Field, Form, Terms};
use crate::text;
use crate::tools::Project;

const COMMITS: &str = "--max-count=300";
/// A commit that changes more files than this is too broad to point at any one of them.
const WIDEST_COMMIT: usize = 20;

/// Empty where there is no git or no commit yet.
#[derive(Default)]
pub struct History {
    log: String,
    diff: String,
}

impl History {
    pub fn read(project: &Project) -> Self {
        if !project.in_git() {
            return Self::default();
        }
        let git = project.git();
        let read = |args: &[&str]| git.text(&[args, &["--relative", "--no-renames", "--no-color", "--"]].concat());
        let log = read(&["log", COMMITS, "--no-merges", "--no-show-signature", "--name-only", "--format=%x00%s"]);
        let diff = read(&["diff", "HEAD", "-U0", "--no-prefix", "--no-ext-diff", "--no-textconv", "--diff-filter=d"]);
        Self { log: log.unwrap_or_default(), diff: diff.unwrap_or_default() }
    }

    pub fn weigh_files(&self, board: &mut Board, terms: &Terms) {
        let commits: Vec<_> = self.log.split('\0').filter_map(|entry| entry.split_once("\n\n")).collect();
        let mut counter = terms.counter();
        let counts: Vec<_> = commits.iter().map(|(subject, _)| counter.count(subject)).collect();
        let bm25 = Bm25::new(terms, &counts);
        for (age, ((subject, paths), counts)) in commits.iter().zip(&counts).enumerate() {
            let width = paths.lines().count();
            let found = bm25.score(counts)[Field::Title as usize];
            let likeness = found[Form::Word as usize].coverage.powi(2) * found[Form::Word as usize].score.min(1.0);
            for path in paths.lines().filter(|_| width <= WIDEST_COMMIT) {
                let Some(file) = board.catalog.find(path) else { continue };
                let (evidence, share) = (&mut board.evidence[file], (width as f32).sqrt().recip());
                evidence.add(Signal::RecentlyChanged, share / (2.0 + age as f32 / 2.0), "");
                evidence.add(Signal::SimilarCommit, share * likeness, &text::headline(subject, 50));
            }
        }
        let files = self.changes().filter_map(|(path, _)| board.catalog.find(path));
        let files: Vec<_> = files.filter(|&file| board.catalog.files[file].kind != Kind::Test).collect();
        for &file in &files {
            board.evidence[file].add(Signal::Uncommitted, 1.0 / files.len() as f32, "");
        }
    }

    pub fn weigh_pieces(&self, board: &mut Board) {
        for (path, hunks) in self.changes() {
            let Some(file) = board.catalog.find(path) else { continue };
            let Some(source) = board.open.get(&file) else { continue };
            let mut pieces: Vec<_> = hunks.into_iter().flatten().filter_map(|line| source.at_line(line)).collect();
            pieces.dedup();
            for &piece in &pieces {
                board.note((file, piece), Signal::Uncommitted, 1.0 / pieces.len() as f32, "");
            }
        }
    }

    /// Each file with uncommitted changes, and its changed lines.
    fn changes(&self) -> impl Iterator<Item = (&str, Vec<Range<usize>>)> {
        let hunk = |line: &str| {
            let new = line.strip_prefix("@@ ")?.split(' ').nth(1)?.strip_prefix('+')?;
            let (start, length) = new.split_once(',').unwrap_or((new, "1"));
            let start: usize = start.parse().ok()?;
            Some(start..start + length.parse::<usize>().ok()?.max(1))
        };
        let files = self.diff.split("\n+++ ").skip(1).filter_map(|file| file.split_once('\n'));
        files.map(move |(path, rest)| (path.trim_end(), rest.lines().filter_map(hunk).collect()))
    }
}
