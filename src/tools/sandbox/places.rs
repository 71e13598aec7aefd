//! Which places a contained command may read, and which it may write. All others are closed.
//!
//! Landlock only opens, and opens all that lies below a folder. To keep one path closed, its siblings and those of the
//! folders above it are opened one by one. Nothing new can then be made directly in those folders.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Environment, Purpose, Sandbox};
use crate::secrets::is_secret_file;
use crate::text::pattern;

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /nix/store /gnu/store /snap \
    /run/current-system /run/systemd/resolve /run/resolvconf /var/cache/fontconfig /var/lib/gems /home/linuxbrew";
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/ssh \
    /etc/letsencrypt /etc/kubernetes /etc/wireguard /etc/mysql/debian.cnf /etc/environment /etc/apt/auth.conf.d";
const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx /dev/pts /dev/dri";
/// Below a home folder: toolchains, and the packages that they have downloaded.
const TOOLCHAINS: &str = ".cargo .rustup .pyenv .nvm .volta .fnm .bun .deno .asdf .tool-versions .rbenv .rvm .gem \
    .sdkman .jdks .dotnet .nuget/packages .ghcup .opam .pub-cache .nix-profile go/bin go/pkg sdk .config/go .config/mise \
    .local/bin .local/lib .local/pipx .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/mise \
    .local/share/fnm .local/share/gem .local/share/pnpm .local/share/virtualenvs .local/share/pypoetry .local/share/hatch \
    .virtualenvs .yarn/berry .node_modules .m2/repository .m2/wrapper .m2/toolchains.xml .gradle/caches .gradle/jdks .ivy2/cache \
    .cache/pypoetry/virtualenvs .cache/node/corepack .cache/ms-playwright .cache/puppeteer .cache/Cypress \
    .cache/coursier .cache/huggingface/hub .cache/torch";
/// Below a home folder: settings that are open for as long as they hold no secret.
const PLAIN_SETTINGS: &str = ".gitconfig .config/git/config .config/git/ignore .npmrc .yarnrc .yarnrc.yml .editorconfig \
    package.json .browserslistrc .python-version .nvmrc";
/// Below a home folder: what a package manager needs to reach its registry.
const MANAGERS_SETTINGS: &str = ".npmrc .yarnrc .yarnrc.yml .netrc .gitconfig .pip .config/pip .config/uv .config/pnpm \
    .config/pypoetry .m2/settings.xml .bundle/config .gemrc .config/composer .cargo/credentials .cargo/credentials.toml";
/// Below a home folder: where package managers download to. Only they may write there.
const DOWNLOADS: &str = ".m2/repository .m2/wrapper .yarn/berry .cache/node/corepack";
const CREDENTIALS: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .pgpass .my.cnf .password-store .git-credentials \
    .cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials .config/gh .config/gcloud";
const TOOLCHAIN_VARIABLES: &str = "CARGO_HOME RUSTUP_HOME GOROOT GOMODCACHE JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME \
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYTHONPATH NVM_DIR NODE_PATH GEM_HOME GEM_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE PLAYWRIGHT_BROWSERS_PATH COREPACK_HOME";
const SETTINGS_VARIABLES: &str = "PIP_CONFIG_FILE PIP_CERT UV_CONFIG_FILE NPM_CONFIG_USERCONFIG CARGO_HTTP_CAINFO";
/// A folder of programs with more entries than this is the system's, and its links lead nowhere new.
const MOST_PROGRAMS: usize = 300;

/// All paths exist.
pub struct OpenPaths {
    pub home: PathBuf,
    pub cargo: PathBuf,
    pub go_modules: PathBuf,
    /// Written, whatever is closed: the copy, its home and temporary folder, and what the user has opened.
    pub own: Vec<PathBuf>,
    /// Read, whatever is closed.
    granted: Vec<PathBuf>,
    /// Read, apart from what is closed.
    tools: Vec<PathBuf>,
    /// The temporary folders that all programs share.
    shared: Vec<PathBuf>,
    closed: Vec<PathBuf>,
    forbidden: Vec<PathBuf>,
}

impl OpenPaths {
    pub fn new(sandbox: &Sandbox, env: &Environment, temporary: &Path) -> Self {
        let Sandbox { settings, purpose, layout, .. } = sandbox;
        let variable = |name: &str| env.get(OsStr::new(name)).map(PathBuf::from);
        let listed = |names: &'static str| {
            names.split_whitespace().filter_map(variable).flat_map(|list| Vec::from_iter(env::split_paths(&list)))
        };
        let home = variable("HOME").or_else(env::home_dir).unwrap_or_default();
        let cargo = variable("CARGO_HOME").unwrap_or_else(|| home.join(".cargo"));
        let go = listed("GOPATH").next().unwrap_or_else(|| home.join("go"));
        let go_modules = variable("GOMODCACHE").unwrap_or_else(|| go.join("pkg/mod"));
        let typed = |path: &PathBuf| path.strip_prefix("~").map_or(sandbox.root.join(path), |rest| home.join(rest));

        let programs =
            Vec::from_iter(listed("PATH").chain(sandbox.commands.iter().flat_map(|line| named_folders(line, &home))));
        let homes = existing(programs.iter().filter_map(|folder| home_of(folder)).chain([home.clone()]));
        let in_homes = |names: &'static str| homes.iter().flat_map(move |home| below(home, names));
        let mut tools =
            Vec::from_iter(in_homes(TOOLCHAINS).chain(listed(TOOLCHAIN_VARIABLES)).chain([go_modules.clone()]));
        let environments =
            layout.outside.iter().filter(|place| place.join("pyvenv.cfg").exists()).map(|place| place.join("bin"));
        let programs =
            programs.into_iter().chain(environments).chain(listed("VIRTUAL_ENV").map(|place| place.join("bin")));
        tools.extend(programs.flat_map(|folder| installations(&folder)));
        for place in &layout.outside {
            tools.extend(place.parent().filter(|up| up.ends_with("bin")).map(installations).unwrap_or_default());
            tools.push(place.clone());
        }
        // A variable or a link may name any folder, and only some are toolchains.
        let is_personal = |place: &PathBuf| {
            let real = place.canonicalize().unwrap_or_default();
            homes
                .iter()
                .flat_map(|home| below(home, ".local .config .cache"))
                .any(|personal| personal.starts_with(&real))
        };
        tools = existing(tools.into_iter().filter(|place| !is_personal(place)));

        let credentials = in_homes(CREDENTIALS).chain(below(&cargo, "credentials credentials.toml"));
        let beside_tools = tools.iter().flat_map(entries).filter(|entry| is_dotenv(entry));
        let closed = credentials.chain(below(Path::new("/"), SYSTEM_SECRETS)).chain(beside_tools);
        let closed = real(closed.chain(layout.originals.clone()));
        tools.extend(existing(below(Path::new("/"), SYSTEM)));

        let mut granted = Vec::from_iter(in_homes(PLAIN_SETTINGS).filter(|file| holds_no_secret(file)));
        granted.extend(settings.read.iter().map(typed).chain([layout.top.clone(), layout.cache.clone()]));
        // These are parts of the user's checkout that the copy was given on purpose, such as git's objects.
        let is_in_original =
            |place: &&PathBuf| layout.originals.iter().any(|top| place.starts_with(top) && *place != top);
        granted.extend(layout.outside.iter().filter(is_in_original).cloned());
        let mut own = vec![layout.home.clone(), temporary.to_owned()];
        own.extend(below(Path::new("/"), DEVICES));
        if *purpose != Purpose::ReadOnlyShell {
            own.extend([layout.top.clone(), layout.cache.clone()].into_iter().chain(settings.write.iter().map(typed)));
        }
        if purpose.is_online() {
            granted.extend(in_homes(MANAGERS_SETTINGS).chain(listed(SETTINGS_VARIABLES)));
            granted.extend(below(&cargo, "credentials credentials.toml"));
            granted.extend(sandbox.commands.iter().flat_map(|line| settings_of(line, &home)));
            let needed = |manifest: &str, folders: Vec<PathBuf>| {
                if sandbox.root.join(manifest).exists() { folders } else { Vec::new() }
            };
            let first_use = [
                needed("Cargo.toml", vec![cargo.join("registry"), cargo.join("git")]),
                needed("go.mod", vec![go_modules.clone(), go.join("pkg/sumdb")]),
                needed("pom.xml", Vec::from_iter(below(&home, ".m2/repository .m2/wrapper"))),
            ];
            own.extend(first_use.concat().into_iter().filter(|folder| fs::create_dir_all(folder).is_ok()));
            own.extend(below(&cargo, "registry git .package-cache .package-cache-mutate .global-cache"));
            own.extend(below(&home, DOWNLOADS).chain([go_modules.clone()]));
        }
        let shared = below(Path::new("/"), "/tmp /var/tmp /dev/shm").chain(variable("TMPDIR"));
        let is_shell = matches!(purpose, Purpose::Shell | Purpose::ReadOnlyShell);
        Self {
            own: existing(own),
            granted: existing(granted),
            tools,
            shared: real(shared.filter(|_| !is_shell)),
            forbidden: real(sandbox.forbidden.paths.clone()),
            closed,
            home,
            cargo,
            go_modules,
        }
    }

    /// The open places, by the names that the user knows.
    pub fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.own.iter().chain(&self.granted).chain(&self.tools)
    }

    pub fn readable(&self) -> Vec<PathBuf> {
        let closed = Vec::from_iter(self.closed.iter().chain(&self.forbidden).cloned());
        let is_closed = |place: &PathBuf| closed.iter().any(|closed| place.starts_with(closed));
        let tools = real(self.tools.clone()).into_iter().filter(|place| !is_closed(place));
        let granted = real(self.granted.clone()).into_iter().flat_map(|place| all_but(&place, &self.forbidden));
        tools.flat_map(|place| all_but(&place, &closed)).chain(granted).collect()
    }

    pub fn writable(&self) -> Vec<PathBuf> {
        let closed = self.closed.iter().chain(&self.forbidden).chain(&self.tools).chain([&self.home]);
        let closed = real(closed.cloned());
        let shared = self.shared.iter().flat_map(|place| all_but(place, &closed));
        let own = real(self.own.clone()).into_iter().flat_map(|place| all_but(&place, &self.forbidden));
        shared.filter(|place| self.shared.contains(place) || !is_private(place)).chain(own).collect()
    }
}

/// The fewest paths that cover `folder` and none of the `closed` paths in it.
fn all_but(folder: &Path, closed: &[PathBuf]) -> Vec<PathBuf> {
    let (mut open, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        if !closed.iter().any(|closed| closed.starts_with(&path)) {
            open.push(path);
        } else if !closed.contains(&path) {
            // A rule on a link would open what it points to.
            pending.extend(entries(&path).filter(|entry| !entry.is_symlink()));
        }
    }
    open
}

/// Whether something in a temporary folder is a file of secrets, or another project.
fn is_private(place: &Path) -> bool {
    is_secret_file(&place.to_string_lossy()) || [".env", ".runner"].iter().any(|mark| place.join(mark).exists())
}

fn is_dotenv(file: &Path) -> bool {
    file.is_file()
        && file.file_name().is_some_and(|name| pattern!(r"^\.env(\.|rc$|$)").is_match(&name.to_string_lossy()))
}

/// What the programs in `folder` need: the installation that it is part of, and those that its links lead into.
fn installations(folder: &Path) -> Vec<PathBuf> {
    let is_system = below(Path::new("/"), "/usr/bin /usr/sbin /bin /sbin").any(|system| folder == system);
    let links = entries(folder).take(if is_system { 0 } else { MOST_PROGRAMS }).filter(|entry| entry.is_symlink());
    let targets = links.filter_map(|link| Some(link.canonicalize().ok()?.parent()?.to_owned()));
    let with_prefix = |programs: PathBuf| {
        let is_part = ["bin", ".bin", "shims", "condabin"].iter().any(|name| programs.ends_with(name));
        let prefix = programs.parent().filter(|prefix| is_part && !prefix.join(".runner").exists()).map(Path::to_owned);
        let packages = programs.ancestors().filter(|up| up.ends_with("node_modules")).last().map(Path::to_owned);
        prefix.into_iter().chain(packages).chain([programs])
    };
    targets.chain([folder.to_owned()]).filter(|programs| programs.is_absolute()).flat_map(with_prefix).collect()
}

/// The folders of the programs that a command line names by their whole path.
fn named_folders(line: &str, home: &Path) -> Vec<PathBuf> {
    let words = shlex::split(line).unwrap_or_default();
    let paths = words
        .iter()
        .flat_map(|word| word.split(['=', ':']))
        .map(|word| word.strip_prefix("~/").map_or(word.into(), |rest| home.join(rest)));
    let folders = paths.flat_map(|path: PathBuf| path.ancestors().take(2).map(Path::to_owned).collect::<Vec<_>>());
    folders.filter(|folder| folder.is_absolute() && (folder.ends_with("bin") || folder.ends_with(".bin"))).collect()
}

/// Where the program that starts a command line would keep its settings.
fn settings_of(line: &str, home: &Path) -> Vec<PathBuf> {
    let program = line.split_whitespace().next().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    let is_scanner =
        pattern!(r"^(semgrep|snyk|trivy|grype|osv-scanner|codeql|bandit|gitleaks|zizmor|checkov)$").is_match(program);
    let places = [format!(".{program}"), format!(".{program}.yaml"), format!(".config/{program}")];
    places.iter().filter(|_| is_scanner).map(|place| home.join(place)).collect()
}

/// `/home/me` for `/home/me/.cargo/bin`: toolchains may live in a home other than `HOME`.
fn home_of(programs: &Path) -> Option<PathBuf> {
    let dotted = |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let home = programs.ancestors().filter(dotted).last()?.parent()?;
    (home == Path::new("/root") || home.parent() == Some(Path::new("/home"))).then(|| home.to_owned())
}

fn holds_no_secret(file: &Path) -> bool {
    let secret = pattern!(r"(?i)_auth|authtoken|authident|authorization|password|token|secret|://[^/\s]*@");
    fs::read_to_string(file).is_ok_and(|text| !secret.is_match(&text))
}

fn entries<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = PathBuf> + use<P> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn below<'a>(folder: &'a Path, names: &'static str) -> impl Iterator<Item = PathBuf> + 'a {
    names.split_whitespace().map(move |name| folder.join(name))
}

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(paths);
    found.sort();
    found.dedup();
    found.retain(|path| path.is_absolute() && path.exists());
    found
}

/// With no links in them.
fn real(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    existing(paths.into_iter().filter_map(|path| path.canonicalize().ok()))
}
