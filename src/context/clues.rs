//! Reads a query once: its texts, the files that they point to, and the failing tests.

use super::ask::Ask;
use super::board::{Board, PieceId};
use super::catalog::FileId;
use super::kind::{Kind, Omission};
use super::places::{self, Place, Reference};
use super::signals::failing;
use super::terms::{Field, Terms};
use super::{Query, lines, words};
use crate::text;

/// In bytes, for each text of a query. Of a longer one, the start and the end are read.
const LONGEST_TEXT: usize = 32 << 10;
const MOST_NAMED: usize = 12;

pub struct Clues {
    pub texts: Vec<(Field, String)>,
    pub places: Vec<Place>,
    /// Whether the description or the log has a stack trace, or a line of a file.
    pub has_trace: bool,
    /// The files that the description names, other than in a stack trace.
    pub named: Vec<FileId>,
    pub failing: Vec<PieceId>,
}

impl Clues {
    pub fn read(board: &mut Board, query: &Query) -> Self {
        let [mut description, log, output] = [query.description, query.log, query.test_output]
            .map(|text| text::head_and_tail(&text.replace("\r\n", "\n"), LONGEST_TEXT).into_owned());
        let [described, logged, printed] = [&description, &log, &output].map(|text| places::find(text, &board.catalog));
        let named = named(board, &description, &described);
        named.iter().for_each(|&file| board.catalog.files[file].name());
        let has_trace = described.iter().chain(&logged).any(|place| matches!(place.form, Reference::Frame { .. }));

        let failing = failing::locate(board, query.failing_tests, &printed);
        let test_code: String = failing.iter().map(|&test| board.text(test)).collect();
        // Where the task only says "make the tests pass", the tests' names say what it is about.
        if !failing.is_empty() && says_nothing_more(&description) {
            description = failing.iter().map(|&test| headline(board, test)).collect::<Vec<_>>().join(" ");
        }
        let title = description.lines().find(|line| !line.trim().is_empty()).unwrap_or_default().to_owned();
        let texts = vec![
            (Field::Title, title),
            (Field::Report, description),
            (Field::Report, log),
            (Field::TestOutput, output),
            (Field::TestCode, text::head_and_tail(&test_code, LONGEST_TEXT).into_owned()),
        ];
        // A path in a test run's output is mostly noise, unless it is a frame.
        let printed = printed.into_iter().filter(|place| !matches!(place.form, Reference::Path(_)));
        Self { texts, places: described.into_iter().chain(logged).chain(printed).collect(), has_trace, named, failing }
    }

    /// The imports in a report name what it uses, not what is wrong.
    pub fn terms(&self) -> Terms {
        Terms::of(self.texts.iter().map(|(field, text)| match field {
            Field::Report => (*field, text.split_inclusive('\n').filter(|line| !lines::is_import(line)).collect()),
            _ => (*field, text.clone()),
        }))
    }
}

/// Whether a task says no more than "make the tests pass".
pub fn asks_only_for_green(description: &str) -> bool {
    let is_about_tests = |word: &str| matches!(word.to_lowercase().as_str(), "test" | "tests" | "suite");
    says_nothing_more(description) && words::parts(description).any(is_about_tests)
}

pub fn says_nothing_more(description: &str) -> bool {
    words::parts(description).all(|word| words::stem(word).is_none() || is_chore(word))
}

/// For a task that starts with "rename": the definition of the old name and all its uses, as a model would ask for them.
pub fn implied_asks(board: &Board, description: &str) -> Vec<Ask> {
    let mut mentions = words::mentions(description).skip_while(|first| first.name.eq_ignore_ascii_case("please"));
    if !mentions.next().is_some_and(|first| first.name.eq_ignore_ascii_case("rename")) {
        return Vec::new();
    }
    let before_to =
        Vec::from_iter(mentions.take_while(|word| !matches!(word.name, "to" | "as" | "in" | "into" | "of")).take(8));
    let is_defined = |word: &&words::Mention| board.definitions.files(word.name).next().is_some();
    let Some(old) = before_to.iter().rfind(|word| word.is_code).or_else(|| before_to.iter().rfind(is_defined)) else {
        return Vec::new();
    };
    let name = old.owner.map_or(old.name.to_owned(), |owner| format!("{owner}.{}", old.name));
    let definition = is_defined(&old).then_some(Ask::Symbol { path: String::new(), name });
    definition.into_iter().chain([Ask::Grep(format!(r"\b{}\b", old.name))]).collect()
}

fn is_chore(word: &str) -> bool {
    const WORDS: [&str; 22] = [
        "again", "all", "broken", "bug", "bugs", "fail", "failing", "fails", "failure", "failures", "fix", "get",
        "green", "make", "pass", "passing", "red", "repair", "suite", "test", "tests", "unit",
    ];
    WORDS.contains(&word.to_lowercase().as_str())
}

/// The words of a test's name and its suite's.
fn headline(board: &Board, (file, piece): PieceId) -> String {
    let names = board.open[&file].owner(piece).into_iter().chain([board.piece((file, piece)).name.as_str()]);
    names.flat_map(words::parts).filter(|word| !is_chore(word)).collect::<Vec<_>>().join(" ")
}

/// Files named by path, and those such as `README` or `Makefile` that go by a word.
fn named(board: &Board, description: &str, places: &[Place]) -> Vec<FileId> {
    let files = &board.catalog.files;
    let by_path = places.iter().filter(|place| match place.form {
        Reference::Path(_) => place.certainty >= 0.5,
        Reference::Frame { .. } => {
            files[place.file].omission != Some(Omission::Vendored) && places.len() == 1 && place.certainty == 1.0
        }
        Reference::Module(_) => false,
    });
    let spellings = words::identifiers(description).flat_map(|(_, word)| [word.to_owned(), word.to_uppercase()]);
    let by_word = spellings.filter(|word| word.len() > 5 && word.starts_with(char::is_uppercase)).flat_map(|word| {
        board
            .catalog
            .with_module_name(&word)
            .filter(|&id| files[id].folder().is_empty() && files[id].kind != Kind::Source)
    });
    let mut seen = std::collections::BTreeSet::new();
    by_path.map(|place| place.file).chain(by_word).filter(|&file| seen.insert(file)).take(MOST_NAMED).collect()
}
