//! Says when the files of a schedule are worth a look. What has really changed is decided by content, elsewhere.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::store::Schedule;
use crate::tools::{self, Project, ProjectPath};
use crate::trigger::Trigger;

/// A burst of saves counts once, when it has been over for this long.
const QUIET: Duration = Duration::from_millis(500);
/// Without the system's help, files are looked at this often.
const FALLBACK: Duration = Duration::from_secs(30);

pub struct Watch {
    /// `None` for a run that looks only once.
    events: Option<Events>,
    /// For each watching schedule, when to look next.
    due: HashMap<i64, Option<Instant>>,
    /// The schedules whose folders cannot all be watched.
    unwatched: HashSet<i64>,
    lasting: bool,
}

struct Events {
    watcher: RecommendedWatcher,
    received: Receiver<notify::Result<notify::Event>>,
}

impl Watch {
    pub fn new(lasting: bool) -> Self {
        Self { events: None, due: HashMap::new(), unwatched: HashSet::new(), lasting }
    }

    /// Takes in new schedules and what has happened to the files of known ones. Returns warnings.
    pub fn follow(&mut self, schedules: &[Schedule]) -> Vec<String> {
        let events: Vec<_> = self.events.iter().flat_map(|events| events.received.try_iter()).collect();
        let overflowed = events.iter().any(|event| event.as_ref().map_or(true, notify::Event::need_rescan));
        let changes = events.into_iter().flatten().filter(|event| !event.kind.is_access());
        let touched: HashSet<PathBuf> = changes.flat_map(|event| event.paths).collect();
        self.due.retain(|id, _| schedules.iter().any(|schedule| schedule.id == *id));
        let mut warnings = Vec::new();
        for schedule in schedules {
            let (Trigger::OnChange { globs }, Some(root)) = (&schedule.trigger, schedule.project.path()) else {
                continue;
            };
            let inside = || touched.iter().filter(|path| path.starts_with(root));
            let (new, new_folder) =
                (!self.due.contains_key(&schedule.id), inside().any(|path| path.is_dir() && !is_ignored(root, path)));
            if self.lasting
                && (new || new_folder || overflowed)
                && let Err(error) = self.watch_folders(root)
            {
                self.unwatched.insert(schedule.id);
                warnings.push(format!(
                    "the files of `{}` cannot be watched ({error}), so they are looked at every 30 s",
                    schedule.name
                ));
            }
            let matches = |path: &PathBuf| {
                let relative = path.strip_prefix(root).unwrap_or(path);
                globs.iter().flat_map(|glob| tools::glob(glob)).any(|glob| glob.is_match(relative))
            };
            if new {
                self.due.insert(schedule.id, Some(Instant::now()));
            } else if overflowed || new_folder || inside().any(|path| matches(path) && !is_ignored(root, path)) {
                self.stir(schedule.id);
            } else if inside().any(|path| !path.exists()) {
                // What is gone cannot be told from a passing temporary file, so it asks for a look but puts none off.
                self.due.entry(schedule.id).or_default().get_or_insert(Instant::now() + QUIET);
            }
        }
        warnings
    }

    /// Asks for a look at this schedule's files, once they are quiet.
    pub fn stir(&mut self, id: i64) {
        self.due.insert(id, Some(Instant::now() + QUIET));
    }

    pub fn take_settled(&mut self, id: i64) -> bool {
        let Some(due) = self.due.get_mut(&id).filter(|due| due.is_some_and(|due| due <= Instant::now())) else {
            return false;
        };
        *due = self.unwatched.contains(&id).then(|| Instant::now() + FALLBACK);
        true
    }

    /// Folder by folder, so that ignored ones such as `node_modules` use up none of the system's watches.
    fn watch_folders(&mut self, root: &Path) -> notify::Result<()> {
        let project = Project::open(root).map_err(|error| notify::Error::generic(&error.to_string()))?;
        let events = match &mut self.events {
            Some(events) => events,
            none => {
                let (sender, received) = channel();
                none.insert(Events { watcher: notify::recommended_watcher(sender)?, received })
            }
        };
        let entries = project.walk(&ProjectPath::default()).build().flatten();
        let mut folders = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
        folders.try_for_each(|folder| events.watcher.watch(folder.path(), RecursiveMode::NonRecursive))
    }
}

/// A log that is written all the time must not keep the files from ever being quiet.
fn is_ignored(root: &Path, file: &Path) -> bool {
    let Ok(project) = Project::open(root) else { return true };
    let folder = file.parent().and_then(|folder| project.relative(folder)).unwrap_or_default();
    !project.walk(&folder).max_depth(Some(1)).build().flatten().any(|entry| entry.path() == file)
}
