//! Searching lines in parallel, with results in path order.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use ignore::WalkState;
use rayon::prelude::*;
use serde::Serialize;

use super::{Page, ProjectPath, ToolError, Tools, files};
use crate::source::{self, notebook};
use crate::{secrets, text};

/// Longer lines, which are minified code or data, are cut in the middle.
const MAX_LINE_BYTES: usize = 1000;
/// A shorter file is read whole, which takes fewer system calls. In memory, the searcher looks this far for binary data.
const SHORT_FILE: usize = 64 << 10;

/// What to search for. Start from [`Search::new`] and set fields.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Search {
    /// A regular expression, in ripgrep's syntax.
    pub pattern: String,
    /// The file or folder to search.
    pub path: PathBuf,
    /// Only files that match this glob; with a leading `!`, only those that do not.
    pub glob: Option<String>,
    pub literal: bool,
    pub ignore_case: bool,
    /// Give only the first matching line of each file.
    pub files_only: bool,
    /// Lines to give before and after each match.
    pub context: usize,
    /// The most results to return. All are counted.
    pub limit: usize,
}

impl Search {
    pub fn new(pattern: impl Into<String>) -> Self {
        Self {
            pattern: pattern.into(),
            path: PathBuf::new(),
            glob: None,
            literal: false,
            ignore_case: false,
            files_only: false,
            context: 0,
            limit: 200,
        }
    }
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Match {
    pub path: ProjectPath,
    pub line: u64,
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

/// The lines kept from one file, and how many matched in it.
struct FileLines<'a> {
    search: &'a Search,
    /// False when enough earlier files have matched, so that this one's matches are only counted.
    keep: bool,
    lines: BTreeMap<u64, String>,
    matches: Vec<u64>,
    total: usize,
    binary: bool,
}

impl FileLines<'_> {
    fn add(&mut self, number: Option<u64>, bytes: &[u8]) {
        let near = |last: &u64| number <= Some(last.saturating_add(self.search.context as u64));
        if self.keep && (self.matches.len() < self.search.limit || self.matches.last().is_some_and(near)) {
            let line = String::from_utf8_lossy(bytes);
            self.lines.insert(number.unwrap_or(0), line.trim_end_matches(['\r', '\n']).to_owned());
        }
    }
}

impl Sink for FileLines<'_> {
    type Error = std::io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> std::io::Result<bool> {
        if self.search.files_only && self.total > 0 {
            return Ok(false);
        }
        self.add(found.line_number(), found.bytes());
        if self.keep && self.total < self.search.limit {
            self.matches.extend(found.line_number());
        }
        self.total += 1;
        Ok(!self.search.files_only)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> std::io::Result<bool> {
        self.add(line.line_number(), line.bytes());
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> std::io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}

/// The first files in path order that fill the limit. Memory follows the limit, not the number of matches.
#[derive(Default)]
struct Leaders<'a> {
    files: BTreeMap<ProjectPath, FileLines<'a>>,
    held: usize,
    total: usize,
    skipped: Vec<String>,
}

impl<'a> Leaders<'a> {
    fn wants(&self, path: &ProjectPath, limit: usize) -> bool {
        self.held < limit || self.files.last_key_value().is_some_and(|(last, _)| path < last)
    }

    fn add(&mut self, path: ProjectPath, file: FileLines<'a>) {
        let limit = file.search.limit;
        self.total += file.total;
        self.held += file.matches.len();
        self.files.insert(path, file);
        while let Some(last) = self.files.last_entry().filter(|last| self.held - last.get().matches.len() >= limit) {
            self.held -= last.remove().matches.len();
        }
    }
}

impl Tools {
    /// Searches text files, hidden ones too, honouring ignore files. Files of credentials are never searched.
    pub fn search(&self, search: &Search) -> Result<Page<Match>, ToolError> {
        let matcher = matcher(search)?;
        let start = self.existing(&search.path)?;
        let excluding = search.glob.as_ref().is_some_and(|glob| glob.starts_with('!'));
        let glob = search.glob.as_ref().map(|glob| files::glob(glob.trim_start_matches('!'))).transpose()?;
        let wanted = |path: &ProjectPath| glob.as_ref().is_none_or(|glob| glob.is_match(path.as_str()) != excluding);
        let leaders = Mutex::new(Leaders::default());
        let lock = || leaders.lock().unwrap_or_else(PoisonError::into_inner);
        self.project.walk(&start).build_parallel().run(|| {
            let (mut searcher, matcher, mut head) = (searcher(search), matcher.clone(), Vec::with_capacity(SHORT_FILE));
            let (start, wanted) = (&start, &wanted);
            Box::new(move |entry| {
                let entry = entry.map_err(|error| lock().skipped.push(error.to_string())).ok();
                let entry = entry.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
                let path = entry.as_ref().and_then(|entry| self.project.relative(entry.path())).filter(wanted);
                let (Some(entry), Some(path)) = (entry, path) else { return WalkState::Continue };
                if secrets::is_secret_file(path.as_str()) {
                    lock().skipped.push(format!("{path}: files of credentials are never searched"));
                    return WalkState::Continue;
                }
                let keep = lock().wants(&path, search.limit);
                let mut file =
                    FileLines { search, keep, lines: BTreeMap::new(), matches: Vec::new(), total: 0, binary: false };
                let cells =
                    notebook::is_named(path.as_str()).then(|| self.project.bytes(&path).ok().flatten()).flatten();
                let searched = match cells {
                    Some(bytes) => {
                        searcher.search_slice(&matcher, source::view(path.as_str(), &bytes).as_bytes(), &mut file)
                    }
                    None => File::open(entry.path()).and_then(|opened| {
                        head.clear();
                        match (&opened).take(SHORT_FILE as u64).read_to_end(&mut head)? {
                            ..SHORT_FILE => searcher.search_slice(&matcher, &head, &mut file),
                            _ => searcher.search_reader(&matcher, head.chain(opened), &mut file),
                        }
                    }),
                };
                if let Err(error) = searched {
                    lock().skipped.push(format!("{path}: {error}"));
                } else if file.binary && (file.total > 0 || path == *start) {
                    lock().skipped.push(format!("{path}: not searched past its first binary data"));
                }
                if file.total > 0 {
                    lock().add(path, file);
                }
                WalkState::Continue
            })
        });
        let Leaders { files, total, mut skipped, .. } = std::mem::take(&mut *lock());
        skipped.sort();
        let results = files.into_par_iter().flat_map_iter(|(path, file)| self.matches(path, file));
        let mut results: Vec<Match> = results.collect();
        results.truncate(search.limit);
        Ok(Page::new(results, total, skipped))
    }

    fn matches(&self, path: ProjectPath, mut file: FileLines<'_>) -> Vec<Match> {
        self.mask_lines(&path, &mut file.lines);
        let reach = file.search.context as u64;
        let lines =
            |range| -> Vec<String> { file.lines.range(range).map(|(_, line): (_, &String)| line.clone()).collect() };
        let one = |&line: &u64| Match {
            path: path.clone(),
            line,
            text: file.lines.get(&line).cloned().unwrap_or_default(),
            before: lines(line.saturating_sub(reach)..line),
            after: lines(line + 1..(line + 1).saturating_add(reach)),
        };
        file.matches.iter().map(one).collect()
    }

    /// Masks are numbered by their place in the whole file, and a line from the middle of a private key is known as
    /// one only by its neighbours. So where there may be a secret, the file is read whole.
    fn mask_lines(&self, path: &ProjectPath, lines: &mut BTreeMap<u64, String>) {
        let kept: String = lines.values().flat_map(|line| [line, "\n"]).collect();
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        let encoded = kept.as_bytes().split(|byte| !is_base64(byte)).any(|run| run.len() >= 40);
        let masked = self.masks.afresh().mask_file(path.as_str(), &kept);
        let whole = (encoded || masked != kept).then(|| self.read(path.as_str(), 1, None).ok()).flatten();
        let whole: Vec<&str> = whole.iter().flat_map(|whole| whole.text.lines()).collect();
        for ((number, line), masked) in lines.iter_mut().zip(masked.split('\n')) {
            let masked = whole.get((*number as usize).saturating_sub(1)).copied().unwrap_or(masked);
            if masked != line || masked.len() > MAX_LINE_BYTES {
                *line = text::head_and_tail(masked, MAX_LINE_BYTES).replace('\n', " ");
            }
        }
    }
}

fn matcher(search: &Search) -> Result<RegexMatcher, ToolError> {
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
    builder.fixed_strings(search.literal).case_insensitive(search.ignore_case);
    builder.build(&search.pattern).map_err(|error| ToolError::Pattern(error.to_string()))
}

fn searcher(search: &Search) -> Searcher {
    let context = if search.files_only { 0 } else { search.context };
    let mut builder = SearcherBuilder::new();
    builder.binary_detection(BinaryDetection::quit(0)).before_context(context).after_context(context).build()
}
