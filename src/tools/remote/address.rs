//! The address of a git repository, in any of the ways that git lets people spell it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use reqwest::Url;
use serde::{Deserialize, Serialize};

/// A repository's address, without a password or token. Two spellings of one repository are equal.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    url: String,
    host: Option<String>,
    web_port: Option<u16>,
    path: String,
}

/// It does not quote the address, which may hold a password.
#[derive(Debug, thiserror::Error)]
#[error("it is not a git address such as https://host/owner/repo.git, git@host:owner/repo.git or an absolute path")]
pub struct NotAnAddress;

impl Address {
    /// What to give to git.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// In lower case. `None` for a folder on this machine.
    pub fn host(&self) -> Option<&str> {
        self.host.as_deref()
    }

    /// The port of an HTTP address, unless it is the usual one.
    pub fn web_port(&self) -> Option<u16> {
        self.web_port
    }

    pub fn is_http(&self) -> bool {
        self.url.starts_with("http://") || self.url.starts_with("https://")
    }

    /// Such as `owner/repo`, without `.git`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The same text for every spelling, such as `github.com/owner/repo`. An SSH port is left out, so that a forge's
    /// SSH and HTTPS addresses agree.
    pub fn id(&self) -> String {
        let Some(host) = &self.host else { return self.path.clone() };
        let port = self.web_port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{host}{port}/{}", self.path.to_lowercase())
    }

    /// Like `parse`, and a relative path is taken from `folder`.
    pub fn from_folder(text: &str, folder: &Path) -> Result<Self, NotAnAddress> {
        text.parse().or_else(|error| Self::local(&folder.join(text).canonicalize().map_err(|_| error)?))
    }

    fn local(path: &Path) -> Result<Self, NotAnAddress> {
        let path: PathBuf = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        let url = path.to_str().ok_or(NotAnAddress)?.to_owned();
        Ok(Self { path: without_suffix(&url).to_owned(), url, host: None, web_port: None })
    }

    fn hosted(url: String, host: &str, web_port: Option<u16>, path: &str) -> Result<Self, NotAnAddress> {
        let path = without_suffix(path.trim_start_matches('/')).to_owned();
        let host = match host.to_lowercase() {
            host if matches!(&*host, "www.github.com" | "ssh.github.com") => "github.com".to_owned(),
            host => host,
        };
        if path.is_empty() || host.is_empty() || host.starts_with('-') {
            return Err(NotAnAddress);
        }
        Ok(Self { url, host: Some(host), web_port, path })
    }

    fn from_url(mut url: Url) -> Result<Self, NotAnAddress> {
        let is_web = match url.scheme() {
            "file" => return Self::local(&url.to_file_path().map_err(|()| NotAnAddress)?),
            "http" | "https" => true,
            "ssh" | "git" | "git+ssh" | "ssh+git" => false,
            _ => return Err(NotAnAddress),
        };
        url.set_password(None).map_err(|()| NotAnAddress)?;
        // Over HTTP, people put a token in the user's place.
        if is_web {
            url.set_username("").map_err(|()| NotAnAddress)?;
        }
        url.set_query(None);
        url.set_fragment(None);
        Self::hosted(url.to_string(), url.host_str().unwrap_or_default(), url.port().filter(|_| is_web), url.path())
    }
}

fn without_suffix(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/')
}

impl FromStr for Address {
    type Err = NotAnAddress;

    fn from_str(text: &str) -> Result<Self, NotAnAddress> {
        let text = text.trim();
        // `NAME::ADDRESS` makes git run a program.
        let runs_a_program = text.split_once("::").is_some_and(|(name, _)| !name.contains(['/', '[']));
        if text.starts_with('-') || text.contains(char::is_control) || runs_a_program {
            return Err(NotAnAddress);
        }
        if text.starts_with('/') {
            return Self::local(Path::new(text));
        }
        if text.contains("://") {
            return Self::from_url(Url::parse(text).map_err(|_| NotAnAddress)?);
        }
        let (login, path) = text.split_once(':').filter(|(login, _)| !login.contains('/')).ok_or(NotAnAddress)?;
        // This would be `user:password@host`, with the scheme forgotten.
        if path.split('/').next().is_some_and(|first| first.contains('@')) {
            return Err(NotAnAddress);
        }
        Self::hosted(text.to_owned(), login.rsplit('@').next().unwrap_or_default(), None, path)
    }
}

impl TryFrom<String> for Address {
    type Error = NotAnAddress;

    fn try_from(text: String) -> Result<Self, NotAnAddress> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.url
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Address {}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}
