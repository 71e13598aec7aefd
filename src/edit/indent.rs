//! Gives new lines the file's indentation, when the reply quoted the old lines with another.

pub fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// How the reply's indentation relates to the file's.
pub struct Indents<'a> {
    /// For each old line that is not blank: its index, its indentation as quoted, and its real one.
    anchors: Vec<(usize, &'a str, &'a str)>,
    /// One level, in the reply's characters and in the file's.
    step: (usize, usize),
    fill: &'static str,
}

impl<'a> Indents<'a> {
    pub fn new(anchors: Vec<(usize, &'a str, &'a str)>, new: &[&str]) -> Self {
        let quoted = || anchors.iter().map(|anchor| anchor.1).chain(new.iter().map(|line| indent_of(line)));
        let file_tabs = anchors.iter().any(|anchor| anchor.2.starts_with('\t'));
        let reply_tabs = quoted().any(|indent| indent.starts_with('\t'));
        // Models often drop the first line's indentation alone, so that line is the last one to be believed.
        let believed =
            &anchors[usize::from(anchors.len() > 1 && anchors[0].1.is_empty() && !anchors[0].2.is_empty())..];
        let widths = || believed.iter().map(|anchor| (anchor.1.len(), anchor.2.len()));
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
