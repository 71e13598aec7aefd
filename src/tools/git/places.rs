//! Where git finds commands to run: whoever can write there runs code as the user, at their next git command.

use std::path::{Path, PathBuf};

use super::Git;

impl Git {
    /// The repository's own folders, its hooks, every settings file that it reads or would read, and the same for its
    /// submodules. Some of them may not exist yet.
    pub fn control_places(&self) -> Vec<PathBuf> {
        let answer = self.text(&["rev-parse", "--show-cdup", "--git-common-dir"]).unwrap_or_default();
        let Some((up, common)) = answer.split_once('\n') else {
            return Vec::from_iter(Some(self.dir.join(".git")).filter(|own| own.exists()));
        };
        let (top, common) = (self.dir.join(up).canonicalize().unwrap_or_default(), self.dir.join(common));
        let (mut hooks, mut places) = (common.join("hooks"), vec![top.join(".git"), common]);
        let settings = self.in_folder(&top).text(&["config", "--list", "--show-origin", "-z"]).unwrap_or_default();
        for [origin, setting] in settings.split('\0').collect::<Vec<_>>().as_chunks().0 {
            let Some(file) = origin.strip_prefix("file:").map(|file| top.join(file)) else { continue };
            match setting.split_once('\n').unwrap_or_default() {
                ("core.hookspath", folder) if folder != "/dev/null" => hooks = top.join(folder),
                (key, included) if key.starts_with("include") && key.ends_with(".path") => {
                    places.push(file.parent().unwrap_or(&top).join(included));
                }
                _ => {}
            }
            places.push(file);
        }
        // A hook is often a link to a script in the project.
        let linked = hooks.read_dir().into_iter().flatten().flatten().map(|hook| hook.path());
        places.extend(linked.filter(|hook| hook.is_symlink()).chain([hooks]));
        for folder in submodule_folders(&top).iter().filter(|folder| folder.join(".git").exists()) {
            places.extend(self.in_folder(folder).control_places());
        }
        places
    }
}

/// The folders below `top` that its `.gitmodules` names.
pub fn submodule_folders(top: &Path) -> Vec<PathBuf> {
    let modules = std::fs::read(top.join(".gitmodules")).unwrap_or_default();
    let modules = crate::text::decode(&modules);
    let paths = modules.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "path");
    let folders = paths.filter_map(|(_, path)| top.join(path.trim().trim_matches('"')).canonicalize().ok());
    folders.filter(|folder| folder.starts_with(top) && folder != top).collect()
}
