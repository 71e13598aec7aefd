//! Reads a reviewer's reply, and ties each claim to code that was shown.

use serde::{Deserialize, Serialize};

use super::findings::Remembered;
use super::parts::Shown;
use crate::context::Ask;
use crate::task::Severity;
use crate::text::{self, pattern};

const MOST_FLAWS: usize = 20;
const LONGEST_MESSAGE: usize = 1000;

/// A model's claim, placed by its unit so that it follows the code when lines move.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    pub path: String,
    pub key: String,
    /// The digest of the unit's code that the claim is about.
    pub code: String,
    /// Lines from the start of the unit.
    pub offset: usize,
    pub severity: Severity,
    pub cwe: Option<u32>,
    pub message: String,
    pub model: String,
}

#[derive(Debug, Default)]
pub struct Reply {
    pub flaws: Vec<Flaw>,
    /// The ids of earlier findings that it says are fixed.
    pub fixed: Vec<String>,
    /// Claims that point at no code that was shown.
    pub stray: usize,
    /// What it wants to see before it finishes.
    pub asks: Vec<Ask>,
    /// Whether it says that it has read the part, or names a flaw.
    pub is_done: bool,
}

impl Reply {
    pub fn read(text: &str, shown: &[Shown], model: &str) -> Self {
        let mut reply = Self::default();
        for block in pattern!(r"(?is)<flaw\s([^>]*)>(.*?)</flaw>").captures_iter(text).take(MOST_FLAWS) {
            match flaw(&block[1], &block[2], shown, model) {
                Some(flaw) => reply.flaws.push(flaw),
                None => reply.stray += 1,
            }
        }
        // A claim may quote any tag from the code.
        let rest = pattern!(r"(?is)<flaw\s.*?</flaw>").replace_all(text, "");
        let fixed = pattern!(r"(?i)<fixed\s([^>]*)>").captures_iter(&rest);
        reply.fixed = fixed.filter_map(|tag| attribute(&tag[1], "id").map(str::to_lowercase)).collect();
        let finish = pattern!(r"(?is)<(finish|need)\b([^>]*)>([^<]*)").captures_iter(&rest).last();
        let status = finish.as_ref().map(|tag| attribute(&tag[2], "status").unwrap_or(&tag[1]).to_lowercase());
        match (status.as_deref(), finish) {
            (Some("need"), Some(tag)) => reply.asks = Ask::list(&tag[3]),
            (Some("done" | "finish"), _) => reply.is_done = true,
            (None, _) => reply.is_done = !reply.flaws.is_empty(),
            _ => {}
        }
        reply
    }

    /// What to remember of each reviewed unit, by its digest. A claim about the context goes with the first of them.
    pub fn remembered(self, shown: &[Shown]) -> Vec<(String, Remembered)> {
        let reviewed = Vec::from_iter(shown.iter().filter(|unit| unit.digest.is_some()));
        let empty = Remembered { fixed: self.fixed, ..Remembered::default() };
        let mut rows =
            Vec::from_iter(reviewed.iter().flat_map(|unit| unit.digest.clone()).map(|digest| (digest, empty.clone())));
        for flaw in self.flaws {
            let own = reviewed.iter().position(|unit| (&unit.path, &unit.key) == (&flaw.path, &flaw.key));
            rows.get_mut(own.unwrap_or(0)).into_iter().for_each(|(_, row)| row.flaws.push(flaw.clone()));
        }
        rows
    }
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = pattern!(r#"(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))"#).captures_iter(tag);
    let pair = pairs.find(|pair| pair[1].eq_ignore_ascii_case(name))?;
    Some(pair.iter().skip(2).flatten().next()?.as_str().trim())
}

fn flaw(tag: &str, body: &str, shown: &[Shown], model: &str) -> Option<Flaw> {
    let number = |name| pattern!(r"\d+").find(attribute(tag, name)?)?.as_str().parse::<u32>().ok();
    let (path, line) = (attribute(tag, "path")?.trim_start_matches("./"), number("line")? as usize);
    let at_line = || shown.iter().filter(|unit| (unit.first_line..=unit.last_line).contains(&line));
    // A model may leave out the folders.
    let by_its_end = Vec::from_iter(at_line().filter(|unit| unit.path.ends_with(&format!("/{path}"))));
    let unit =
        at_line().find(|unit| unit.path == path).or(by_its_end.first().copied().filter(|_| by_its_end.len() == 1))?;
    let message = text::headline(&Vec::from_iter(body.split_whitespace()).join(" "), LONGEST_MESSAGE);
    Some(Flaw {
        path: unit.path.clone(),
        key: unit.key.clone(),
        code: unit.code.clone(),
        offset: line - unit.first_line,
        severity: attribute(tag, "severity").and_then(|word| word.parse().ok()).unwrap_or(Severity::Medium),
        cwe: number("cwe"),
        message: Some(text::printable(&message)).filter(|message| !message.is_empty())?,
        model: model.to_owned(),
    })
}
