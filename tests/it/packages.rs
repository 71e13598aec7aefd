//! Edits to manifests, with real package managers and packages that the tests make.

use crate::runners::with_toolchains;
use crate::support::{World, reply};
use crate::verdicts::create;

/// `pad` is a wheel. `old` and `noisy` are only sources, and `noisy` has to be built to learn what it needs.
const PYTHON_PACKAGES: &str = r#"
set -e
mkdir -p packages pad-1.0.dist-info old-1.0 noisy-1.0
echo 'WIDTH = 8' > pad.py
printf 'Metadata-Version: 2.2\nName: pad\nVersion: 1.0\n' > pad-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > pad-1.0.dist-info/WHEEL
touch pad-1.0.dist-info/RECORD
python3 -m zipfile -c packages/pad-1.0-py3-none-any.whl pad.py pad-1.0.dist-info
printf 'Metadata-Version: 2.2\nName: old\nVersion: 1.0\n' > old-1.0/PKG-INFO
printf '[build-system]\nrequires = []\nbuild-backend = "build"\nbackend-path = ["."]\n' | tee old-1.0/pyproject.toml > noisy-1.0/pyproject.toml
echo 'raise SystemExit("its code has run")' > noisy-1.0/build.py
for name in old noisy; do tar czf packages/$name-1.0.tar.gz $name-1.0; done
rm -r pad.py pad-1.0.dist-info old-1.0 noisy-1.0
uv lock --quiet
"#;
const DEPENDENCIES: &str = "dependencies = [\"old\"]";

fn made_by(world: World, script: &str) -> World {
    let made = world.program("sh", &["-c", script]).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    world.commit();
    world
}

fn python() -> World {
    let world = with_toolchains(World::empty());
    let project = format!("[project]\nname = \"app\"\nversion = \"1\"\nrequires-python = \">=3.8\"\n{DEPENDENCIES}\n");
    world.write("pyproject.toml", project + "[tool.uv]\nno-index = true\nfind-links = [\"packages\"]\n");
    world.write("test_app.py", "def test_nothing():\n    assert True\n");
    made_by(world, PYTHON_PACKAGES)
}

fn depending_on(names: &str) -> String {
    reply("pyproject.toml", DEPENDENCIES, &format!("dependencies = [{names}]"))
}

#[test]
#[ignore = "needs .ci/install-runners"]
fn uv_locks_a_new_package_that_the_tests_then_use_and_the_change_waits_for_a_person() {
    let world = python();
    let (before, test) =
        (world.tree(), create("test_pad.py", "import pad\n\ndef test_pad():\n    assert pad.WIDTH == 8"));
    let report = world.apply(&(test + &depending_on("\"old\", \"pad\"")), &[]).exits(0).json();
    assert_eq!((&report["state"], &report["evidence"]["dependencies"][0]["name"]), (&"staged".into(), &"pad".into()));
    assert!(report["verdict"] != "unverified" && world.tree() == before, "{report:#}");
    world.run(&["approve", "1"]).exits(0).says("uv sync");
    assert!(world.program("uv", &["lock", "--check"]).output().unwrap().status.success());
}

#[test]
#[ignore = "needs .ci/install-runners"]
fn a_python_package_that_is_missing_or_must_be_built_is_named_and_none_of_its_code_runs() {
    let world = python();
    for name in ["invented", "noisy"] {
        let report = world.apply(&depending_on(&format!("\"old\", \"{name}\"")), &[]).exits(1).json();
        let reason = report["reason"].as_str().unwrap();
        assert!(reason.contains(name) && !reason.contains("its code has run"), "{reason}");
    }
}

#[test]
#[ignore = "needs .ci/install-runners"]
fn removing_a_python_package_is_unverified_since_the_environment_keeps_it() {
    let world = python();
    world.apply(&depending_on(""), &[]).exits(0).says("unverified").says("still saw what the edit removes");
}

#[test]
#[ignore = "needs .ci/install-runners"]
fn nothing_is_locked_for_an_edit_that_also_changes_the_build_backend() {
    let world = python();
    let backend = "<append path=\"pyproject.toml\">\n[build-system]\nrequires = [\"pad\"]\n</append>\n";
    world
        .apply(&(backend.to_owned() + &depending_on("\"old\", \"pad\"")), &[])
        .exits(0)
        .says("how the project is built");
    assert!(!world.run(&["show", "1", "--patch"]).stdout.contains("uv.lock"));
}

#[test]
#[ignore = "needs npm"]
fn npm_installs_with_scripts_off_and_a_registry_that_is_down_loses_nothing() {
    let script = r#"
        mkdir package && echo 'exports.width = 8' > package/index.js
        echo '{"name": "pad", "version": "1.0.0", "scripts": {"install": "exit 1"}}' > package/package.json
        tar czf pad.tgz package && rm -r package && npm install --package-lock-only --no-audit"#;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let world = World::empty().env("npm_config_registry", format!("http://{closed}/"));
    world.write("package.json", "{\n\"name\": \"app\",\n\"scripts\": {\"test\": \"node --test\"}\n}\n");
    world.write("a.test.js", "require('node:test')('nothing', () => {})\n");
    let world = made_by(world, script);
    let needing = |version: &str| {
        reply(
            "package.json",
            "\"name\": \"app\",",
            &format!("\"name\": \"app\",\n\"dependencies\": {{\"pad\": \"{version}\"}},"),
        )
    };
    let test = create(
        "pad.test.js",
        "require('node:test')('pads', () => require('node:assert').equal(require('pad').width, 8))",
    );
    world.apply(&(test + &needing("file:pad.tgz")), &[]).exits(0).says("package-lock.json");
    assert!(world.report(1)["state"] == "staged" && !world.project.join("node_modules").exists());
    world.apply(&needing("1"), &[]).exits(3).says("could not reach its registry");
    assert_eq!(world.report(2)["state"], "queued");
}
