//! Fetches a model from the Hugging Face hub into the user's cache, once, resuming what was interrupted.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use reqwest::header::{CONTENT_LENGTH, ETAG, RANGE};
use reqwest::{StatusCode, Url};

use super::FILES;
use crate::model::{Fault, OnProgress, Progress, http};
use crate::task::{Cause, Reason};

const HUB: &str = "https://huggingface.co";

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Network(#[from] reqwest::Error),
    #[error(transparent)]
    Disk(#[from] std::io::Error),
    #[error("another runner is downloading it")]
    Busy,
}

/// The folder that holds the model `OWNER/NAME`.
pub async fn fetch(name: &str, progress: OnProgress<'_>) -> Result<PathBuf, Fault> {
    let wrong = |message: String| {
        let hint = "write local/OWNER/NAME for a public model on the hub, or local/./PATH for a folder";
        Fault::lasting(Reason::new(Cause::Settings, message).hint(hint))
    };
    if !is_hub_name(name) {
        return Err(wrong(format!("`{name}` is neither a folder nor a name on the hub")));
    }
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| HUB.to_owned());
    let home = etcetera::choose_base_strategy().map_err(|error| wrong(error.to_string()))?;
    let folder = home.cache_dir().join("runner/models").join(name);
    for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let url = Url::parse(&url).map_err(|_| wrong("HF_ENDPOINT is not a URL".to_owned()))?;
        let report = |done, total| progress(Progress::Download { file: format!("{name}/{file}"), done, total });
        download(url, &folder, file, &report).await.map_err(|failure| {
            let cannot = |cause, why: String| Reason::new(cause, format!("cannot download {name}/{file}: {why}"));
            let resume = "run `runner run` to resume the download";
            match failure {
                Failure::Network(error) if error.status().is_some_and(is_missing) => {
                    wrong(format!("the hub has no public {name}/{file}"))
                }
                Failure::Network(error) => {
                    Fault::passing(cannot(Cause::ProviderDown, http::root_cause(error)).hint(resume))
                }
                Failure::Busy => Fault::passing(cannot(Cause::ProviderDown, failure.to_string()).hint(resume)),
                Failure::Disk(error) => Fault::lasting(
                    cannot(Cause::Environment, error.to_string()).hint(format!("make room in {}", folder.display())),
                ),
            }
        })?;
    }
    Ok(folder)
}

fn is_hub_name(name: &str) -> bool {
    let is_word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name))
}

/// The hub answers 401 for a model that does not exist, so as not to reveal private ones.
fn is_missing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 401 | 403 | 404)
}

async fn download(url: Url, folder: &Path, name: &str, report: &(dyn Fn(u64, u64) + Sync)) -> Result<(), Failure> {
    let client = http::client(&url).build()?;
    let head = client.head(url.clone()).send().await?.error_for_status()?;
    let header = |name| head.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let total = header(CONTENT_LENGTH).parse().unwrap_or_default();
    // Named for its version, so that the start of one is never joined to the end of another.
    let version: String = header(ETAG).chars().filter(char::is_ascii_alphanumeric).take(16).collect();
    let partial = folder.join(format!("{name}.{version}.part"));
    fs::create_dir_all(folder)?;
    let mut file = File::options().create(true).append(true).open(&partial)?;
    file.try_lock().map_err(|_| Failure::Busy)?;
    let mut done = file.metadata()?.len();
    let mut request = client.get(url);
    if 0 < done && done < total {
        request = request.header(RANGE, format!("bytes={done}-"));
    }
    let mut response = request.send().await?.error_for_status()?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0)?;
        done = 0;
    }
    report(done, total);
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
        done += chunk.len() as u64;
        report(done, total.max(done));
    }
    file.sync_all()?;
    Ok(fs::rename(partial, folder.join(name))?)
}
