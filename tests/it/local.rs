//! The embedded model.

use crate::support::World;
use crate::support::provider::{Answer, Provider};

fn buggy() -> World {
    let world = World::empty();
    world.write("src/lib.rs", "pub fn area(width: f64, height: f64) -> f64 {\n    width + height\n}\n");
    world
}

fn fix(world: &World, model: &str) -> crate::support::Ran {
    world.run(&["add", "Fix `area`", "--file", "src/lib.rs", "--model", model, "--run", "--json"])
}

#[test]
fn a_small_model_is_shown_one_function_and_may_return_it_with_or_without_a_fence() {
    let fixed = "pub fn area(width: f64, height: f64) -> f64 {\n    width * height\n}";
    for reply in [format!("Here:\n```rust\nuse std::fmt;\n{fixed}\n```\nDone."), fixed.to_owned()] {
        let provider = Provider::script([Answer::text(reply)]);
        let world = buggy().env("OLLAMA_HOST", &provider.url);
        world.user_settings("[models.'ollama/tiny']\nsmall = true");
        let diff = fix(&world, "ollama/tiny").exits(0).json()["diff"].as_str().unwrap().to_owned();
        assert!(diff.ends_with("-    width + height\n+    width * height\n }\n"), "{diff}");
        assert!(!provider.requests()[0].prompt().contains("<edit"));
    }
}

#[cfg(not(feature = "local"))]
#[test]
fn a_build_without_it_says_how_to_get_it() {
    fix(&buggy(), "local").exits(2).says("--features local");
}

#[cfg(feature = "local")]
#[test]
fn a_download_states_its_size_and_resumes_and_a_wrong_name_is_explained() {
    let hub = Provider::answering(|request| {
        let (status, body) = match request.headers.get("range") {
            _ if !request.path.starts_with("/maker/tiny/resolve/main/") => (404, ""),
            Some(range) if range == "bytes=4-" => (206, "456789"),
            _ => (200, "0123456789"),
        };
        let headers = vec![("content-length", body.len().to_string()), ("etag", "\"v1\"".into())];
        Answer::Http { status, headers, body: body.into() }
    });
    let world = buggy().env("HF_ENDPOINT", &hub.url);
    let folder = world.home.join(".cache/runner/models/maker/tiny");
    world.write(folder.join("model.safetensors.v1.part"), "abcd");
    fix(&world, "local/maker/tiny").exits(1).says("model.safetensors (10 B)").says("cannot run local/maker/tiny");
    assert_eq!(world.read(folder.join("model.safetensors")), "abcd456789");
    assert_eq!(world.read(folder.join("config.json")), "0123456789");

    fix(&world, "local/maker/absent").exits(2).says("no public maker/absent");
    fix(&world, "local/../../absent").exits(2).says("neither a folder nor a name");
}

/// The smallest model cannot be trusted to mend anything, but it writes code only if every layer is right.
#[cfg(feature = "local")]
#[test]
#[ignore = "needs the hub, to download a model of 269 MB"]
fn a_real_model_is_downloaded_and_writes_the_function() {
    let network = ["HF_ENDPOINT", "HTTPS_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter();
    let network = network.filter_map(|name| Some((name, std::env::var_os(name)?)));
    let world = network.fold(buggy(), |world, (name, value)| world.env(name, value));
    let usage = fix(&world, "local/HuggingFaceTB/SmolLM2-135M-Instruct").json()["usage"].take();
    assert_eq!((usage["calls"].as_u64(), usage["cost_usd"].as_f64()), (Some(1), Some(0.0)));
    world.run(&["show", "1", "--reply"]).says("fn area(width: f64, height: f64) -> f64 {");
}
