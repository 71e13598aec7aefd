//! Tells the sentences of a task's text from the code that it quotes.

pub fn is_import(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let starts = |word| line.starts_with(word);
    starts("import ") || starts("from ") && line.contains(" import ") || starts("use ") && line.contains("::")
}

/// Whether a line is mostly plain words.
pub fn is_sentence(line: &str) -> bool {
    let is_plain = |word: &&str| word.trim_end_matches([',', '.', ':']).chars().all(|c| c.is_alphabetic() || c == '\'');
    let words = line.split_whitespace().count();
    words >= 4 && line.split_whitespace().filter(is_plain).count() * 5 >= words * 3
}
