//! A task on a shared queue must make sense on any machine: it names a pushed commit, and nothing of this machine's.

use std::collections::HashSet;

use crate::agent::Brief;
use crate::error::{Error, Result};
use crate::scan;
use crate::tools::Git;
use crate::tools::remote::Remote;

const OWN_QUEUE: &str = "`--db \"\"` uses your own queue, where that works";

impl Brief {
    /// Refuses the options that mean something only on this machine.
    pub(super) fn make_portable(&mut self) -> Result<()> {
        let Self { request, project, .. } = self;
        let refuse = |why: &str, hint: &str| Err(Error::usage(format!("on a shared queue {why}")).hint(hint));
        if let Some(delivery) = request.deliver.filter(|delivery| !delivery.makes_branch()) {
            let why = format!("there is no `--deliver {delivery}`: a worker cannot reach your files");
            return refuse(&why, "leave it out for a pushed branch, or give `pr`");
        } else if request.trial {
            return refuse("there is no `compare`, which works on your files as they are", OWN_QUEUE);
        } else if request.database.is_some() || request.scan.import.is_some() {
            return refuse("a task cannot name a file of this machine, as --database and --import do", OWN_QUEUE);
        }
        request.environment.clear();
        if let Some(file) = &mut request.scan.baseline {
            let Ok(inside) = project.resolve(&*file) else {
                return refuse("a baseline must be a file of the repository", "commit it, and push");
            };
            *file = inside.as_str().into();
        }
        Ok(())
    }

    /// Checks that a worker can have the commit that the task starts from, and the files that it names.
    pub(super) fn check_pushed(&mut self, remote: &Remote, checked: &mut HashSet<String>) -> Result<()> {
        let git = self.project.git();
        let Some(commit) = self.request.base.clone() else { return Ok(()) };
        refuse_unpushed(&git, remote, &commit, checked)?;
        self.request.into.get_or_insert_with(|| git.followed_branch());
        let baseline = self.request.scan.baseline.iter().filter_map(|file| file.to_str());
        for file in self.request.files.iter().map(String::as_str).chain(baseline) {
            if git.text(&["cat-file", "-e", &format!("{commit}:{file}")]).is_err() {
                return Err(Error::usage(format!("the commit {commit:.10} has no {file}")).hint("commit it, and push"));
            }
        }
        // A worker does not know the names of this clone's branches.
        if let Some(since) = &mut self.request.scan.since {
            *since = scan::merge_base(&self.project, since)?;
        }
        Ok(())
    }

    /// Checks a base that is looked up when the task runs. On a shared queue it must be the remote's branch, or pushed.
    pub fn check_later_base(&mut self) -> Result<()> {
        let Some(revision) = self.request.base.clone() else { return Ok(()) };
        let Some(shared) = self.project.shared().cloned() else {
            return Ok(self.site().commit(&revision).map(drop)?);
        };
        if let Some((name, _)) = shared.remote.branches(&self.project.git())?.named(&revision) {
            self.request.base = Some(format!("origin/{name}"));
            return Ok(());
        }
        self.request.base = Some(self.site().commit(&revision)?);
        self.check_pushed(&shared.remote, &mut HashSet::new())
    }
}

/// `checked` remembers the commits that have been pushed.
pub fn refuse_unpushed(git: &Git, remote: &Remote, commit: &str, checked: &mut HashSet<String>) -> Result<()> {
    if !checked.contains(commit) && !remote.holds(git, commit)? {
        let message =
            format!("the commit {commit:.10} has not been pushed to {}, so no worker could see it", remote.address);
        return Err(Error::usage(message).hint("`git push` first, or start from a pushed commit with --base"));
    }
    checked.insert(commit.to_owned());
    Ok(())
}
