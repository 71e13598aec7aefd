//! Projects on disk, and queries about them.

mod cutting;
mod languages;
mod packing;
mod ranking;

use std::fs;

use tempfile::TempDir;

use super::{Pack, Query, Ranked};
use crate::tools::{Project, Tools};

struct Sample {
    folder: TempDir,
    project: Project,
}

impl Sample {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let sample = Self { project: Project::open(folder.path()).unwrap(), folder };
        files.iter().for_each(|(path, text)| sample.write(path, text));
        sample
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn tools(&self) -> Tools {
        Tools::new(self.project.clone())
    }

    fn gather(&self, query: Query) -> Pack {
        Ranked::new(&self.tools(), &query).unwrap().code(&query)
    }
}

fn task(description: &str) -> Query<'_> {
    Query { description, budget: 20_000, ..Query::default() }
}

/// `number` functions that have nothing to do with any task. `template` has `NAME` for the name of each.
fn filler(template: &str, prefix: &str, number: usize) -> String {
    (0..number).map(|index| template.replace("NAME", &format!("{prefix}{index}"))).collect()
}

const PYTHON: &str =
    "def NAME(left, right):\n    if left > right:\n        return left * right\n    return right\n\n\n";
const JAVASCRIPT: &str =
    "function NAME(left, right) {\n  if (left > right) return left * right;\n  return right;\n}\n\n";
const RUST: &str =
    "pub fn NAME(left: u32, right: u32) -> u32 {\n    if left > right { left * right } else { right }\n}\n\n";
const GO: &str =
    "func NAME(left, right int) int {\n\tif left > right {\n\t\treturn left * right\n\t}\n\treturn right\n}\n\n";
