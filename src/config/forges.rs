//! The `[forges.NAME]` tables: where a forge is, and which variable holds its token.

use reqwest::Url;
use serde::{Deserialize, Deserializer, de};

use crate::task::word_enum;

/// The variables that hold a token for github.com, in the order in which they are tried.
pub const GITHUB_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
/// Other programs read these. They are never used here, but are kept from tests like the rest.
pub const OTHER_TOKEN_VARIABLES: [&str; 4] =
    ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"];

word_enum!(ForgeKind { Github, Gitea, Forgejo });

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    /// The address of its web pages.
    #[serde(deserialize_with = "web_address")]
    pub url: Url,
    #[serde(default, deserialize_with = "variable_name")]
    pub token_env: Option<String>,
    /// Other names that git remotes use for it, such as an alias in `~/.ssh/config`.
    #[serde(default)]
    pub hosts: Vec<String>,
}

impl ForgeSettings {
    pub fn github() -> Self {
        let url = Url::parse("https://github.com").expect("the address is valid");
        Self { kind: ForgeKind::Github, url, token_env: None, hosts: Vec::new() }
    }

    /// A token for github.com goes to no other host unless the table names its variable.
    pub fn token_variables(&self) -> Vec<String> {
        match &self.token_env {
            None if self.url.host_str() == Some("github.com") => GITHUB_VARIABLES.map(String::from).into(),
            named => Vec::from_iter(named.clone()),
        }
    }
}

/// People also give the API's address, or only a host.
fn web_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let typed = String::deserialize(deserializer)?;
    let typed = typed.trim().trim_end_matches('/').trim_end_matches("/api/v1").trim_end_matches("/api/v3");
    let url = Url::parse(&if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") }).ok();
    match url.filter(|url| matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).is_none()) {
        None => Err(de::Error::custom("`url` must be a web address, such as https://git.example.com")),
        Some(url) if !url.username().is_empty() || url.password().is_some() => {
            Err(de::Error::custom("`url` must hold no user or password: `token_env` names the token's variable"))
        }
        Some(url) if url.host_str() == Some("api.github.com") => Ok(ForgeSettings::github().url),
        Some(url) => Ok(url),
    }
}

/// The error does not quote the text, which may be the token itself.
fn variable_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(deserializer)?.trim().trim_start_matches('$').to_owned();
    let is_name = crate::text::pattern!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(&name);
    if !is_name || crate::text::pattern!(r"^(gh[a-z]_[A-Za-z0-9]{30}|github_pat_\w{30}|[0-9a-f]{40})").is_match(&name) {
        return Err(de::Error::custom("`token_env` takes the name of a variable, such as FORGE_TOKEN, not the token"));
    }
    Ok(Some(name))
}
