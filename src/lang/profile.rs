//! The facts that a language's file must state.

use tree_sitter_language::LanguageFn;

type Words = &'static [&'static str];

pub struct Profile {
    pub extensions: Words,
    /// Whole names of files that have no such extension, such as `Rakefile`.
    pub file_names: Words,
    /// An extension of another language, and the starts of lines that show a file with it to be in this one.
    pub shared_extension: Option<(&'static str, Words)>,
    /// The programs that a script's `#!` line may name, without a version.
    pub interpreters: Words,

    pub grammar: LanguageFn,
    /// Whether valid code often fails to parse, because macros can stand for any text.
    pub has_text_macros: bool,
    /// A shell command that fails if its standard input, the file `$FILE`, has a syntax error. It runs none of that code.
    pub syntax_check: Option<&'static str>,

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
}
