//! The home folder that a contained command sees: its own, with links to the few open places in the user's.
//!
//! So a tool finds its toolchain, sees no settings that it may not read, and can write what it likes.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::places::OpenPaths;
use super::{Environment, Sandbox};

/// These would lead back into the user's home.
const PERSONAL: [&str; 9] = [
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "XDG_RUNTIME_DIR",
    "PYTHONPYCACHEPREFIX",
    "GOTMPDIR",
    "TMP",
    "TEMP",
    "NPM_CONFIG_CACHE",
];
/// Caches whose entries are known by their content, so that keeping them changes no result.
const WARM: [(&str, &str); 8] = [
    ("GOCACHE", "go"),
    ("UV_CACHE_DIR", "uv"),
    ("PIP_CACHE_DIR", "pip"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("npm_config_cache", "npm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("GRADLE_USER_HOME", "gradle"),
    ("CCACHE_DIR", "ccache"),
];

pub fn move_in(sandbox: &Sandbox, places: &OpenPaths, temporary: &Path, env: &mut Environment) {
    let (home, cache) = (&sandbox.layout.home, &sandbox.layout.cache);
    let mut open =
        Vec::from_iter(places.named().filter(|place| !home.parent().is_some_and(|slot| place.starts_with(slot))));
    open.sort();
    open.dedup_by(|inner, outer| inner.starts_with(outer));
    for (place, relative) in open.iter().filter_map(|place| Some((place, place.strip_prefix(&places.home).ok()?))) {
        let link = home.join(relative);
        // An earlier command may have left a link on the way, and nothing is ever made through one.
        if link.ancestors().take_while(|up| up != home).all(|up| !up.is_symlink()) {
            let _ = link.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(place, &link));
        }
    }

    PERSONAL.iter().for_each(|name| drop(env.remove(OsStr::new(name))));
    let has = |name: &str| sandbox.root.join(name).exists();
    let mut set = |name: &str, value: &OsStr| env.insert(name.into(), value.to_owned());
    // Yarn 2 keeps its packages in its cache, and the project points into that.
    for (name, folder) in WARM.into_iter().filter(|(_, folder)| *folder != "yarn" || !has(".yarnrc.yml")) {
        set(name, cache.join(folder).as_ref());
    }
    // Build caches hold these paths, so they must not change with the home folder.
    set("CARGO_HOME", places.cargo.as_ref());
    set("GOMODCACHE", places.go_modules.as_ref());
    set("TMPDIR", temporary.as_ref());
    if !places.own.contains(&places.home) {
        set("HOME", home.as_ref());
    }
    if sandbox.purpose.is_online() {
        set("XDG_CACHE_HOME", cache.join("downloads").as_ref());
    } else if !sandbox.settings.opens_tcp() {
        // These tools would otherwise try the network for a while before they use what they have.
        for (name, value) in [("CARGO_NET_OFFLINE", "true"), ("GOPROXY", "off"), ("UV_OFFLINE", "1")] {
            set(name, value.as_ref());
        }
    }
    if places.home.join(".rustup").is_dir() {
        env.entry("RUSTUP_HOME".into()).or_insert(places.home.join(".rustup").into());
    }
    if ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "build.sbt"]
        .into_iter()
        .any(has)
    {
        // Java reads neither `HOME` nor `TMPDIR`. Without its settings, Maven must not ask which mirror a package is from.
        let options = format!(
            " \"-Duser.home={}\" \"-Djava.io.tmpdir={}\" -Daether.enhancedLocalRepository.trackingFilename=untracked",
            home.display(),
            temporary.display()
        );
        env.entry("JAVA_TOOL_OPTIONS".into()).or_default().push(OsString::from(options));
    }
}
