//! Which places a contained command may write to, and which it may not read.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Environment, Purpose, Sandbox};

/// Below a home folder.
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker/config.json .netrc .npmrc .pypirc .git-credentials \
    .vault-token .password-store .terraform.d/credentials.tfrc.json .gem/credentials .cargo/credentials \
    .cargo/credentials.toml .config/gcloud .config/gh .config/glab-cli .config/git/credentials .config/op \
    .config/rclone .config/sops .config/anthropic .config/openai .config/google-chrome .config/chromium .mozilla \
    .local/share/keyrings .cache/huggingface/token .cache/huggingface/stored_tokens .claude .claude.json .codex \
    .ollama/id_ed25519 .bash_history .zsh_history .pgpass .postgresql .env";

/// Below a home folder. None of them is on `PATH` or holds a tool's settings.
const CACHES: &str = ".npm .yarn/berry/cache .local/share/pnpm/store .pnpm-store .bun/install/cache go/pkg \
    .config/go/telemetry .m2/repository .gradle/caches .gradle/daemon .gradle/native .gradle/wrapper .gradle/.tmp \
    .gradle/workers .gradle/notifications .m2/wrapper \
    .nuget/packages .ccache .rustup/tmp";

/// Below Cargo's home.
const CARGO_CACHES: &str = "registry git .package-cache .package-cache-mutate .global-cache";

const CACHE_VARIABLES: &str = "CARGO_TARGET_DIR CARGO_BUILD_BUILD_DIR GOCACHE GOMODCACHE GOTMPDIR npm_config_cache \
    YARN_CACHE_FOLDER PIP_CACHE_DIR UV_CACHE_DIR PYTHONPYCACHEPREFIX SCCACHE_DIR CCACHE_DIR";

const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/dri";

/// All paths exist, and have no links in them.
#[derive(Default)]
pub struct Places {
    /// The project, if it may be written.
    pub project: Option<PathBuf>,
    /// The temporary folders that all programs share. Empty for a shell.
    pub temporary: Vec<PathBuf>,
    /// Other places that may be written.
    pub caches: Vec<PathBuf>,
    /// Neither read nor written, even inside an open place.
    pub hidden: Vec<PathBuf>,
    /// Not written, even inside an open place, except for the open places inside them.
    pub read_only: Vec<PathBuf>,
    /// Where git finds commands. A mount makes these read-only; Landlock could only by closing the project's top folder.
    pub git: Vec<PathBuf>,
}

impl Places {
    pub fn new(sandbox: &Sandbox, env: &Environment) -> Self {
        let variable = |name: &str| env.get(name.as_ref() as &std::ffi::OsStr).map(PathBuf::from);
        let home = variable("HOME").or_else(env::home_dir).unwrap_or_default();
        let cache = variable("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"));
        let cargo = variable("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"));
        let programs: Vec<PathBuf> = env::split_paths(&variable("PATH").unwrap_or_default()).collect();
        let homes = existing(programs.iter().filter_map(|folder| home_of(folder)).chain([home.clone()]));
        let typed = |path: &PathBuf| path.strip_prefix("~").map_or(sandbox.root.join(path), |rest| home.join(rest));

        let allowed = existing(sandbox.settings.read.iter().map(typed));
        let credentials = homes.iter().flat_map(|home| below(home, CREDENTIALS));
        let mut hidden = existing(credentials.chain(below(&cargo, "credentials credentials.toml")));
        hidden.retain(|path| !allowed.iter().any(|allowed| path.starts_with(allowed)) && !is_harmless(path));
        hidden.extend(existing(sandbox.hidden.iter().cloned()));
        let mut places = Self { hidden, caches: existing(DEVICES.split(' ').map(PathBuf::from)), ..Self::default() };
        if sandbox.purpose == Purpose::ReadOnlyShell {
            return places;
        }

        // A contained tool could not make its own cache, since the folder above it is closed.
        let first_use = [
            ("sh", cache.clone()),
            ("cargo", cargo.join("registry")),
            ("cargo", cargo.join("git")),
            ("go", cache.join("go-build")),
            ("go", variable("GOPATH").unwrap_or_else(|| home.join("go")).join("pkg")),
            ("npm", home.join(".npm")),
            ("uv", cache.join("uv")),
            ("mvn", home.join(".m2/repository")),
        ];
        let installed = |tool: &str| programs.iter().any(|folder| folder.join(tool).exists());
        let made = first_use.into_iter().filter(|(tool, _)| installed(tool)).map(|(_, folder)| folder);
        // A project brings its own Maven or Gradle wrapper, which is not on `PATH`.
        let of_java = below(&home, CACHES)
            .filter(|folder| folder.starts_with(home.join(".gradle")) || folder.starts_with(home.join(".m2")));
        let is_java = ["pom.xml", "gradlew", "build.gradle", "build.gradle.kts"]
            .iter()
            .any(|name| sandbox.root.join(name).exists());
        let made = made.chain(of_java.filter(|_| is_java));
        let made = made.chain(CACHE_VARIABLES.split(' ').filter_map(variable));
        let made = made.filter(|folder| folder.is_absolute() && fs::create_dir_all(folder).is_ok());
        let usual = homes.iter().flat_map(|home| below(home, CACHES)).chain(below(&cargo, CARGO_CACHES));
        places.caches.extend(existing(made.chain(usual).chain(sandbox.settings.write.iter().map(typed))));
        places.project = sandbox.root.canonicalize().ok();
        places.git = existing(sandbox.closed_for_git().unwrap_or_default());
        places.git.retain(|place| !places.hidden.iter().any(|hidden| place.starts_with(hidden)));
        places.read_only = existing([home, cache.join("runner")]);
        if sandbox.purpose == Purpose::Tests {
            let shared = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
            places.temporary = existing(shared.into_iter().chain(variable("TMPDIR")).chain([env::temp_dir()]));
        }
        places
    }

    pub fn open(&self) -> impl Iterator<Item = &PathBuf> {
        self.project.iter().chain(&self.temporary).chain(&self.caches)
    }

    /// What must not be written although it lies inside the open place `folder`.
    pub fn closed_in(&self, folder: &Path) -> Vec<&PathBuf> {
        self.hidden.iter().chain(&self.read_only).filter(|path| *path != folder && path.starts_with(folder)).collect()
    }
}

/// `/home/me` for `/home/me/.cargo/bin`: toolchains may live in a home other than `HOME`.
fn home_of(programs: &Path) -> Option<PathBuf> {
    let dotted = |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let home = programs.ancestors().filter(dotted).last()?.parent()?;
    (home == Path::new("/root") || home.parent() == Some(Path::new("/home"))).then(|| home.to_owned())
}

/// Yarn stops if it cannot read `.npmrc`, so that file is open while it holds only plain settings.
fn is_harmless(file: &Path) -> bool {
    let is_plain = |line: &str| {
        let secret = ["auth", "password", "token", "secret", "key"].iter().any(|word| line.contains(word));
        let login = line.split_once("://").is_some_and(|(_, address)| address.contains('@'));
        line.trim().is_empty() || line.contains('=') && !secret && !login
    };
    file.ends_with(".npmrc") && fs::read_to_string(file).is_ok_and(|text| text.to_lowercase().lines().all(is_plain))
}

fn below(folder: &Path, names: &'static str) -> impl Iterator<Item = PathBuf> {
    names.split(' ').map(move |name| folder.join(name))
}

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    found.sort();
    found.dedup();
    found
}
