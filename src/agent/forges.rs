//! A task's way to its forge, and the limits on a task whose text a stranger may have written.

use super::Brief;
use crate::config::Kind;
use crate::error::{Error, Result};
use crate::forge::{self, Forge, Site};
use crate::store::Store;
use crate::task::{Cause, Delivery, Mode, Reason};
use crate::text::pattern;
use crate::time::later;
use crate::tools::remote::Remote;
use crate::tools::{Change, Containment, Sandbox, SandboxSettings};

/// Holds a forge's lease for as long as nothing may be sent to it.
const RATE_LIMIT: &str = "rate limit";

impl Brief {
    pub fn opens_pull_request(&self) -> bool {
        self.agent.kind == Kind::Edit && self.delivery() == Delivery::Pr && !self.request.trial
    }

    /// The project's remote, with the token of its forge if there is one.
    pub fn remote(&self) -> Result<Remote, Reason> {
        let remote = Remote::of(&self.project)?;
        let token = Site::of(&remote, &self.settings).ok().and_then(|site| site.git_token());
        Ok(remote.with_token(token))
    }

    pub fn forge_site(&self) -> Result<Site, Reason> {
        Site::of(&Remote::of(&self.project)?, &self.settings)
    }

    /// The only way to a forge. A rate limit that `work` meets is obeyed by every process of the queue.
    pub async fn with_forge<T>(
        &self,
        store: &Store,
        work: impl AsyncFnOnce(&Forge, &Remote) -> Result<T, Reason>,
    ) -> Result<T, Reason> {
        let (remote, now) = (self.remote()?, store.now());
        let forge = Forge::connect(Site::of(&remote, &self.settings)?, &self.cancel)?;
        if let Some(until) = store.leased_until(&forge.site.origin())?.filter(|until| *until > now) {
            return Err(forge::rate_limit(&forge.site, until));
        }
        match work(&forge, &remote).await.map_err(|reason| self.mask_reason(reason)) {
            Err(reason @ Reason { retry_after: Some(wait), .. }) => {
                let now = store.now();
                store.lease(&forge.site.origin(), RATE_LIMIT, later(now, wait), now)?;
                Err(Reason { retry_after: None, ..reason })
            }
            // An outage uses up none of a task's attempts.
            Err(reason) if reason.cause == Cause::Environment => Err(Reason { cause: Cause::ForgeDown, ..reason }),
            done => done,
        }
    }

    /// Refuses the options that would give an issue's author a shell, or a way into the user's tree.
    pub fn check_issue_options(&self) -> Result<()> {
        let has_shell = |mode: Option<Mode>| matches!(mode, Some(Mode::Shell | Mode::Both));
        let refuse = |what: &str, hint: &str| Err(Error::usage(format!("a task from an issue {what}")).hint(hint));
        match self.request.is_from_issue() {
            true if self.agent.kind != Kind::Edit => refuse("needs an agent that edits", "leave out --agent"),
            true if !self.delivery().makes_branch() => {
                refuse("never works in your own tree", "leave out --deliver, or give `pr` or `branch`")
            }
            true if has_shell(self.request.mode) || has_shell(self.request.escalate) => {
                refuse("gets no shell", "use the mode `direct` or `tools`")
            }
            _ => Ok(()),
        }
    }

    /// A pushed branch's own workflows run at once, with the repository's secrets and before any review.
    pub(super) fn refuse_ci_edits(&self, changes: &[Change]) -> Result<(), Reason> {
        let ci = pattern!(
            r"(?i)^(\.(github|gitea|forgejo|circleci|buildkite|woodpecker|drone|gitlab-ci|travis|cirrus)\b|jenkinsfile|azure-pipelines)"
        );
        match changes.iter().find(|change| self.request.is_from_issue() && ci.is_match(change.path.as_str())) {
            Some(Change { path, .. }) => Err(Reason::new(
                Cause::EditRefused,
                format!("a task from an issue may not change {path}, which CI obeys"),
            )
            .hint("if you want that change, ask for it in your own words with `runner add`")),
            None => Ok(()),
        }
    }

    pub(super) fn sandbox_settings(&self) -> SandboxSettings {
        let sandbox = self.settings.sandbox.clone();
        if self.request.is_from_issue() && !self.settings.issues_may_use_tcp { sandbox.without_tcp() } else { sandbox }
    }

    /// Refuses to run a stranger's wishes where TCP cannot be closed. A wrapper is the user's own choice of containment.
    pub fn check_issue_sandbox(&self) -> Result<(), Reason> {
        match Sandbox::for_tests(&self.sandbox_settings(), self.project.root(), &[]).status() {
            Containment::Landlock { tcp: true } | Containment::None { .. }
                if self.request.is_from_issue() && !self.settings.issues_may_use_tcp =>
            {
                Err(Reason::new(Cause::Settings, "the tests of a task from an issue get no TCP, and it cannot be closed here")
                    .hint("use Linux 6.7 or later, or in your own settings name a `wrapper` or set `tcp = true` under [sandbox]"))
            }
            _ => Ok(()),
        }
    }
}
