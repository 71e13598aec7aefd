//! A Jupyter notebook as code: each cell's source under a marker line. Outputs and metadata are not shown, and an edit
//! keeps them byte for byte.

use std::collections::HashSet;
use std::ops::Range;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::text;

const HEADING: &str = "# A notebook, without its outputs. The line `# %% new code cell` adds a cell.\n";

pub fn is_named(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

pub struct Notebook<'a> {
    json: &'a str,
    /// Where the list of cells is, with its brackets.
    list: Range<usize>,
    cells: Vec<Cell>,
    /// From format 4.5 on, every cell has an id.
    has_ids: bool,
}

struct Cell {
    kind: String,
    code: String,
    whole: Range<usize>,
    source: Range<usize>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(default)]
    nbformat_minor: u32,
}

#[derive(Deserialize)]
struct StoredCell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
}

impl<'a> Notebook<'a> {
    /// `Err` says why it would not load.
    pub fn read(bytes: &'a [u8]) -> Result<Self, String> {
        let json = str::from_utf8(bytes).map_err(|error| error.to_string())?;
        Self::parse(json).map_err(|error| error.to_string())
    }

    fn parse(json: &'a str) -> serde_json::Result<Self> {
        let span = |part: &RawValue| {
            let start = part.get().as_ptr().addr() - json.as_ptr().addr();
            start..start + part.get().len()
        };
        let cell = |whole: &RawValue| {
            let StoredCell { cell_type, source } = serde_json::from_str(whole.get())?;
            let lines = serde_json::from_str::<Vec<String>>(source.get()).map(|lines| lines.concat());
            let code = lines.or_else(|_| serde_json::from_str(source.get()))?;
            Ok(Cell { kind: cell_type, code, whole: span(whole), source: span(source) })
        };
        let stored: Stored<'_> = serde_json::from_str(json.trim_start_matches('\u{feff}'))?;
        let cells = serde_json::from_str::<Vec<&RawValue>>(stored.cells.get())?.into_iter().map(cell);
        let cells = cells.collect::<serde_json::Result<_>>()?;
        Ok(Self { json, list: span(stored.cells), cells, has_ids: stored.nbformat_minor >= 5 })
    }

    pub fn cells_as_code(&self) -> String {
        let shown = |(index, cell): (usize, &Cell)| format!("# %% {} cell {}\n{}\n", cell.kind, index + 1, cell.code);
        HEADING.to_owned() + &self.cells.iter().enumerate().map(shown).collect::<String>()
    }

    /// The notebook with the cells that `code` gives, in the form of [`Self::cells_as_code`].
    pub fn with_cells(&self, code: &str) -> Result<String, String> {
        if self.cells.iter().any(|cell| cell.code.lines().any(|line| marker(line).is_some())) {
            return Err(
                "one of its cells holds a line like `# %% code cell 1`, so the cells cannot be told apart".into()
            );
        }
        let mut wanted: Vec<(&str, Option<usize>, String)> = Vec::new();
        for line in code.split_inclusive('\n') {
            match (marker(line), wanted.last_mut()) {
                (Some((kind, number)), _) => wanted.push((kind, number, String::new())),
                (None, Some(cell)) => cell.2 += line,
                (None, None) if line == HEADING || line.trim().is_empty() => {}
                (None, None) => return Err("code above its first cell needs the line `# %% new code cell`".into()),
            }
        }
        let (mut used, mut cells) = (HashSet::new(), Vec::new());
        for (kind, number, code) in wanted {
            let code = code.strip_suffix('\n').unwrap_or(&code);
            let old = number.and_then(|number| self.cells.get(number.checked_sub(1)?));
            cells.push(match old.filter(|old| old.kind == kind && used.insert(number)) {
                Some(old) if old.code == code => self.json[old.whole.clone()].to_owned(),
                Some(old) => {
                    let source = self.laid_out(&json!(lines(code)), old.source.start);
                    [&self.json[old.whole.start..old.source.start], &source, &self.json[old.source.end..old.whole.end]]
                        .concat()
                }
                None => self.new_cell(kind, code, cells.len()),
            });
        }
        let (start, end) = match (self.cells.first(), self.cells.last()) {
            (Some(first), Some(last)) => (first.whole.start, last.whole.end),
            _ => (self.list.start + 1, self.list.start + 1),
        };
        let separator = format!(",{}", &self.json[self.list.start + 1..start]);
        Ok([&self.json[..start], &cells.join(&separator), &self.json[end..]].concat())
    }

    fn new_cell(&self, kind: &str, code: &str, place: usize) -> String {
        let mut cell = json!({ "cell_type": kind, "metadata": {}, "source": lines(code) });
        if kind == "code" {
            (cell["execution_count"], cell["outputs"]) = (json!(null), json!([]));
        }
        if self.has_ids {
            cell["id"] = text::digest(format!("{place} {code} {}", self.json.len()))[..8].into();
        }
        self.laid_out(&cell, self.cells.first().map_or(self.list.start, |first| first.whole.start))
    }

    /// `value` as Jupyter writes it, indented like the line that holds the byte `at`.
    fn laid_out(&self, value: &serde_json::Value, at: usize) -> String {
        let Some((above, line)) = self.json[..at].rsplit_once('\n') else { return value.to_string() };
        let margin = &line[..line.len() - line.trim_start().len()];
        let ending = if above.ends_with('\r') { "\r\n" } else { "\n" };
        let pretty = format!("{value:#}");
        // Jupyter indents by one space, where serde_json uses two.
        let halved = pretty.lines().map(|line| &line[(line.len() - line.trim_start().len()) / 2..]);
        halved.collect::<Vec<_>>().join(&format!("{ending}{margin}"))
    }
}

fn lines(code: &str) -> Vec<&str> {
    code.split_inclusive('\n').collect()
}

/// The kind of cell that a marker line starts, and its number unless it is new.
fn marker(line: &str) -> Option<(&str, Option<usize>)> {
    let (kind, number) = match line.strip_prefix("# %% ")?.split_whitespace().collect::<Vec<_>>()[..] {
        ["new", kind, "cell"] => (kind, None),
        [kind, "cell", number] => (kind, Some(number.parse().ok()?)),
        _ => return None,
    };
    ["code", "markdown", "raw"].contains(&kind).then_some((kind, number))
}
