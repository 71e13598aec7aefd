//! Finds the project's files in a text: paths, modules, and the frames of stack traces from any machine.

use std::sync::LazyLock;

use regex::Regex;

use super::catalog::{Catalog, File, FileId};
use super::kind::Omission;
use crate::lang::{self, Language};

/// A reference that fits more files than this is too vague to use.
const MOST_CANDIDATES: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub file: FileId,
    /// From 0 to 1: less when other files fit as well, or when only the end of the reference fits.
    pub certainty: f32,
    pub form: Reference,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reference {
    Path(String),
    Module(String),
    /// `depth` is 0 for the frame of the project that is nearest to the error.
    Frame {
        line: usize,
        function: Option<String>,
        depth: usize,
    },
}

static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<path> [^\s"'`()<>\[\]{}:,;=*|\#]+ \. [A-Za-z][0-9A-Za-z_]* | [0-9A-Za-z_]+ (?: (?:::|/) [0-9A-Za-z_]+ )+ (?: [-./0-9A-Za-z_]* [0-9A-Za-z_] )? )
        (?: (?: ",\ line\ | : | \( | \#L | \ on\ line\  ) (?<line> [0-9]{1,7} ) (?: (?:,|:)\ in\ (?<function> [0-9A-Za-z_]+ ) )? )?
        (?: \ in\ (?<shown> [0-9A-Za-z_]+ ) \( )?"#;
    Regex::new(pattern).ok()
});

pub fn find(text: &str, catalog: &Catalog) -> Vec<Place> {
    let mut places = Vec::new();
    for found in REFERENCE.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let group = |name| found.name(name).map(|group| group.as_str());
        let Some(written) = group("path") else { continue };
        let line = group("line").and_then(|line| line.parse().ok());
        let start = found.get(0).map_or(0, |whole| whole.start());
        let frame =
            line.and(Language::of(written)).and_then(|known| known.profile().frame?().captures(line_at(text, start)));
        let of_frame = |name| Some(frame.as_ref()?.name(name)?.as_str());
        let function = of_frame("function").or(group("function")).or(group("shown"));
        let in_package = of_frame("package").map(|package| format!("{}/{written}", package.replace('.', "/")));
        let mut files = by_path(in_package.as_deref().unwrap_or(written), catalog);
        let mut form = Reference::Path(written.to_owned());
        let before = &text[text.floor_char_boundary(start.saturating_sub(80))..start];
        let is_import = matches!(before.split_whitespace().next_back(), Some("from" | "import" | "use"))
            && before
                .rsplit('\n')
                .next()
                .is_some_and(|line| line.trim_start_matches([' ', '\t', '>']).len() <= "import ".len());
        if files.is_empty() && !is_import {
            (files, form) = (by_module(written, catalog), Reference::Module(written.to_owned()));
        } else if line.is_some() || function.is_some() {
            form = Reference::Frame { line: line.unwrap_or(0), function: function.map(str::to_owned), depth: 0 };
        }
        places.extend(files.into_iter().map(|(file, certainty)| Place { file, certainty, form: form.clone() }));
    }
    let prints_innermost_last = |place: &&mut Place| {
        let language = Language::of(catalog.files[place.file].path.as_str());
        language.is_some_and(|language| language.profile().prints_innermost_frame_last)
    };
    let frames = places.iter_mut().filter(|place| matches!(place.form, Reference::Frame { .. }));
    let (reversed, others): (Vec<_>, Vec<_>) = frames.partition(prints_innermost_last);
    for (position, place) in reversed.into_iter().rev().enumerate().chain(others.into_iter().enumerate()) {
        if let Reference::Frame { depth, .. } = &mut place.form {
            *depth = position;
        }
    }
    places
}

/// The line of `text` that holds this offset, up to a few hundred bytes on either side.
fn line_at(text: &str, offset: usize) -> &str {
    let (first, last) = (text.floor_char_boundary(offset.saturating_sub(300)), text.floor_char_boundary(offset + 300));
    let start = text[first..offset].rfind('\n').map_or(first, |end| first + end + 1);
    text[start..last].lines().next().unwrap_or_default()
}

/// The files whose paths share the longest ending with `written`.
fn by_path(written: &str, catalog: &Catalog) -> Vec<(FileId, f32)> {
    let parts: Vec<_> = written.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect();
    let [folders @ .., name] = &parts[..] else { return Vec::new() };
    let stem = name.rsplit_once('.').map_or(*name, |(stem, _)| stem);
    let candidates = catalog.with_module_name(stem).chain(
        folders
            .last()
            .into_iter()
            .flat_map(|folder| catalog.with_module_name(folder).filter(|&id| catalog.files[id].module_name() != stem)),
    );
    let candidates = candidates.filter(|&id| catalog.files[id].path.file_name() == *name);
    best_endings(&parts, candidates, catalog, |file| file.path.as_str())
}

/// The files that `a.b.c` or `a::b::c` may be, or be defined in.
fn by_module(written: &str, catalog: &Catalog) -> Vec<(FileId, f32)> {
    let parts: Vec<_> = written.split(['.', ':', '/']).filter(|part| !part.is_empty()).take(16).collect();
    let modules = (2..=parts.len()).rev().map(|end| {
        let candidates = catalog.with_module_name(parts[end - 1]);
        best_endings(&parts[..end], candidates, catalog, File::module)
    });
    modules.into_iter().find(|files| !files.is_empty()).unwrap_or_default()
}

fn best_endings(
    parts: &[&str],
    candidates: impl Iterator<Item = FileId>,
    catalog: &Catalog,
    spelling: fn(&File) -> &str,
) -> Vec<(FileId, f32)> {
    let fit = |id: FileId| {
        let file = &catalog.files[id];
        let own = spelling(file).rsplit('/');
        let shared = own.clone().zip(parts.iter().rev()).take_while(|(own, written)| own == *written).count();
        let is_whole = shared == own.count();
        // A trace through an installed library must not pass for the project's own file of the same name.
        let is_foreign = parts[..parts.len() - shared].iter().rev().skip(1).any(|part| is_library_folder(part));
        let certainty = if is_whole || shared == parts.len() || shared > 1 { 1.0 } else { 0.15 };
        (!is_foreign && (is_whole || file.omission != Some(Omission::Vendored))).then_some((
            id,
            (shared, is_whole),
            certainty,
        ))
    };
    let mut fits: Vec<_> = candidates.filter_map(fit).collect();
    let best = fits.iter().map(|fit| fit.1).max();
    fits.retain(|fit| Some(fit.1) == best);
    let number = fits.len();
    fits.into_iter().filter(|_| number <= MOST_CANDIDATES).map(|fit| (fit.0, fit.2 / number as f32)).collect()
}

fn is_library_folder(name: &str) -> bool {
    lang::is_vendor_name(name) || matches!(name, "rustc" | ".cargo")
}
