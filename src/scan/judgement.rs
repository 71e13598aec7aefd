//! Reads a model's judgements from its reply. A block that is unclear is left out, so its finding stays untriaged.

use std::collections::BTreeMap;

use super::{FindingId, Judgement};
use crate::text;

const LONGEST_SENTENCES: usize = 1000;

pub fn judgements(reply: &str, model: &str, advisory: bool) -> Vec<(FindingId, Judgement)> {
    let mut by_id = BTreeMap::new();
    for (id, judgement) in reply.split("<finding ").skip(1).filter_map(|block| judgement(block, model, advisory)) {
        // Two judgements of one finding are none.
        by_id.entry(id).and_modify(|earlier| *earlier = None).or_insert(Some(judgement));
    }
    by_id.into_iter().filter_map(|(id, judgement)| Some((id, judgement?))).collect()
}

fn judgement(block: &str, model: &str, advisory: bool) -> Option<(FindingId, Judgement)> {
    let (tag, body) = block.split_once("</finding>")?.0.split_once('>')?;
    let attribute = |name: &str| {
        let value = tag.split_whitespace().find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(value.trim_matches(['"', '\'']).to_lowercase())
    };
    let element = |name: &str| {
        let inside = body.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0;
        Some(text::headline(&inside.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_SENTENCES))
    };
    let real = match attribute("verdict")?.as_str() {
        "real" => true,
        "false" => false,
        _ => return None,
    };
    let judgement = Judgement {
        real,
        severity: attribute("severity")?.parse().ok()?,
        reason: element("reason").filter(|reason| !reason.is_empty())?,
        fix: element("fix").unwrap_or_default(),
        model: model.to_owned(),
        advisory,
        overruled: false,
    };
    Some((FindingId(attribute("id").filter(|id| id.len() >= FindingId::LENGTH)?), judgement))
}
