//! Git for the commands that talk to a remote. They need the user's SSH agent, proxy and credential helper.

use std::process::{Command, Output};

use super::Git;
use crate::tools::ToolError;
use crate::tools::process::is_provider_variable;

/// Any other `GIT_` variable could name another repository, or write a token to a trace.
const GIT_VARIABLES: [&str; 5] = ["GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_PROXY_", "GIT_CONFIG_"];

impl Git {
    /// With the rest of the user's environment, since a credential helper may read any of it.
    pub fn online(self) -> Self {
        Self { is_online: true, ..self }
    }

    /// How the command ended, for a caller that reads its failures.
    pub fn attempt(&self, args: &[&str]) -> Result<Output, ToolError> {
        self.call(args, &[], |_| true)
    }
}

pub(super) fn pass_environment(git: &mut Command) {
    git.envs(std::env::vars_os().filter(|(name, _)| match name.to_string_lossy() {
        name if name.starts_with("GIT_") => GIT_VARIABLES.iter().any(|start| name.starts_with(start)),
        name => !is_provider_variable(&name),
    }));
    // Nobody is there to answer, so a question about a password or a host key must fail at once.
    git.envs([("SSH_ASKPASS", "false"), ("SSH_ASKPASS_REQUIRE", "force"), ("GCM_INTERACTIVE", "never")]);
}
