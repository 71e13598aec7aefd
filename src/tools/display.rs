//! Answers as plain text, for a person or a model. None is silently short.

use std::fmt::{self, Display, Formatter};

use super::{Answer, Match, Page};
use crate::text;

impl<T> Page<T> {
    /// What a reader would not see from the results alone: that there are none, or that there are more.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let count = match (self.total_matched, self.truncated) {
            (0, _) => Some("nothing matched".to_owned()),
            (total, true) => Some(format!("{} of {total} shown", self.returned)),
            _ => None,
        };
        let skipped = self.skipped.iter().take(10).map(|skipped| format!("skipped {skipped}"));
        let more = (self.skipped.len() > 10).then(|| format!("and {} more skipped", self.skipped.len() - 10));
        Some(count.into_iter().chain(skipped).chain(more).collect::<Vec<_>>().join("\n"))
            .filter(|lines| !lines.is_empty())
    }
}

impl Answer {
    /// The result itself.
    pub(crate) fn body(&self) -> String {
        match self {
            Self::Excerpt(excerpt) => excerpt.text.clone(),
            Self::Written(written) => format!("wrote {} to {}\n", text::count(written.bytes, "byte"), written.path),
            Self::Exists { exists, .. } => format!("{exists}\n"),
            Self::Entries(page) => page
                .results
                .iter()
                .map(|entry| format!("{}{}\n", entry.path, if entry.is_dir { "/" } else { "" }))
                .collect(),
            Self::Matches(page) => lines(&page.results),
            Self::Ran(output) => [output.stdout.as_str(), &output.stderr].concat(),
            Self::Git { output, .. } => output.lines().flat_map(|line| [line, "\n"]).collect(),
        }
    }

    /// What else a reader must know about it.
    pub(crate) fn remark(&self) -> Option<String> {
        match self {
            Self::Excerpt(excerpt) => (excerpt.first_line > 1 || excerpt.last_line < excerpt.total_lines)
                .then(|| format!("lines {}-{} of {}", excerpt.first_line, excerpt.last_line, excerpt.total_lines)),
            Self::Written(written) => {
                written.backup.as_ref().map(|backup| format!("the old content is in {}", backup.display()))
            }
            Self::Entries(page) => page.shortfall(),
            Self::Matches(page) => page.shortfall(),
            Self::Ran(output) => (!output.exit.success()).then(|| format!("it failed: {}", output.exit)),
            Self::Exists { .. } | Self::Git { .. } => None,
        }
    }
}

impl Display for Answer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let remark = self.remark().map(|remark| format!("[{remark}]"));
        let parts = [self.body().trim_end().to_owned()].into_iter().chain(remark).filter(|part| !part.is_empty());
        f.write_str(&parts.collect::<Vec<_>>().join("\n"))
    }
}

/// As grep prints them: `:` around the number of a match, `-` around that of its context, and each line once.
fn lines(matches: &[Match]) -> String {
    use std::fmt::Write;
    let mut shown = String::new();
    for in_file in matches.chunk_by(|a, b| a.path == b.path) {
        let mut next = 0;
        for (index, found) in in_file.iter().enumerate() {
            let until = in_file.get(index + 1).map_or(u64::MAX, |following| following.line);
            let texts = found.before.iter().chain([&found.text]).chain(&found.after);
            for (number, text) in (found.line - found.before.len() as u64..until).zip(texts) {
                if number >= next {
                    let mark = if number == found.line { ':' } else { '-' };
                    let _ = writeln!(shown, "{}{mark}{number}{mark}{text}", found.path);
                    next = number + 1;
                }
            }
        }
    }
    shown
}
