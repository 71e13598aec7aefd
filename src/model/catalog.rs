//! From a model's name to its facts, and from those to a model that can be called.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use reqwest::Url;
use serde::Deserialize;

use super::anthropic::Anthropic;
use super::http::{self, Endpoint};
use super::ollama::Ollama;
use super::openai::OpenAi;
use super::price::{Price, Tokens};
use super::settings::{Format, ModelSettings, ProviderSettings};
use super::{Model, Provider};
use crate::task::{Cause, Reason, Usage};
use crate::text;

const DEFAULT_WINDOW: usize = 32_768;
/// Thinking counts against this, so it is far more than an edit needs.
const DEFAULT_MAX_OUTPUT: usize = 32_000;
/// A small model returns one function.
const SMALL_MAX_OUTPUT: usize = 1024;
const OLLAMA_PORT: u16 = 11434;

const WAYS_TO_A_MODEL: &str = "set ANTHROPIC_API_KEY or OPENAI_API_KEY; or name a model with --model or RUNNER_MODEL: \
    ollama/NAME, openai/NAME with OPENAI_BASE_URL for a compatible server, or `local` for the small embedded one; \
    or bring a reply with --reply FILE";

static BUILT_IN: LazyLock<Catalog> =
    LazyLock::new(|| toml::from_str(include_str!("catalog.toml")).expect("the built-in catalog is valid"));

/// The user's tables, which are laid over the built-in ones.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub providers: BTreeMap<String, ProviderSettings>,
    pub models: BTreeMap<String, ModelSettings>,
}

#[derive(Debug, Clone)]
pub struct ModelInfo {
    /// `PROVIDER/NAME`.
    pub id: String,
    /// Tokens of prompt and reply together.
    pub window: usize,
    /// The most tokens that a call asks for.
    pub max_output: usize,
    /// It cannot write edits, and is shown one function to return whole.
    pub small: bool,
    pub(super) provider: String,
    pub(super) name: String,
    pub(super) effort: Option<String>,
    pub(super) price: Option<Price>,
}

impl ModelInfo {
    /// The most that one call with a prompt of this size can use.
    pub fn worst_case(&self, input_tokens: usize) -> Usage {
        let dearest = self.price.clone().map(|price| Price { input: price.input.max(price.cache_write), ..price });
        Tokens::plain(input_tokens as u64, self.max_output as u64).usage(dearest.as_ref())
    }
}

impl Catalog {
    /// Needs no key and no network. With no name, the key that is set picks the model.
    pub fn info(&self, name: Option<&str>) -> Result<ModelInfo, Reason> {
        let typed = name.map_or_else(|| self.provider_with_a_key(), |name| Ok(name.trim()))?;
        let (provider_name, name) = typed.split_once('/').unwrap_or((typed, ""));
        let provider = self.provider(provider_name)?;
        let name =
            Some(name).filter(|name| !name.is_empty()).or(provider.default_model.as_deref()).ok_or_else(|| {
                Reason::new(Cause::Settings, format!("`{typed}` names no model"))
                    .hint(format!("write {provider_name}/NAME"))
            })?;
        let is_embedded = provider.format == Some(Format::Embedded);
        // A folder is named in full, since the task may be run from somewhere else.
        let folder = is_embedded.then(|| std::fs::canonicalize(name).ok()).flatten();
        let name = folder.as_ref().and_then(|folder| folder.to_str()).unwrap_or(name);
        let id = format!("{provider_name}/{name}");
        let [own, built_in] = [self, &BUILT_IN].map(|catalog| catalog.models.get(&id).cloned().unwrap_or_default());
        let model = own.over(built_in);
        let window = model.window.or(provider.window).map_or(DEFAULT_WINDOW, usize::from);
        let small = model.small.unwrap_or(is_embedded);
        let usual_output = if small { SMALL_MAX_OUTPUT } else { DEFAULT_MAX_OUTPUT };
        Ok(ModelInfo {
            window,
            max_output: model.max_output.map_or(usual_output.min(window.div_ceil(4)), usize::from),
            small,
            price: model.price().or_else(|| runs_on_this_machine(&provider, name).then(Price::default)),
            effort: model.effort,
            provider: provider_name.to_owned(),
            name: name.to_owned(),
            id,
        })
    }

    /// Reads the key, and sends nothing yet.
    pub fn connect(&self, info: &ModelInfo) -> Result<Model, Reason> {
        let settings = self.provider(&info.provider)?;
        let endpoint = || {
            let url = base_url(&settings).map_err(|problem| {
                let variable = settings.base_url_env.iter().map(|name| format!("{name}, or ")).collect::<String>();
                Reason::new(Cause::Settings, format!("the address of the provider `{}` {problem}", info.provider))
                    .hint(format!("set {variable}base_url under [providers.{}], to an http(s) URL", info.provider))
            })?;
            let key = key(info, &settings, &url)?;
            Endpoint::new(&info.id, url, key, &settings)
        };
        let provider: Box<dyn Provider> = match settings.format.unwrap_or_default() {
            Format::Anthropic => Box::new(Anthropic { endpoint: endpoint()?, version: settings.api_version }),
            Format::OpenAi => Box::new(OpenAi {
                endpoint: endpoint()?,
                max_tokens_field: settings.max_tokens_field.unwrap_or_default(),
            }),
            Format::Ollama => Box::new(Ollama { endpoint: endpoint()? }),
            #[cfg(feature = "local")]
            Format::Embedded => Box::new(super::local::Local),
            #[cfg(not(feature = "local"))]
            Format::Embedded => {
                return Err(Reason::new(Cause::NoModel, "this build of runner has no embedded model")
                    .hint("build or install it again with `--features local`"));
            }
        };
        Ok(Model { info: info.clone(), provider })
    }

    /// Every variable that may hold a provider's key.
    pub fn key_variables(&self) -> Vec<String> {
        let providers = BUILT_IN.providers.values().chain(self.providers.values());
        Vec::from_iter(providers.filter_map(|provider| provider.key_env.clone()).collect::<BTreeSet<_>>())
    }

    fn provider_names(&self) -> impl Iterator<Item = &str> {
        let own = self.providers.keys().filter(|name| !BUILT_IN.providers.contains_key(*name));
        BUILT_IN.providers.keys().chain(own).map(String::as_str)
    }

    fn provider(&self, name: &str) -> Result<ProviderSettings, Reason> {
        match [self, &BUILT_IN].map(|catalog| catalog.providers.get(name).cloned()) {
            [None, None] => {
                let known = Vec::from_iter(self.provider_names()).join(", ");
                let listed = BUILT_IN.models.keys().find(|id| id.ends_with(&format!("/{name}")));
                let guess = listed.map(String::as_str).or_else(|| text::nearest(name, self.provider_names()));
                let guess = guess.map(|guess| format!("did you mean `{guess}`? ")).unwrap_or_default();
                Err(Reason::new(Cause::Settings, format!("there is no provider named `{name}`"))
                    .hint(format!("{guess}A model is PROVIDER/NAME, and the providers are {known}")))
            }
            [own, built_in] => Ok(own.unwrap_or_default().over(built_in.unwrap_or_default())),
        }
    }

    fn provider_with_a_key(&self) -> Result<&str, Reason> {
        let is_ready = |provider: ProviderSettings| provider.default_model.and(variable(&provider.key_env)).is_some();
        self.provider_names().find(|name| self.provider(name).is_ok_and(is_ready)).ok_or_else(|| {
            Reason::new(Cause::NoModel, "no model is named, and no provider's key is set").hint(WAYS_TO_A_MODEL)
        })
    }
}

/// An empty variable counts as unset.
fn variable(name: &Option<String>) -> Option<String> {
    Some(std::env::var(name.as_ref()?).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn key(info: &ModelInfo, provider: &ProviderSettings, url: &Url) -> Result<Option<String>, Reason> {
    let is_compatible_server = info.provider == "openai" && url.host_str() != Some("api.openai.com");
    match (variable(&provider.key_env), &provider.key_env) {
        (None, Some(name)) if !is_compatible_server => {
            Err(Reason::new(Cause::NoModel, format!("{} needs a key, and {name} is not set", info.id))
                .hint(format!("set {name}, or choose another model with --model")))
        }
        (key, _) => Ok(key),
    }
}

/// The error does not quote the address, which may hold a password.
fn base_url(provider: &ProviderSettings) -> Result<Url, &'static str> {
    let address = variable(&provider.base_url_env).or(provider.base_url.clone()).ok_or("is not set")?;
    let is_bare_host = provider.format == Some(Format::Ollama) && !address.contains("://");
    let url = if is_bare_host { ollama_host(&address) } else { Url::parse(&address).ok() };
    url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or("is not a URL")
}

/// `OLLAMA_HOST` may be `host`, `host:port` or `:port`.
fn ollama_host(address: &str) -> Option<Url> {
    let host = if address.starts_with(':') { "127.0.0.1" } else { "" };
    // A scheme without a default port, so that `:80` is not mistaken for no port.
    let url = Url::parse(&format!("tcp://{host}{address}")).ok()?;
    Url::parse(&format!("http://{}:{}{}", url.host_str()?, url.port().unwrap_or(OLLAMA_PORT), url.path())).ok()
}

/// Other servers on loopback may be proxies for a paid model, and so is Ollama for its `cloud` models.
fn runs_on_this_machine(provider: &ProviderSettings, name: &str) -> bool {
    match provider.format.unwrap_or_default() {
        Format::Embedded => true,
        Format::Ollama => !name.ends_with("cloud") && base_url(provider).is_ok_and(|url| http::is_loopback(&url)),
        Format::Anthropic | Format::OpenAi => false,
    }
}

#[cfg(test)]
#[test]
fn ollamas_host_may_leave_out_any_part() {
    let urls = ["box", ":8080", "box:80", "[::1]/ai"].map(|host| ollama_host(host).unwrap().to_string());
    assert_eq!(urls, ["http://box:11434/", "http://127.0.0.1:8080/", "http://box/", "http://[::1]:11434/ai"]);
}
