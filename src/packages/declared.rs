//! Reads which packages a manifest asks for.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::{self, pattern};
use crate::tools::Change;

/// A package that an edit adds, or asks for in another way.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub manifest: String,
    pub name: String,
    /// As the manifest has it.
    pub version: String,
    pub earlier_version: Option<String>,
    /// What the lock file chose.
    pub locked_version: Option<String>,
    pub source: String,
}

/// The packages that a change to a manifest adds or changes. `None` if it does nothing to them, and removes none.
pub fn changed(change: &Change) -> Option<Vec<Dependency>> {
    let path = change.path.as_str();
    let [before, after] = before_and_after(change);
    let dependency = |(name, version): (&String, &String)| Dependency {
        manifest: path.into(),
        name: name.clone(),
        version: version.clone(),
        earlier_version: before.get(name).cloned(),
        locked_version: None,
        source: source(change.path.file_name(), name, version),
    };
    let new = after.iter().filter(|(name, version)| before.get(*name) != Some(version));
    (before != after && change.after.is_some()).then(|| new.map(dependency).collect())
}

/// Whether a change to a manifest takes a package out of it.
pub fn removes_any(change: &Change) -> bool {
    let [before, after] = before_and_after(change);
    before.keys().any(|name| !after.contains_key(name))
}

/// Whether a change to `pyproject.toml` touches its build backend, or the settings through which one runs plugins.
pub fn changes_the_build(change: &Change) -> bool {
    let build = |bytes: &Option<Vec<u8>>| {
        let all: Value = toml::from_str(&text::decode(bytes.as_deref().unwrap_or_default())).unwrap_or_default();
        ["/build-system", "/tool/hatch", "/tool/pdm", "/tool/setuptools"].map(|table| all.pointer(table).cloned())
    };
    change.path.file_name() == "pyproject.toml" && build(&change.before) != build(&change.after)
}

fn before_and_after(change: &Change) -> [BTreeMap<String, String>; 2] {
    [&change.before, &change.after]
        .map(|bytes| declared(change.path.as_str(), &text::decode(bytes.as_deref().unwrap_or_default())))
}

/// Each package by its name, with what is asked of it. Empty for a file that is no manifest.
pub fn declared(path: &str, text: &str) -> BTreeMap<String, String> {
    let toml = || toml::from_str::<Value>(text).unwrap_or_default();
    let by_pattern = |pattern: &regex::Regex| {
        let pair = |found: regex::Captures<'_>| {
            (found["name"].to_owned(), found.name("version").map_or("", |version| version.as_str()).trim().to_owned())
        };
        Vec::from_iter(pattern.captures_iter(text).map(pair))
    };
    let is_requirements = pattern!(r"(^|/)([\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.(txt|in)$").is_match(path);
    let pairs = match path.rsplit('/').next().unwrap_or(path) {
        "package.json" | "composer.json" => in_tables(&serde_json::from_str(text).unwrap_or_default()),
        "Cargo.toml" | "pyproject.toml" | "Pipfile" | "libs.versions.toml" => in_tables(&toml()),
        _ if is_requirements => text.lines().filter_map(requirement).collect(),
        "go.mod" => by_pattern(pattern!(
            r"(?m)^\s*(?:require |replace )?(?<name>[\w~-]+\.[\w./~-]+) +(?<version>(?:v\d|=>)[^\n]*?)\s*(?://.*)?$"
        )),
        "Gemfile" => by_pattern(pattern!(r#"(?m)^\s*gem\s+['"](?<name>[^'"]+)['"],?(?<version>[^#\n]*)"#)),
        "pom.xml" => by_pattern(pattern!(r"<artifactId>(?<name>[^<]+)</artifactId>(?:\s*<version>(?<version>[^<]+))?")),
        "build.gradle" | "build.gradle.kts" => {
            by_pattern(pattern!(r#"['"](?<name>[\w.-]+\.[\w.-]+:[\w.-]+):?(?<version>[^'"]*)['"]"#))
        }
        "setup.py" | "setup.cfg" => {
            let lists =
                pattern!(r"(?ms)(?:install_requires|tests_require|setup_requires)\s*=\s*(\[.*?\]\s*[,)\n]|.*?^\S|.*)");
            let items = lists
                .captures_iter(text)
                .flat_map(|list| Vec::from_iter(list[1].split(['"', '\'', '\n']).filter_map(requirement)));
            items.collect()
        }
        name if name.ends_with(".csproj") => {
            by_pattern(pattern!(r#"PackageReference Include="(?<name>[^"]+)"(?: Version="(?<version>[^"]+))?"#))
        }
        _ => Vec::new(),
    };
    // A package may be named in several groups.
    let mut all = BTreeMap::<String, BTreeSet<String>>::new();
    for (name, version) in pairs {
        all.entry(name).or_default().insert(version);
    }
    all.into_iter().map(|(name, versions)| (name, Vec::from_iter(versions).join(" and "))).collect()
}

/// The entries of every table or list, at any depth, whose key says that it holds packages or where they come from.
fn in_tables(value: &Value) -> Vec<(String, String)> {
    let holds_packages = pattern!(
        r"(?i)dependencies$|^(requires?|require-dev|(dev-)?packages|overrides|resolutions|dependency-groups|patch|sources|libraries)$"
    );
    let of_key = |(key, inner): (&String, &Value)| match key.as_str() {
        "setuptools" | "hatch" | "mypy" | "workspaces" | "jest" | "scripts" => Vec::new(),
        "index" | "index-url" | "extra-index-url" | "source" if inner.to_string().contains("://") => {
            vec![(key.clone(), inner.to_string())]
        }
        _ if holds_packages.is_match(key) => packages_in(inner),
        _ => in_tables(inner),
    };
    value.as_object().into_iter().flatten().flat_map(of_key).collect()
}

fn packages_in(value: &Value) -> Vec<(String, String)> {
    let entry = |(name, asked): (&String, &Value)| match asked {
        Value::String(version) => vec![(name.clone(), version.clone())],
        Value::Array(items) if items.iter().any(Value::is_string) => packages_in(asked),
        Value::Object(fields)
            if fields.len() == 1
                && let Some(Value::String(version)) = fields.get("version") =>
        {
            vec![(name.clone(), version.clone())]
        }
        _ => vec![(name.clone(), asked.to_string())],
    };
    match value {
        Value::Array(items) => items.iter().filter_map(|item| requirement(item.as_str()?)).collect(),
        _ => value.as_object().into_iter().flatten().flat_map(entry).collect(),
    }
}

/// A line in pip's form. An option such as `--index-url` counts too, since it decides where packages come from.
fn requirement(line: &str) -> Option<(String, String)> {
    let line = line.split(" #").next()?.trim().trim_end_matches('\\').trim();
    let found = pattern!(r"^(--?(?:e|i|f|editable|(?:extra-)?index-url|find-links)\b|[A-Za-z0-9][\w.-]*)\s*(.*)$")
        .captures(line)?;
    Some((found[1].to_lowercase().replace('_', "-"), found[2].to_owned()))
}

fn source(manifest: &str, name: &str, version: &str) -> String {
    let whole = format!("{name}{version}");
    let elsewhere = pattern!(
        r#"(?:git\+)?\w+://[^\s"]+|(?:file|link|github|npm|workspace):[^\s"]+|"(?:path|registry|index)":"[^"]+"|=> .+|\s\.{1,2}/\S*"#
    );
    let registry = match manifest {
        "package.json" if pattern!(r"^[\w-]+/[\w.-]+").is_match(version) => "GitHub",
        "package.json" => "the npm registry",
        "Cargo.toml" => "crates.io",
        "go.mod" => "Go's module proxy",
        "Gemfile" => "RubyGems",
        "composer.json" => "Packagist",
        _ if pattern!(r"\.(txt|in|py|cfg)$|^pyproject|^Pipfile").is_match(manifest) => "PyPI",
        _ => "the project's repositories",
    };
    let named = elsewhere.find(version).or(elsewhere.find(&whole));
    named.map_or(registry.into(), |place| place.as_str().replace('"', "").trim().into())
}

/// The packages from a registry in a lock file of uv or Poetry, as `name==version`.
pub fn locked_python_packages(lock: &str) -> BTreeSet<String> {
    let lock: Value = toml::from_str(lock).unwrap_or_default();
    let is_published = |package: &&Value| {
        package.get("source").is_none_or(|source| source.get("registry").is_some() || source["type"] == "legacy")
    };
    let pinned = |package: &Value| Some(format!("{}=={}", package["name"].as_str()?, package["version"].as_str()?));
    lock["package"].as_array().into_iter().flatten().filter(is_published).filter_map(pinned).collect()
}

/// The packages in uv's lock file that have to be built: the project's own, and those that publish no wheel.
pub fn built_from_source(lock: &str) -> Vec<String> {
    let lock: Value = toml::from_str(lock).unwrap_or_default();
    let packages = lock["package"].as_array().into_iter().flatten().filter(|package| package.get("wheels").is_none());
    packages.filter_map(|package| Some(package["name"].as_str()?.to_owned())).collect()
}

impl Dependency {
    /// Looks the package up in a lock file of any manager.
    pub fn note_locked(&mut self, lock: &str) {
        let name = regex::escape(&self.name).replace(r"\-", "[-_.]");
        let forms = format!(
            r#"(?im)^name = "{name}"\r?\nversion = "([^"]+)|"node_modules/{name}": \{{\s*"version": "([^"]+)|^ +'?{name}'?:\s+specifier: .*\s+version: ([\w.-]+)|^"?{name}@.*\s+version:? "?([\w.-]+)"#
        );
        let Ok(forms) = regex::Regex::new(&forms) else { return };
        let locked =
            forms.captures_iter(lock).filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
        // Other packages may need other versions of it. Ours starts most like the one that was asked for.
        let asked = self.version.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let agreement = |locked: &&str| locked.split('.').zip(asked.split('.')).take_while(|(a, b)| a == b).count();
        self.locked_version = locked.max_by_key(agreement).map(Into::into);
    }
}

impl std::fmt::Display for Dependency {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let version = if self.version.is_empty() { "(any version)" } else { &self.version };
        write!(f, "`{}` {}", self.name, text::headline(version, 100))?;
        self.locked_version.iter().try_for_each(|locked| write!(f, ", locked at {locked}"))?;
        write!(f, ", from {}", text::headline(&self.source, 200))?;
        self.earlier_version.iter().try_for_each(|earlier| write!(f, "; it was {}", text::headline(earlier, 100)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::ProjectPath;

    fn said(path: &str, before: &str, after: &str) -> Option<Vec<String>> {
        let change = Change {
            path: ProjectPath::trusted(path),
            before: Some(before.into()),
            after: Some(after.into()),
            mode: None,
        };
        changed(&change).map(|found| found.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn a_new_or_changed_package_is_named_with_its_version_and_source() {
        for (path, before, after, expected) in [
            ("package.json", "{}", r#"{"devDependencies": {"ms": "^2"}}"#, "`ms` ^2, from the npm registry"),
            ("package.json", "{}", r#"{"dependencies": {"ms": "github:a/b"}}"#, "`ms` github:a/b, from github:a/b"),
            (
                "a/Cargo.toml",
                "[dependencies]\nitoa = '0.4'",
                "[dependencies]\nitoa = '1'",
                "`itoa` 1, from crates.io; it was 0.4",
            ),
            (
                "pyproject.toml",
                "",
                "[project]\ndependencies = ['Python_Slugify>=8']",
                "`python-slugify` >=8, from PyPI",
            ),
            ("pyproject.toml", "", "[dependency-groups]\ndev = ['pytest']", "`pytest` (any version), from PyPI"),
            ("pyproject.toml", "", "[tool.poetry.group.dev.dependencies]\nsix = '^1'", "`six` ^1, from PyPI"),
            ("requirements-dev.txt", "a\n", "\u{feff}a\r\n\r\nsix==1.16 # Why.\r\n", "`six` ==1.16, from PyPI"),
            (
                "requirements.txt",
                "",
                "--index-url https://a.example",
                "`--index-url` https://a.example, from https://a.example",
            ),
            (
                "go.mod",
                "module a.b/c\n",
                "module a.b/c\nrequire (\n\tx.org/y v1.2.0\n)\n",
                "`x.org/y` v1.2.0, from Go's module proxy",
            ),
            ("Gemfile", "", "gem 'rack', '~> 3'", "`rack` '~> 3', from RubyGems"),
        ] {
            assert_eq!(said(path, before, after), Some(vec![expected.into()]), "{after}");
        }
    }

    #[test]
    fn other_changes_to_a_manifest_are_no_business_of_the_package_manager() {
        assert_eq!(said("package.json", r#"{"version": "1"}"#, r#"{"version": "2", "scripts": {"a": "b"}}"#), None);
        assert_eq!(said("pyproject.toml", "", "[tool.setuptools]\npackages = ['shop']"), None);
        assert_eq!(said("requirements.txt", "a\nb\n", "# Sorted.\nb\na\n"), None);
        assert_eq!(said("notes.txt", "", "six==1"), None);
        assert_eq!(said("requirements.txt", "a\nb\n", "a\n"), Some(Vec::new()));
    }
}
