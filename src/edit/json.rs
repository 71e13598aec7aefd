//! JSON, and its dialect with comments and trailing commas.

use crate::tools::ProjectPath;

/// Files whose readers allow comments, by the start of their name. Hidden files are tools' settings, and count too.
const RELAXED_NAMES: &str = "tsconfig jsconfig tslint tsdoc typedoc api-extractor devcontainer deno. biome. turbo. nx. \
    rush. wrangler. renovate. cspell. knip. dprint. pyrightconfig. appsettings launchsettings global.json omnisharp. \
    babel.config. language-configuration. angular.";
/// The same, by a folder that they are in.
const RELAXED_FOLDERS: [&str; 7] = [".vscode", ".devcontainer", ".zed", ".cursor", ".theia", "tsconfig", "tsconfigs"];
/// Files whose readers are known to stop at a comment.
const STRICT_NAMES: [&str; 4] = ["package.json", "package-lock.json", "composer.json", ".prettierrc.json"];

/// Whether this file's readers allow comments, if that is known.
pub fn allows_comments(path: &ProjectPath) -> Option<bool> {
    let name = path.file_name().to_lowercase();
    if STRICT_NAMES.contains(&name.as_str()) {
        return Some(false);
    }
    let is_relaxed = name.starts_with('.')
        || name.ends_with(".jsonc")
        || name.ends_with("tsconfig.json")
        || RELAXED_NAMES.split(' ').any(|start| name.starts_with(start))
        || path.folders().any(|folder| RELAXED_FOLDERS.contains(&folder.file_name()));
    is_relaxed.then_some(true)
}

/// The line of the first error, read as plain JSON.
pub fn error_line(source: &[u8]) -> Option<usize> {
    serde_json::from_slice::<serde::de::IgnoredAny>(source).err().map(|error| error.line())
}

/// `source` with spaces in place of its comments and trailing commas.
pub fn without_comments(source: &str) -> Vec<u8> {
    let (mut plain, mut at, mut comma) = (source.as_bytes().to_vec(), 0, None);
    while let Some(&byte) = plain.get(at) {
        let rest = &source.as_bytes()[at..];
        let length = match rest {
            [b'/', b'/', ..] => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map_or(1, |end| end + 4),
            [b'"', inside @ ..] => {
                let mut escaped = false;
                let is_end = |byte: &u8| (*byte == b'"' && !escaped, escaped = *byte == b'\\' && !escaped).0;
                inside.iter().position(is_end).map_or(rest.len(), |end| end + 2)
            }
            _ => 1,
        };
        match byte {
            b'/' if length > 1 => {
                plain[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ')
            }
            b'}' | b']' if let Some(trailing) = comma.take() => plain[trailing] = b' ',
            _ if byte.is_ascii_whitespace() => {}
            _ => comma = (byte == b',').then_some(at),
        }
        at += length;
    }
    plain
}
