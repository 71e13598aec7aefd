//! Reading single tests out of a command's output. Every reader sees all of it, since `make test` may run any runner,
//! or several. To add a runner, write its `read` function and list it in [`output`]. A reader names the tests that
//! it can, and gives the report the runner's own totals, against which those names are checked.

mod build;
mod cargo;
mod ctest;
mod go;
mod jest;
mod jest_json;
mod junit;
mod mocha;
mod node;
mod pytest;
mod pytest_xml;
mod rspec;
mod tap;
mod tape;
#[cfg(test)]
mod tests;
mod unittest;
mod vitest;

use regex::{Captures, Regex};

use super::pattern;
use super::report::Report;

/// The formats of the files in which runners report their results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Junit,
    /// JUnit XML from pytest, whose tests keep the names that pytest prints.
    PytestXml,
    /// The JSON that Jest and Vitest write.
    JestJson,
    CtestXml,
    RspecJson,
}

impl Format {
    pub fn read(self, file: &str, text: &str, report: &mut Report) {
        match self {
            Self::Junit => junit::read(file, text, report),
            Self::PytestXml => pytest_xml::read(file, text, report),
            Self::JestJson => jest_json::read(text, report),
            Self::CtestXml => ctest::read(file, text, report),
            Self::RspecJson => rspec::read(text, report),
        }
    }
}

pub fn output(text: &str) -> Report {
    let readers = [cargo::read, go::read, jest::read, mocha::read, node::read, pytest::read, tap::read];
    let mut report = Report::default();
    for read in readers.into_iter().chain([unittest::read, vitest::read, build::read]) {
        read(text, &mut report);
    }
    report
}

/// Each match of `heading`, with the text from there to the next match of it or of `end`.
fn sections<'t>(text: &'t str, heading: &Regex, end: &Regex) -> Vec<(Captures<'t>, &'t str)> {
    let headings: Vec<Captures> = heading.captures_iter(text).collect();
    let limits: Vec<usize> = headings.iter().skip(1).map(|next| next.get_match().start()).chain([text.len()]).collect();
    let section = |(heading, limit): (Captures<'t>, usize)| {
        let body = &text[heading.get_match().end()..limit];
        (heading, &body[..end.find(body).map_or(body.len(), |end| end.start())])
    };
    headings.into_iter().zip(limits).map(section).collect()
}

/// The sum of the numbers that stand before any of these words in a summary such as "1 failed, 2 passed".
fn tally(summary: &str, words: &[&str]) -> usize {
    let counts = pattern!(r"\b(\d{1,9}) ([a-z]+)").captures_iter(summary);
    counts.filter(|count| words.contains(&&count[2])).map(|count| number(&count[1])).sum()
}

fn number(digits: &str) -> usize {
    digits.parse::<u32>().unwrap_or_default() as usize
}

/// The groups that a nested listing has opened, by indentation.
#[derive(Default)]
struct Nesting<'t>(Vec<(usize, &'t str)>);

impl<'t> Nesting<'t> {
    /// Deeper groups are left out of names, which would otherwise grow without bound.
    const DEPTH: usize = 32;

    fn open(&mut self, indent: usize, title: &'t str) {
        self.close(indent);
        if self.0.len() < Self::DEPTH {
            self.0.push((indent, title));
        }
    }

    /// Closes the groups at this indentation or deeper, and says whether there were any.
    fn close(&mut self, indent: usize) -> bool {
        let open = self.0.len();
        self.0.retain(|(opened_at, _)| *opened_at < indent);
        self.0.len() < open
    }

    fn name(&mut self, indent: usize, title: &str) -> String {
        self.close(indent);
        self.0.iter().map(|(_, group)| *group).chain([title]).collect::<Vec<_>>().join(" > ")
    }
}
