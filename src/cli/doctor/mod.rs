//! Checks what a night's work depends on. It runs no test, and sends nothing unless it is given `--call`.

mod call;
mod forge;

use anstyle::AnsiColor;
use clap::Args;
use serde::Serialize;

use super::{Global, Status, output};
use crate::agent::{Plan, kept_environment};
use crate::config::Definition;
use crate::error::{Error, Result};
use crate::task::Request;
use crate::tools::{Git, Project, Purpose};
use crate::{secrets, text, verify};

#[derive(Args)]
pub struct DoctorArgs {
    /// Also send the model two tiny requests, one with a tool, to check the key, the name and the address; and ask the forge whether the token and the remote accept us
    #[arg(long)]
    call: bool,
    /// The model to check [default: the one that tasks would use]
    #[arg(long)]
    model: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Health {
    Ok,
    /// Tasks can run, but some feature or protection is missing.
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Health,
    detail: String,
    hint: Option<String>,
}

fn check(name: &'static str, if_not: Health, found: Result<String>) -> Check {
    let (status, detail, hint) =
        found.map_or_else(|error| (if_not, error.message, error.hint), |detail| (Health::Ok, detail, None));
    Check { name, status, detail: secrets::redact(&detail).into_owned(), hint }
}

pub async fn doctor(global: &Global, args: DoctorArgs) -> Result<Status> {
    let (places, project) = (global.places()?, global.project()?);
    let request = Request { agent: "developer".into(), model: args.model, ..Request::default() };
    let mut checks = vec![check("database", Health::Problem, database(global))];
    let plan = Plan::new(&places, &project, request);
    checks.push(check("settings", Health::Problem, plan.as_ref().map_err(Clone::clone).and_then(settings)));
    if let Ok(plan) = &plan {
        let ready = model(plan, args.call);
        let to_call = plan.way.model().ok().filter(|_| args.call && ready.is_ok());
        checks.push(check("model", Health::Problem, ready));
        if let Some(model) = to_call {
            checks.extend(call::checks(plan, model).await);
        }
        checks.push(check("tests", Health::Warning, tests(plan)));
        checks.push(check("checks", Health::Warning, project_checks(plan)));
        let if_none = if plan.settings.sandbox.is_off() { Health::Warning } else { Health::Problem };
        checks.push(check("sandbox", if_none, sandbox(plan)));
        checks.extend(forge::checks(global, plan, args.call).await);
    }
    checks.push(check("git", Health::Warning, git(&project)));
    if global.json {
        output::json(&checks)?;
    } else {
        output::styled(&checks.iter().map(Check::lines).collect::<String>())?;
    }
    Ok(if checks.iter().any(|check| check.status == Health::Problem) { Status::Usage } else { Status::Done })
}

impl Check {
    fn lines(&self) -> String {
        let style = match self.status {
            Health::Ok => AnsiColor::Green,
            Health::Warning => AnsiColor::Yellow,
            Health::Problem => AnsiColor::Red,
        }
        .on_default();
        let hint = self.hint.iter().map(|hint| format!("\n{:18}{hint}", "")).collect::<String>();
        format!(
            "{style}{:8}{style:#}{:10}{}\n",
            self.status,
            self.name,
            text::printable(&format!("{}{hint}", self.detail))
        )
    }
}

fn database(global: &Global) -> Result<String> {
    let store = global.queue()?.store;
    let path = store.journal.path().display();
    match store.damage()? {
        None => Ok(store.name()),
        Some(damage) => Err(Error::usage(format!("{path} is damaged: {damage}"))
            .hint("put back a copy, or try `sqlite3 FILE .recover`")),
    }
}

fn settings(plan: &Plan) -> Result<String> {
    let layers = plan.places.layers(&plan.project);
    Definition::names(&layers).iter().try_for_each(|name| Definition::load(&layers, name).map(drop))?;
    let [task, day] = [plan.settings.limits.task_usd, plan.settings.limits.day_usd].map(|usd| text::dollars(Some(usd)));
    Ok(format!("valid; spending is limited to {task} a task and {day} a day"))
}

fn model(plan: &Plan, will_call: bool) -> Result<String> {
    let model = plan.way.model()?;
    plan.settings.catalog().connect(&model)?;
    let worst = model.worst_case(plan.budget.tokens.min(model.window));
    let price = worst
        .cost_usd
        .map_or("its price is unknown".into(), |usd| format!("about {} a call at worst", text::dollars(Some(usd))));
    let batched = if model.batched { ", in batches" } else { "" };
    Ok(format!("{}{batched}, {price}{}", model.id, if will_call { "" } else { " (not contacted)" }))
}

fn tests(plan: &Plan) -> Result<String> {
    let suites = verify::suites(&plan.project, &plan.settings.test, None, &[], &kept_environment());
    if suites.is_empty() {
        let hint = "set `command` under [test] in .runner/config.toml, or give --test";
        return Err(Error::usage("no test command was found, so changes are staged as unverified").hint(hint));
    }
    Ok(format!("{} (not run)", suites.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")))
}

fn project_checks(plan: &Plan) -> Result<String> {
    let crate::config::Checks { fix, gates } = &plan.settings.checks;
    if fix.is_empty() && gates.is_empty() && !plan.project.root().join(".runner/config.toml").exists() {
        let hint = "`runner init` finds the project's formatters and linters, and tries them and the tests";
        return Err(Error::usage("none are set, so a change may fail the project's lint").hint(hint));
    }
    Ok(format!("{} and {} (not run)", text::count(fix.len(), "fix command"), text::count(gates.len(), "gate")))
}

fn sandbox(plan: &Plan) -> Result<String> {
    plan.refuse_without_sandbox()?;
    let status = plan.settings.sandbox.status(Purpose::Tests);
    if status.is_enforced() {
        Ok(status.to_string())
    } else {
        Err(Error::usage(status).hint("tests run model-written code with all your rights"))
    }
}

fn git(project: &Project) -> Result<String> {
    let git = Git::at(project.root());
    let optional = "only branches, --base and --since need it";
    let version =
        git.text(&["--version"]).map_err(|error| Error::usage(error).hint(format!("install git; {optional}")))?;
    let no_commit =
        |_| Error::usage("the project has no git commit").hint(format!("`git init` and commit; {optional}"));
    git.commit_of("HEAD").map(|_| version).map_err(no_commit)
}
