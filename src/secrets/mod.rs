//! Finds secrets in text, and keeps them out of prompts, logs, reports and the terminal.

mod assignment;
mod detect;
mod harmless;
mod masks;
mod pairs;
mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;

pub use detect::{Kind, Secret};
pub use harmless::exposed;
pub use masks::{Masks, secret_parts};

/// Whether a file exists to hold secrets, so that no tool may read it into a prompt.
pub fn is_secret_file(path: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        ".envrc", ".flaskenv", ".dev.vars", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd",
        ".git-credentials", ".dockercfg", ".s3cfg", ".boto", ".vault-token", "kubeconfig", "credentials",
        "credentials.json", "credentials.toml", "secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml",
        "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
    ];
    const EXTENSIONS: &[&str] =
        &["env", "pem", "key", "p8", "p12", "pfx", "ppk", "jks", "keystore", "kdbx", "tfstate", "tfvars"];
    const SAMPLES: &[&str] = &["example", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema"];

    let mut path = ["/", path].concat();
    path.make_ascii_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_env = extension == "env" || [".env.", ".env-", ".env_", ".env~"].iter().any(|start| name.starts_with(start));
    if is_env {
        return !name.split(['.', '-', '_']).any(|word| SAMPLES.contains(&word));
    }
    NAMES.contains(&name)
        || EXTENSIONS.contains(&extension)
        || (extension == "json"
            && ["client_secret", "service-account", "service_account"].iter().any(|s| name.starts_with(s)))
        || ["/.docker/config.json", "/.kube/config"].iter().any(|end| path.ends_with(end))
}

/// `text` without its secrets, for good. Masks stay as they are.
pub fn redact(text: &str) -> Cow<'_, str> {
    masks::replace(text, secret_parts(None, text, Vec::new()).into_iter().map(|part| (part, "[SECRET]")))
}
