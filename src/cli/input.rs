//! Text that is given as an argument, in a file or on standard input.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Global;
use crate::error::{Error, Result};
use crate::text;
use crate::tools::Project;

const MAX_BYTES: u64 = 64 << 20;

impl Global {
    /// The bytes of a file, which is looked for here and then in the folder of `-C`. `-` is standard input.
    pub(super) fn bytes_of(&self, file: &Path) -> Result<Vec<u8>> {
        static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);
        let unreadable = |error| Error::usage(format!("{} cannot be read: {error}", file.display()));
        let source: Box<dyn Read> = if file != "-" {
            Box::new(
                std::fs::File::open(if file.exists() { file.to_owned() } else { self.start().join(file) })
                    .map_err(unreadable)?,
            )
        } else if STDIN_TAKEN.swap(true, Ordering::Relaxed) {
            return Err(Error::usage("only one argument can be `-`").hint("put the other in a file"));
        } else {
            Box::new(std::io::stdin())
        };
        let mut bytes = Vec::new();
        if source.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > MAX_BYTES {
            let name = if file == "-" { Path::new("standard input") } else { file };
            return Err(Error::usage(format!("{} is larger than {} MiB", name.display(), MAX_BYTES >> 20))
                .hint("give only the relevant part"));
        }
        Ok(bytes)
    }

    pub(super) fn text_of(&self, file: &Path) -> Result<String> {
        Ok(text::decode(&self.bytes_of(file)?).into_owned())
    }

    /// The argument itself, or for `-`, standard input.
    pub(super) fn text(&self, argument: String) -> Result<String> {
        if argument == "-" { self.text_of("-".as_ref()) } else { Ok(argument) }
    }

    /// A path is relative to the project, unless it only exists relative to the folder that the person is in.
    pub(super) fn path_in(&self, project: &Project, given: &Path) -> std::path::PathBuf {
        let from_here = Project::open(self.start()).map(|here| here.root().join(given));
        from_here
            .ok()
            .filter(|path| path.exists() && !project.root().join(given).exists())
            .unwrap_or_else(|| given.to_owned())
    }
}
