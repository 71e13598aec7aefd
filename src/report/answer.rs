//! The final answer of a tool loop: its sources, what it could not find, and its queries.

use super::Body;
use super::document::{Block, Cell, Section, Tone};
use crate::agent::Queried;

pub fn sections(body: &Body) -> Vec<Section<'_>> {
    let list = |items: &[String], cell: fn(&String) -> Cell, none: Cell| match items {
        [] => Block::Prose(none),
        items => Block::List(items.iter().map(|item| (cell(item), Cell::default())).collect()),
    };
    let claimed = body.claim.iter().flat_map(|claim| {
        let missing = list(
            &claim.couldnt_find,
            |text| Cell::new(text).tone(Tone::Doubt),
            Cell::quiet("The model names nothing."),
        );
        let sources =
            list(&claim.sources, |text| Cell::code(text), Cell::new("The model cites none.").tone(Tone::Doubt));
        [Section::new("Sources", [sources]), Section::new("Could not find", [missing])]
    });
    let queries =
        body.queries.iter().zip(1..).map(|(queried, number)| Section::new(format!("Query {number}"), query(queried)));
    claimed.chain(queries).collect()
}

fn query(queried: &Queried) -> [Block<'_>; 3] {
    let cell = |value: &String| if value.parse::<f64>().is_ok() { Cell::number(value) } else { Cell::new(value) };
    let rows = queried.rows.iter().map(|row| Vec::from_iter(row.iter().map(cell)));
    [
        Block::Code(queried.query.clone()),
        Block::table(&queried.columns, rows),
        Block::Prose(Cell::quiet(queried.count())),
    ]
}
