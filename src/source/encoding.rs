//! Encodings that a file declares for itself, as Python, Ruby, XML, HTML and CSS let it.

use std::sync::LazyLock;

use encoding_rs::Encoding;
use regex::bytes::Regex;

/// A declaration counts only this near the start.
const HEAD_BYTES: usize = 1024;

/// The extensions of the files in which each kind of declaration counts; none means any file.
static DECLARATIONS: LazyLock<Vec<(&[&str], Regex)>> = LazyLock::new(|| {
    let kinds: [(&[&str], &str); 5] = [
        (
            &["py", "pyi", "pyw", "pyx", "rb", "rake"],
            r"\A(?:[ \t\f]*(?:#.*)?\r?\n)?[ \t\f]*#.*?coding[:=][ \t]*([\w.-]+)",
        ),
        (&[], r"\A#!.*(?:python|ruby).*\n[ \t\f]*#.*?coding[:=][ \t]*([\w.-]+)"),
        (&[], r#"\A<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)"#),
        (&["html", "htm", "jsp", "php"], r#"(?i)<(?:meta|%@)[^>]*(?:charset|pageEncoding)\s*=\s*["']?([\w.-]+)"#),
        (&["css"], r#"\A@charset "([\w.-]+)""#),
    ];
    kinds
        .into_iter()
        .filter_map(|(files, pattern)| Some((files, Regex::new(&format!("(?-u){pattern}")).ok()?)))
        .collect()
});

pub struct Declared {
    name: String,
    kind: Kind,
}

enum Kind {
    /// The web takes this name for Windows-1252, but Python and XML mean the real thing.
    Latin1,
    Known(&'static Encoding),
    /// ASCII, or an encoding of which only its ASCII part is known.
    Ascii,
}

impl Declared {
    /// What a file declares, unless that is UTF-8.
    pub fn by(path: &str, content: &[u8]) -> Option<Self> {
        let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
        let head = &content[..content.len().min(HEAD_BYTES)];
        let mut kinds = DECLARATIONS.iter().filter(|(files, _)| files.is_empty() || files.contains(&&*extension));
        let found = kinds.find_map(|(_, pattern)| pattern.captures(head))?;
        let name = String::from_utf8_lossy(&found[1]).into_owned();
        let label = name.to_lowercase().replace('_', "-");
        let label = ["-unix", "-dos"].iter().fold(&*label, |label, emacs| label.trim_end_matches(emacs));
        let kind = match label.replace('-', "").as_str() {
            unicode if unicode.starts_with("utf") || unicode == "u8" => return None,
            "latin1" | "latin" | "l1" | "iso88591" | "isolatin1" => Kind::Latin1,
            "ascii" | "usascii" => Kind::Ascii,
            compact => [label, compact]
                .iter()
                .find_map(|label| Encoding::for_label(label.as_bytes()))
                .map_or(Kind::Ascii, Kind::Known),
        };
        Some(Self { name, kind })
    }

    /// The same for a file on disk. One that has since been saved as UTF-8 is that, whatever it still declares.
    pub fn in_stored(path: &str, bytes: &[u8]) -> Option<Self> {
        let is_unicode = Encoding::for_bom(bytes).is_some() || !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
        if is_unicode { None } else { Self::by(path, bytes) }
    }

    /// `None` unless writing the text again would give the very same bytes.
    pub fn decode(&self, bytes: &[u8]) -> Option<String> {
        let text = match self.kind {
            Kind::Known(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes)?,
            Kind::Latin1 | Kind::Ascii => encoding_rs::mem::decode_latin1(bytes),
        };
        self.encode(&text).is_ok_and(|again| again == bytes).then(|| text.into_owned())
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u8>, String> {
        let encoded = |text: &str| match self.kind {
            Kind::Known(encoding) => Some(encoding.encode(text)).filter(|found| !found.2).map(|found| found.0.into()),
            Kind::Latin1 => text.chars().map(|c| u8::try_from(c).ok()).collect(),
            Kind::Ascii => text.is_ascii().then(|| text.into()),
        };
        encoded(text).ok_or_else(|| {
            let foreign = text.chars().find(|c| encoded(&c.to_string()).is_none()).unwrap_or_default();
            format!("it declares the encoding {}, in which `{foreign}` cannot be written: use an escape", self.name)
        })
    }
}
