//! Gives new lines the file's indentation, when the reply quoted the old lines with another.

use std::collections::HashSet;

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// For each old line that is not blank: its index, its indentation as quoted, and its real one.
fn anchors<'a>(old: impl Iterator<Item = &'a str>, real: &[Option<&'a str>]) -> Vec<(usize, &'a str, &'a str)> {
    let written = old.zip(real).enumerate().filter(|(_, (quoted, _))| !quoted.trim().is_empty());
    written.filter_map(|(index, (quoted, real))| Some((index, indent_of(quoted), indent_of((*real)?)))).collect()
}

/// Models often start a quote at its first word, and indent the lines after that as the file does. This gives such a
/// first line its indentation back.
pub fn mend_first_line(old: String, new: String, real: &[Option<&str>]) -> (String, String) {
    let anchors = anchors(old.lines(), real);
    let Some(((0, "", margin), others)) = anchors.split_first().filter(|(first, _)| !first.2.is_empty()) else {
        return (old, new);
    };
    let mut written = new.lines().filter(|line| !line.trim().is_empty());
    let (first, second) = (written.next().unwrap_or_default(), written.next().map(indent_of));
    let opens_block = first.trim_end().ends_with([':', '{', '(', '[']);
    let as_in_file = match others {
        [] => {
            first.starts_with(margin)
                || second.is_some_and(|second| second.starts_with(margin) && (second != *margin || !opens_block))
        }
        _ => others.iter().all(|anchor| anchor.1 == anchor.2),
    };
    if !as_in_file {
        return (old, new);
    }
    let bare = new.starts_with(|c: char| !c.is_whitespace());
    (format!("{margin}{old}"), if bare { format!("{margin}{new}") } else { new })
}

/// In a file that indents only with tabs, new lines that all use spaces get tabs, though the quote was exact.
pub fn mend_spaces(old: &str, new: String, real: &[Option<&str>], file: &[&str]) -> String {
    let only_tabs = file.iter().any(|line| line.starts_with('\t')) && !file.iter().any(|line| line.starts_with("  "));
    let quoted: HashSet<&str> = old.lines().collect();
    let added = new.lines().filter(|line| !quoted.contains(line) && !line.trim().is_empty());
    let indents: Vec<&str> = added.map(indent_of).filter(|indent| !indent.is_empty()).collect();
    let exact = anchors(old.lines(), real).iter().all(|anchor| anchor.1 == anchor.2);
    if !only_tabs || !exact || indents.iter().any(|indent| indent.contains('\t')) {
        return new;
    }
    let level = if indents.iter().any(|indent| indent.len() % 4 == 2) { 2 } else { 4 };
    let with_tabs = |line: &str| {
        let levels = (line.len() - line.trim_start_matches(' ').len()) / level;
        "\t".repeat(levels) + &line[levels * level..]
    };
    new.split_inclusive('\n').map(with_tabs).collect()
}

/// How the reply's indentation relates to the file's.
pub struct Indents<'a> {
    anchors: Vec<(usize, &'a str, &'a str)>,
    /// One level, in the reply's characters and in the file's.
    step: (usize, usize),
    fill: &'static str,
}

impl<'a> Indents<'a> {
    /// `real` has the file's line for each old line.
    pub fn new(old: &[&'a str], new: &[&str], real: &[Option<&'a str>]) -> Self {
        let anchors = anchors(old.iter().copied(), real);
        let quoted = || anchors.iter().map(|anchor| anchor.1).chain(new.iter().map(|line| indent_of(line)));
        let file_tabs = anchors.iter().any(|anchor| anchor.2.starts_with('\t'));
        let reply_tabs = quoted().any(|indent| indent.starts_with('\t'));
        let widths = || anchors.iter().map(|anchor| (anchor.1.len(), anchor.2.len()));
        let (low, high) = (widths().min().unwrap_or_default(), widths().max().unwrap_or_default());
        let step = match (file_tabs, reply_tabs) {
            _ if high.0 > low.0 && high.1 > low.1 => (high.0 - low.0, high.1 - low.1),
            (true, false) | (false, true) if high.0 > 0 && high.1 > 0 => high,
            (true, false) => (quoted().map(str::len).filter(|width| *width > 0).min().unwrap_or(4), 1),
            (false, true) if high.1 > 0 => (1, 4),
            _ => (1, 1),
        };
        let tabs = file_tabs || (reply_tabs && high.1 == 0);
        Self { anchors, step, fill: if tabs { "\t" } else { " " } }
    }

    pub fn agree(&self) -> bool {
        self.anchors.iter().all(|anchor| anchor.1 == anchor.2)
    }

    /// `line`, which stands about where old line `near` stood, as the file would indent it.
    pub fn fit(&self, line: &str, near: usize) -> String {
        let indent = indent_of(line);
        let around = self.anchors.partition_point(|anchor| anchor.0 < near);
        let nearby = &self.anchors[around.saturating_sub(50)..self.anchors.len().min(around + 50)];
        let closest =
            nearby.iter().min_by_key(|(index, quoted, _)| (quoted.len().abs_diff(indent.len()), index.abs_diff(near)));
        let Some((_, quoted, real)) = closest.filter(|_| !line.trim().is_empty()) else { return line.to_owned() };
        let scaled =
            |width: usize| (width * self.step.1 / self.step.0, width * self.step.1 % self.step.0 / self.step.1);
        let fitted = match indent.len().checked_sub(quoted.len()) {
            Some(deeper) => format!("{real}{}{}", self.fill.repeat(scaled(deeper).0), " ".repeat(scaled(deeper).1)),
            None => real[..real.len().saturating_sub(scaled(quoted.len() - indent.len()).0)].to_owned(),
        };
        fitted + &line[indent.len()..]
    }
}
