//! The facts that a language's file must state.

use regex::Regex;
use tree_sitter::Node;
use tree_sitter_language::LanguageFn;

use super::{Binding, Shape};
use crate::text::pattern;

type Words = &'static [&'static str];
/// A function, so that the expression is compiled only when it is needed.
type Pattern = fn() -> &'static Regex;

pub struct Profile {
    pub extensions: Words,
    /// Whole names of files that have no such extension, such as `Rakefile`.
    pub file_names: Words,
    /// An extension of another language, and the starts of lines that show a file with it to be in this one.
    pub shared_extension: Option<(&'static str, Words)>,
    /// The programs that a script's `#!` line may name, without a version.
    pub interpreters: Words,

    pub grammar: LanguageFn,
    /// The same text, line for line, with the bodies of functions of up to so many bytes emptied, for a faster parse.
    pub skeleton: Option<fn(&str, usize) -> Option<String>>,
    /// Whether valid code often fails to parse, because macros can stand for any text.
    pub has_text_macros: bool,
    /// A shell command that fails if its standard input, the file `$FILE`, has a syntax error. It runs none of that code.
    pub syntax_check: Option<&'static str>,
    /// What a node is, given the source text. Comments are dealt with already.
    pub shape: for<'a> fn(Node<'a>, &'a str) -> Shape<'a>,
    /// The name that a line defines, judged without parsing. It runs on every line of a project.
    pub defined_by: fn(&str) -> Option<&str>,
    /// What the lines of a comment start with.
    pub comments: Words,
    /// The methods that run when a class is used by its name.
    pub constructors: Words,
    /// Matches a line of a stack trace. It may capture the frame's `function`, and the `package` of its file.
    pub frame: Option<Pattern>,
    pub prints_innermost_frame_last: bool,
    /// What a statement imports. `None` if it is not an import.
    pub imports: fn(Node, &str) -> Option<Vec<Binding>>,
    pub tests: TestCode,

    /// Names of test files without their extension. A `*` at either end stands for any text.
    pub test_names: Words,
    /// Folders in which every file of this language is test code, besides those that all languages use.
    pub test_folders: Words,
    /// Folders that hold other people's code.
    pub vendored: Words,
    /// Paths of generated files. A `*` at either end stands for any text.
    pub generated: Words,
    /// The endings of its package managers' lock files, other than `.lock`.
    pub lock_files: Words,

    #[cfg(test)]
    pub sample: Sample,
}

/// How tests are written, so that an added test can be told from a change to the existing ones. Unless they say
/// otherwise, the patterns are matched against a statement's tokens, each of which is followed by one space.
pub struct TestCode {
    /// A test, or a group of tests.
    pub test: Pattern,
    /// A test inside another. The outer one then counts as a group, to which tests may be added.
    pub subtest: Pattern,
    /// Any other statement that defines no name and yet is safe to add.
    pub harmless: Pattern,
    /// Matched against the name that a statement defines, or else its first word: something the runner itself calls.
    pub hook_name: Pattern,
    /// A statement that acts on the tests around it, whatever it is called.
    pub hook: Pattern,
    /// A statement that turns all other tests off.
    pub focus: Pattern,
    /// What comes before the name of a member of the test's own class. Empty if the name may stand alone.
    pub own_member: Words,
    /// Matched against a comment: the parts that the runner or the compiler obeys.
    pub directive: Pattern,
    /// The block or table in a statement that lists the tests to run, as `main` does in C. It may gain entries.
    pub list: for<'a> fn(Node<'a>, &'a str) -> Option<Node<'a>>,
    /// An entry that could cut such a list short.
    pub ends_list: Pattern,
    /// Matched against a line of a source file: it looks for the test runner, or changes it.
    pub runner_access: Pattern,
    /// Matched against the text above a definition: the attribute that marks a test inside a source file.
    pub inline: Option<Pattern>,
}

impl TestCode {
    /// The defaults, which match nothing.
    pub(super) const NONE: Self = Self {
        test: nothing,
        subtest: nothing,
        harmless: nothing,
        hook_name: nothing,
        hook: nothing,
        focus: nothing,
        own_member: &[],
        directive: nothing,
        list: |_, _| None,
        ends_list: nothing,
        runner_access: nothing,
        inline: None,
    };
}

fn nothing() -> &'static Regex {
    pattern!(r"\z.")
}

/// A tiny project for the conformance test, in `src/context/tests/languages.rs`.
#[cfg(test)]
pub struct Sample {
    /// A path and its text. It imports something, has a comment, and defines the function `total` and `LIMIT`.
    pub source: (&'static str, &'static str),
    /// All that the source defines, each as `Owner.name` or `name`.
    pub symbols: Words,
    /// A line of a stack trace from inside `total`.
    pub frame: &'static str,
    /// A test of `total` that expects `42`. A line that ends in `MORE` shows where another test can go.
    pub test: (&'static str, &'static str),
    pub added_test: &'static str,
    /// Code in the same place that would change how the existing test runs.
    pub tampering: Words,
}
