//! The files in which scanners find vulnerable packages, and how a package manager brings each up to date.

pub struct Dependencies {
    /// The folder of both files, with a slash after it unless it is the project's.
    pub folder: String,
    /// The file that a person or a model edits.
    pub manifest: String,
    /// The file that `command` then writes. The command installs nothing that it need not, and runs no package's scripts.
    pub lock_file: String,
    pub command: &'static str,
}

/// Each lock file, with its manifest and its command.
const MANAGERS: &[(&str, &str, &str)] = &[
    ("package-lock.json", "package.json", "npm install --package-lock-only --ignore-scripts --no-audit --no-fund"),
    ("pnpm-lock.yaml", "package.json", "pnpm install --lockfile-only --ignore-scripts --no-frozen-lockfile"),
    (
        "yarn.lock",
        "package.json",
        "if grep -q '^__metadata' yarn.lock; then yarn install --mode update-lockfile --no-immutable; \
         else yarn install --ignore-scripts; fi",
    ),
    ("Cargo.lock", "Cargo.toml", "cargo update --workspace"),
    ("uv.lock", "pyproject.toml", "uv lock"),
    ("poetry.lock", "pyproject.toml", "poetry lock"),
    ("Pipfile.lock", "Pipfile", "pipenv lock"),
    ("go.sum", "go.mod", "go mod tidy"),
    ("Gemfile.lock", "Gemfile", "bundle lock"),
    ("composer.lock", "composer.json", "composer update --minimal-changes --no-install --no-scripts --no-plugins"),
];

impl Dependencies {
    /// Those that `path` pins. Go pins its versions in the manifest itself.
    pub fn pinned_in(path: &str) -> Option<Self> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let name = if name == "go.mod" { "go.sum" } else { name };
        let (lock_file, manifest, command) = MANAGERS.iter().find(|(lock_file, ..)| *lock_file == name)?;
        let (manifest, lock_file) = ([folder, manifest].concat(), [folder, lock_file].concat());
        Some(Self { folder: folder.to_owned(), manifest, lock_file, command })
    }
}
