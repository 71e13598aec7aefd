use super::{Global, Status, signals};
use crate::error::{Error, Result};
use crate::tools::Project;

pub async fn mcp(global: &Global) -> Result<Status> {
    let project = global.project()?;
    // Some clients start their servers in `/` or in the home folder, which would then be open to the tools.
    if global.dir.is_none() && !Project::is_marked(project.root()) {
        return Err(Error::usage(format!("{} is in no git repository, and has no .runner", project.root().display()))
            .hint("name the project in the client's settings: `runner -C DIR mcp`"));
    }
    crate::mcp::serve(global.queue()?, project, signals::cancellation()?).await.map(|()| Status::Done)
}
