//! Whether pull requests can be opened. Nothing is said about a project that has no use for a forge.

use super::{Check, Health, check};
use crate::agent::Brief;
use crate::cli::Global;
use crate::error::{Error, Result};
use crate::forge::Forge;
use crate::task::{Delivery, Request};
use crate::tools::remote::Remote;

pub async fn checks(global: &Global, brief: &Brief, may_call: bool) -> Vec<Check> {
    let settings = &brief.settings;
    let is_needed = settings.deliver == Some(Delivery::Pr) || settings.scan.deliver == Delivery::Pr;
    let has_remote = || Remote::of(&brief.project).is_ok();
    if !is_needed && brief.forge_site().is_err() && (settings.forges.is_empty() || !has_remote()) {
        return Vec::new();
    }
    let if_not = if is_needed { Health::Problem } else { Health::Warning };
    let for_issues =
        Brief { request: Request { issues: Some(String::new()), ..brief.request.clone() }, ..brief.clone() };
    let uncontained = for_issues.check_issue_sandbox().err().map(|reason| Err(reason.into()));
    let forge = check("forge", if_not, access(global, brief, may_call).await);
    [forge].into_iter().chain(uncontained.map(|found| check("issues", Health::Warning, found))).collect()
}

async fn access(global: &Global, brief: &Brief, may_call: bool) -> Result<String> {
    let (site, store) = (brief.forge_site()?, global.queue()?.store);
    let found = format!("{site} ({}), with the token in {}", site.kind, site.token()?.0);
    if may_call {
        let ask = async |forge: &Forge, remote: &Remote| {
            forge.check().await?;
            Ok(remote.check_push(&brief.project.git())?)
        };
        brief.with_forge(&store, ask).await?;
    }
    for errand in store.errands()? {
        let is_here = store.task(errand.task)?.is_some_and(|task| task.project == brief.project_id());
        if let Some(obstacle) = errand.obstacle.filter(|_| is_here) {
            let message = format!("{site} has not been told of task {} yet: {}", errand.task, obstacle.message);
            return Err(Error::usage(message).hint("`runner run` tries again"));
        }
    }
    Ok(found + if may_call { "; it may push" } else { " (not contacted)" })
}
