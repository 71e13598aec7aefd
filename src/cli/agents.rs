use super::{Global, Status, output};
use crate::config::Definition;
use crate::error::Result;

pub fn agents(global: &Global) -> Result<Status> {
    let layers = global.places()?.layers(&global.project()?);
    let agents =
        Definition::names(&layers).iter().map(|name| Definition::load(&layers, name)).collect::<Result<Vec<_>>>()?;
    if global.json {
        output::json(&agents)?;
    } else {
        let row = |agent: Definition| {
            vec![
                agent.name,
                agent.kind.to_string(),
                agent.mode.to_string(),
                agent.sources.join("\n"),
                agent.description,
            ]
        };
        output::table(&["AGENT", "KIND", "MODE", "FROM", "DESCRIPTION"], agents.into_iter().map(row))?;
    }
    Ok(Status::Done)
}
