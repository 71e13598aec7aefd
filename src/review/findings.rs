//! From what is remembered of reviews to the findings that stand in today's code.
//!
//! | An earlier finding that no review repeats | |
//! |---|---|
//! | Its code is unchanged | It stands, unless its context changed and the model said that this fixed it |
//! | Its code has changed or gone, and that is not reviewed yet | It stands |
//! | Its code has changed or gone, and that is reviewed | It is fixed |

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::codebase::{Codebase, UnitId};
use super::reply::Flaw;
use crate::scan::{Finding, FindingId, FindingState, Judgement, Reviewed, Source, Tracked, UnplacedFinding};
use crate::text;

/// A finding's id holds its kind and not its CWE, since models number the same flaw in different ways.
const KINDS: &[(&str, &str, &[u32])] = &[
    (
        "access",
        "Missing or wrong authorisation",
        &[200, 201, 266, 269, 284, 285, 306, 359, 425, 566, 639, 732, 862, 863, 915],
    ),
    ("login", "Flaw in authentication", &[287, 288, 290, 294, 307, 345, 347, 384, 522, 613, 620, 640]),
    ("injection", "Injection", &[74, 77, 78, 88, 89, 90, 94, 95, 502, 611, 917, 943, 1336]),
    ("script", "Cross-site scripting", &[79, 80, 83, 116]),
    ("path", "Unsafe path or upload", &[22, 23, 36, 59, 73, 434]),
    ("request", "Forged request or redirect", &[352, 601, 918]),
    ("exhaustion", "Unbounded work", &[400, 409, 674, 770, 789, 1333]),
    ("memory", "Unsafe use of memory", &[119, 120, 121, 122, 125, 190, 415, 416, 476, 787]),
];
const HELP: &str = "A model found this by reading the code. Check its reasoning before you rely on it.";

/// What a review said of one unit, as that was.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<Flaw>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<String>,
    /// The model that refused to read it. It is not asked again, and the unit does not count as reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<String>,
}

/// By the digests of units.
pub type Memory = HashMap<String, Remembered>;

#[derive(Default)]
pub struct Standing {
    pub findings: Vec<Finding>,
    pub judgements: Vec<(FindingId, Judgement)>,
    pub fixed: HashSet<FindingId>,
}

impl Codebase {
    pub fn is_reviewed(&self, id: UnitId, memory: &Memory) -> bool {
        memory.get(self.digest(id)).is_some_and(|row| row.refused_by.is_none())
    }

    /// The unit that a finding is in now.
    pub fn unit_of(&self, finding: &Finding) -> Option<UnitId> {
        self.find(&finding.path, &finding.reviewed.as_ref()?.key)
    }

    fn find(&self, path: &str, key: &str) -> Option<UnitId> {
        self.file_at(path)?.units.clone().find(|&id| self.unit(id).key == key)
    }

    /// `is_gone` says whether a file has been deleted, as opposed to left out of this codebase.
    pub fn standing(&self, memory: &Memory, earlier: &[Tracked], is_gone: impl Fn(&str) -> bool) -> Standing {
        let mut claimed = BTreeMap::<(UnitId, &str), Vec<&Flaw>>::new();
        for flaw in self.ids().filter_map(|id| memory.get(self.digest(id))).flat_map(|row| &row.flaws) {
            if let Some(id) = self.find(&flaw.path, &flaw.key).filter(|&id| self.unit(id).code == flaw.code) {
                claimed.entry((id, kind(flaw.cwe).0)).or_default().push(flaw);
            }
        }
        let (mut standing, mut taken) = (Standing::default(), HashSet::new());
        let earlier = Vec::from_iter(earlier.iter().filter_map(|old| Some((old, old.finding.reviewed.as_ref()?))));
        let places = Vec::from_iter(
            earlier.iter().map(|(old, was)| self.unit_of(&old.finding).or_else(|| self.moved(old, was))),
        );
        for ((id, name), mut flaws) in claimed {
            flaws.sort_by_key(|flaw| (flaw.offset, std::cmp::Reverse(flaw.severity)));
            flaws.dedup_by_key(|flaw| flaw.offset);
            for flaw in flaws {
                let mut finding = self.finding(id, flaw);
                // What was decided about a flaw stays with it, even if the model now points at another line of the unit.
                let here = earlier
                    .iter()
                    .zip(&places)
                    .filter(|((old, _), place)| **place == Some(id) && !taken.contains(&old.finding.id));
                let likeness = |old: &Finding| (old.rule == finding.rule, old.excerpt == finding.excerpt);
                let same = here
                    .map(|((old, _), _)| &old.finding)
                    .max_by_key(|old| likeness(old))
                    .filter(|old| likeness(old) != (false, false));
                let fresh = text::digest([&flaw.path, &flaw.key, name].join("\0"))[..FindingId::LENGTH].to_owned();
                let mut ids =
                    (1..).map(|twin| FindingId(if twin == 1 { fresh.clone() } else { format!("{fresh}-{twin}") }));
                finding.id =
                    same.map(|old| old.id.clone()).or_else(|| ids.find(|id| !taken.contains(id))).unwrap_or(finding.id);
                taken.insert(finding.id.clone());
                standing.judgements.push((finding.id.clone(), judgement(flaw)));
                standing.findings.push(finding);
            }
        }
        let all_reviewed = |mut units: std::ops::Range<UnitId>| units.all(|id| self.is_reviewed(id, memory));
        for ((old, was), place) in
            earlier.into_iter().zip(places).filter(|((old, _), _)| !taken.contains(&old.finding.id))
        {
            let (is_open, path) = (old.state != FindingState::Fixed, &old.finding.path);
            let Some(id) = place else {
                // It may have moved to any other file.
                let was_read = self.file_at(path).is_some() || is_gone(path);
                standing.fixed.extend(
                    (was_read && !memory.is_empty() && all_reviewed(self.ids())).then(|| old.finding.id.clone()),
                );
                continue;
            };
            let (same_code, same_context) = (self.unit(id).code == was.code, self.context_digest(id) == was.context);
            let is_called_fixed = memory.get(self.digest(id)).is_some_and(|row| row.fixed.contains(&old.finding.id.0));
            let stands = match is_open {
                true if same_code => same_context || !is_called_fixed,
                true => !self.is_reviewed(id, memory),
                false => same_code && same_context,
            };
            match stands {
                true => standing.findings.push(self.carried(id, &old.finding, was)),
                false => _ = standing.fixed.insert(old.finding.id.clone()),
            }
        }
        standing
    }

    /// The one unit with the very same code, as after a file was renamed.
    fn moved(&self, old: &Tracked, was: &Reviewed) -> Option<UnitId> {
        let mut same = self.ids().filter(|&id| self.unit(id).code == was.code && old.state != FindingState::Fixed);
        same.next().filter(|_| same.next().is_none())
    }

    /// An earlier finding, at the line that it has now.
    fn carried(&self, id: UnitId, old: &Finding, was: &Reviewed) -> Finding {
        let lines = self.text(id).lines().enumerate().filter(|(_, line)| line.trim() == old.excerpt);
        let offset =
            lines.map(|(offset, _)| offset).min_by_key(|offset| offset.abs_diff(was.offset)).unwrap_or(was.offset);
        let cwe = old.cwe.as_ref().and_then(|cwe| cwe.strip_prefix("CWE-")?.parse().ok());
        let (path, key, code, model) = Default::default();
        let flaw = Flaw { path, key, code, model, offset, severity: old.severity, cwe, message: old.message.clone() };
        let reviewed = Some(Reviewed { key: self.unit(id).key.clone(), offset, ..was.clone() });
        Finding { id: old.id.clone(), reviewed, ..self.finding(id, &flaw) }
    }

    fn finding(&self, id: UnitId, flaw: &Flaw) -> Finding {
        let (file, unit, (name, title)) = (self.file(id), self.unit(id), kind(flaw.cwe));
        let (source, offset) = (Source::new(&file.path, &file.lines.text), flaw.offset.min(unit.lines.len() - 1));
        let bytes = |line: usize| source.line(line + 1).unwrap_or_default();
        let line = bytes(unit.lines.start + offset);
        let draft = UnplacedFinding {
            rule: format!("review-{name}"),
            former_rule: None,
            cwe: flaw.cwe,
            severity: flaw.severity,
            title: title.to_owned(),
            message: flaw.message.clone(),
            help: HELP.to_owned(),
            range: line.end - file.lines.text[line.clone()].trim_start().len()..line.end,
            function: Some(bytes(unit.lines.start).start..bytes(unit.lines.end - 1).end),
            context: String::new(),
            tool: None,
            flow: Vec::new(),
            other_flows: Vec::new(),
        };
        let reviewed =
            Reviewed { key: unit.key.clone(), code: unit.code.clone(), context: self.context_digest(id), offset };
        Finding { reviewed: Some(reviewed), ..source.findings(vec![draft]).remove(0) }
    }
}

/// The name and the title of a flaw's kind.
fn kind(cwe: Option<u32>) -> (&'static str, &'static str) {
    let listed = KINDS.iter().find(|(.., numbers)| cwe.is_some_and(|cwe| numbers.contains(&cwe)));
    listed.map_or(("other", "Security flaw"), |(name, title, _)| (name, title))
}

fn judgement(flaw: &Flaw) -> Judgement {
    Judgement {
        real: true,
        severity: flaw.severity,
        reason: flaw.message.clone(),
        fix: String::new(),
        model: flaw.model.clone(),
        advisory: false,
        overruled: false,
    }
}
