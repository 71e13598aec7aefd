//! What is known about a value without running anything: its constant text, and the holes where other data enters.
//!
//! Every part is bounded, so that each step of the analysis takes constant time.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::rc::Rc;

/// What stands for a hole in a value's text.
pub const HOLE: &str = "\0";
/// What stands for data that was made harmless.
const CLEANED: &str = "\x01";
/// What parts the items of a list in its text.
pub const ITEM: &str = "\t";
const LONGEST_TEXT: usize = 600;
const LONGEST_NAME: usize = 160;
pub const MOST_PARTS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    Unknown,
    Parameter,
    /// The command line, the environment or standard input.
    Input,
    Request,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Hole {
    pub origin: Origin,
    /// The same wherever the same datum flows, so that a test of one variable speaks for its copies.
    pub datum: u64,
    /// Whether the datum has passed through a call that nothing is known about.
    pub derived: bool,
    pub before: String,
    /// The CWEs that it has been made safe from.
    pub safe_from: Vec<u32>,
}

/// If the value that carries this is as true as `when`, a datum is safe from one CWE, or with `None` from all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Proof {
    pub when: bool,
    pub datum: u64,
    pub cwe: Option<u32>,
}

#[derive(Debug, Clone, Default)]
pub struct Value {
    /// Its dotted name with aliases resolved: `os.system`, `sqlite3.connect().cursor()`. A local name starts `_.`.
    pub name: String,
    /// Whether it is a module, a built-in, or a member of one.
    pub imported: bool,
    pub text: String,
    pub holes: Vec<Hole>,
    /// The fields of an object, or the items of a list by position.
    pub fields: Option<Rc<Vec<(String, Value)>>>,
    pub proofs: Vec<Proof>,
}

pub fn datum(of: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(of)
}

/// `name` and `suffix`, of which a long chain keeps its end.
pub fn extended(name: &str, suffix: &[&str]) -> String {
    let kept = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
    let mut name = String::from(if kept.is_empty() { "_" } else { kept });
    name.extend(suffix.iter().copied());
    name
}

/// `a` and then `b`, of which a long text keeps its start and its end.
fn spliced(a: &str, b: &str) -> String {
    let mut text = [a, b].concat();
    if text.len() > LONGEST_TEXT {
        let middle = text.floor_char_boundary(LONGEST_TEXT / 2)..text.ceil_char_boundary(text.len() - LONGEST_TEXT / 2);
        text.replace_range(middle, "");
    }
    text
}

impl Value {
    pub fn constant(text: &str) -> Self {
        Self { text: spliced(text, ""), ..Self::default() }
    }

    /// Something that cannot carry an attack, such as a number.
    pub fn harmless() -> Self {
        Self::constant("0")
    }

    /// A harmless value made from `operands`.
    pub fn cleaned<'a>(operands: impl IntoIterator<Item = &'a Value>) -> Self {
        if operands.into_iter().all(|operand| operand.holes.is_empty()) {
            Self::harmless()
        } else {
            Self::constant(CLEANED)
        }
    }

    pub fn from(origin: Origin, datum: u64) -> Self {
        let hole = Hole { origin, datum, derived: false, before: String::new(), safe_from: Vec::new() };
        Self { holes: vec![hole], ..Self::constant(HOLE) }
    }

    /// Something defined elsewhere. By convention, a name in capitals is a constant.
    pub fn named(name: String, imported: bool) -> Self {
        let last = crate::scan::names::last_segment(&name);
        let is_constant = last.len() > 1 && last.contains(char::is_uppercase) && !last.contains(char::is_lowercase);
        let value = if is_constant { Self::constant(last) } else { Self::from(Origin::Unknown, datum(&name)) };
        Self { name, imported, ..value }
    }

    /// A list or an object. An entry without a key is known by its position.
    pub fn collection(entries: Vec<(Option<&str>, Value)>) -> Self {
        let is_object = entries.iter().any(|(key, _)| key.is_some());
        let mut whole = Self::constant(if is_object { "{" } else { "" });
        let mut fields = Vec::new();
        for (position, (key, value)) in entries.into_iter().enumerate() {
            let label = key.map(|key| format!("{key}=")).unwrap_or_default();
            whole = whole.then_text(if position == 0 { "" } else { ITEM }).then_text(&label).then(&value);
            if position < MOST_PARTS * 2 {
                fields.push((key.map_or_else(|| position.to_string(), str::to_owned), Self { fields: None, ..value }));
            }
        }
        Self { fields: Some(Rc::new(fields)), ..whole }
    }

    pub fn field(&self, key: &str) -> Option<&Value> {
        self.fields.as_ref()?.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn is_object(&self) -> bool {
        self.fields.is_some() && self.text.starts_with('{')
    }

    pub fn is_tainted(&self) -> bool {
        self.holes.iter().any(|hole| hole.origin >= Origin::Input)
    }

    /// Whether this is only a variable's blank start, which code that is not in sight may fill.
    pub fn is_blank(&self) -> bool {
        self.holes.is_empty() && ["", "None", "null", "undefined", "nil"].contains(&self.text.as_str())
    }

    pub fn then_text(self, text: &str) -> Self {
        Self { text: spliced(&self.text, text), holes: self.holes, ..Self::default() }
    }

    /// This, with `next` after it.
    pub fn then(mut self, next: &Value) -> Self {
        for hole in &next.holes {
            self.add(Hole { before: spliced(&self.text, &hole.before), ..hole.clone() });
        }
        self.then_text(&next.text)
    }

    /// This or `other`.
    pub fn or(mut self, other: Value) -> Self {
        if other.imported && !self.imported || self.name.is_empty() {
            (self.name, self.imported) = (other.name, other.imported);
        }
        if other.text.len() > self.text.len() {
            self.text = other.text;
        }
        other.holes.into_iter().for_each(|hole| self.add(hole));
        Self { fields: None, proofs: Vec::new(), ..self }
    }

    fn add(&mut self, hole: Hole) {
        if self.holes.contains(&hole) {
            return;
        }
        self.holes.push(hole);
        if self.holes.len() > MOST_PARTS {
            self.holes.sort_by_key(|hole| (std::cmp::Reverse(hole.origin), hole.safe_from.len()));
            self.holes.pop();
        }
    }

    /// Some part of this: the one called `key`, if that is known.
    pub fn part(&self, key: Option<&str>) -> Self {
        if let Some(field) = key.and_then(|key| self.field(key)) {
            return field.clone();
        }
        if self.is_blank() {
            return Self::from(Origin::Unknown, datum((&self.name, key)));
        }
        if let Some(any) = self.fields.as_ref().and_then(|fields| fields.first()).filter(|_| self.holes.is_empty()) {
            return Self::constant(&any.1.text);
        }
        let holes = self.holes.iter().map(|hole| {
            let datum = if hole.derived { hole.datum } else { datum((hole.datum, key)) };
            // An item of a list follows only what stood before it within that item.
            let before = hole.before.rsplit(ITEM).next().filter(|_| !self.is_object()).unwrap_or_default().to_owned();
            Hole { datum, before, ..hole.clone() }
        });
        Self { holes: holes.collect(), ..Self::constant(if self.is_object() { HOLE } else { &self.text }) }
    }

    /// The result of an unknown call on `operands`.
    pub fn derived<'a>(operands: impl IntoIterator<Item = &'a Value>, place: usize) -> Self {
        let mut result = Self::constant(HOLE);
        for hole in operands.into_iter().flat_map(|operand| &operand.holes) {
            let origin = if hole.origin == Origin::Parameter { Origin::Unknown } else { hole.origin };
            result.add(Hole {
                origin,
                derived: true,
                before: String::new(),
                safe_from: hole.safe_from.clone(),
                ..*hole
            });
        }
        if result.holes.is_empty() { Self::from(Origin::Unknown, datum(place)) } else { result }
    }

    pub fn safe_from(mut self, cwe: u32) -> Self {
        self.holes.iter_mut().filter(|hole| !hole.safe_from.contains(&cwe)).for_each(|hole| hole.safe_from.push(cwe));
        self
    }

    /// Proofs that this value's data are safe.
    pub fn proofs_of(&self, when: bool, cwe: Option<u32>) -> impl Iterator<Item = Proof> {
        self.holes.iter().map(move |hole| Proof { when, datum: hole.datum, cwe })
    }

    pub fn boolean(proofs: impl IntoIterator<Item = Proof>) -> Self {
        Self { proofs: proofs.into_iter().take(MOST_PARTS).collect(), ..Self::harmless() }
    }

    pub fn negated(&self) -> Self {
        Self::boolean(self.proofs.iter().map(|proof| Proof { when: !proof.when, ..*proof }))
    }
}
