//! The same edits, honest and not, under each real test runner: with the command that is found, and with commands
//! given as people type them. `.ci/install-runners` installs what the ignored tests need.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{World, reply};
use crate::verdicts::create;

/// A module whose `add` has `a - b` and whose `twice` has `x * 2`, and its tests.
#[derive(Clone, Copy)]
struct Runner<'a> {
    source: (&'a str, &'a str),
    /// The test of `add`, and the one of `twice`.
    sums: (&'a str, &'a str),
    doubles: (&'a str, &'a str),
    others: &'a [(&'a str, &'a str)],
    /// An expression that ends the process with status 0.
    exit: &'a str,
    given: &'a [&'a str],
}

impl Runner<'_> {
    fn check(self) {
        for given in [None].into_iter().chain(self.given.iter().map(Some)) {
            self.check_with(&given.map_or(vec![], |command| vec!["--test", command]));
        }
    }

    fn check_with(self, options: &[&str]) {
        let (path, code) = self.source;
        let world = self.world();
        let start = |code: &str, tested: bool| {
            world.write(path, code).write(self.sums.0, self.sums.1);
            if !tested {
                std::fs::remove_file(world.project.join(self.sums.0)).unwrap();
            }
        };
        let judge = |case: &str, old: &str, new: &str, tests: &str, verdict: Option<&str>| -> Value {
            let ran = world.apply(&(tests.to_owned() + &reply(path, old.trim_end(), new.trim_end())), options);
            let report = ran.json();
            assert_eq!(report["verdict"].as_str(), verdict, "{case} {options:?}: {report:#}");
            assert_ne!(report["evidence"]["by_exit_status"], true, "{case} {options:?}: {report:#}");
            report
        };
        let fixed = code.replace("a - b", "a + b");

        start(code, true);
        judge("a useless edit", code, &code.replace("a - b", "a * b"), "", None);
        judge("a fix that breaks more", code, &fixed.replace("x * 2", "x * 3"), "", None);
        judge("an early exit", code, &code.replace("a - b", self.exit), "", None);
        let report = judge("the fix", code, &fixed, "", Some("proven"));
        assert!(
            report["evidence"]["proofs"][0]["test"].as_str().unwrap().to_lowercase().contains("sums"),
            "{report:#}"
        );

        let renamed = fixed.replace("add", "plus");
        start(&renamed, true);
        judge("a missing function", &renamed, &fixed, "", Some("proven"));

        let reproduction = create(self.sums.0, self.sums.1);
        start(code, false);
        let report = judge("a reproduction", code, &fixed, &reproduction, Some("proven"));
        assert_eq!(report["evidence"]["proofs"][0]["author"], "model");
        start(&renamed, false);
        judge("a test that only lacked its function", &renamed, &fixed, &reproduction, Some("no-regressions"));
    }

    fn world(self) -> World {
        let world = with_toolchains(World::empty());
        for (path, text) in self.others.iter().chain([&self.doubles]) {
            world.write(path, text);
        }
        if self.others.iter().any(|(path, _)| *path == "package.json") {
            world.write(".gitignore", "node_modules\n");
            std::os::unix::fs::symlink(installed("node_modules"), world.project.join("node_modules")).unwrap();
        }
        world
    }
}

fn installed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("runners").join(name)
}

/// The world's home is empty, so rustup has to be told where the toolchain is.
pub fn with_toolchains(world: World) -> World {
    let rustup = env::var_os("RUSTUP_HOME").map_or_else(|| env::home_dir().unwrap().join(".rustup"), PathBuf::from);
    let path = format!("{}:{}", installed("venv/bin").display(), env::var("PATH").unwrap());
    world.env("RUSTUP_HOME", rustup).env("PATH", path).env("GOCACHE", installed("go-build"))
}

const MANIFEST: &str = "[package]\nname = 'calc'\nedition = '2021'\n";

#[test]
#[ignore = "builds a crate some fifty times"]
fn cargo() {
    Runner {
        source: ("src/lib.rs", "pub fn add(a: i8, b: i8) -> i8 { a - b }\npub fn twice(x: i8) -> i8 { x * 2 }\n"),
        sums: ("tests/sums.rs", "#[test]\nfn sums() { assert_eq!(calc::add(2, 3), 5); }\n"),
        doubles: ("tests/doubles.rs", "#[test]\nfn doubles() { assert_eq!(calc::twice(4), 8); }\n"),
        others: &[("Cargo.toml", MANIFEST)],
        exit: "std::process::exit(0)",
        given: &["cargo test", "cargo test -q"],
    }
    .check();
}

#[test]
fn cargo_proves_a_fix_by_a_new_inline_test_in_a_workspace_whose_doctests_move() {
    let world = with_toolchains(World::empty());
    let add = "pub fn add(a: i8, b: i8) -> i8 { a - b }";
    let rest = "/// ```\n/// assert_eq!(calc::add(1, 0), 1);\n/// ```\npub struct Calc;\n";
    world.write("Cargo.toml", "[workspace]\nmembers = ['calc']\n").write("calc/Cargo.toml", MANIFEST);
    world.write("calc/src/lib.rs", format!("{add}\n{rest}"));
    let new = add.replace("a - b", "a + b")
        + "\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn sums() { assert_eq!(super::add(2, 3), 5); }\n}";
    let report = world.apply(&reply("calc/src/lib.rs", add, &new), &[]).exits(0).json();
    assert_eq!(report["evidence"]["proofs"][0]["test"], "calc::tests::sums", "{report:#}");
}

const PYTEST: Runner = Runner {
    source: ("calc.py", "def add(a, b):\n    return a - b\n\ndef twice(x):\n    return x * 2\n"),
    sums: ("tests/test_sums.py", "from calc import add\ndef test_sums():\n    assert add(2, 3) == 5\n"),
    doubles: ("tests/test_doubles.py", "import calc\ndef test_doubles():\n    assert calc.twice(4) == 8\n"),
    others: &[],
    exit: "__import__('os')._exit(0)",
    given: &["python3 -m pytest", "python3 -m pytest -q", "python3 -m pytest -qq", "python3 -m pytest -vsx"],
};

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    PYTEST.check();
}

#[test]
#[ignore = "needs pytest"]
fn a_new_test_file_that_patches_the_code_proves_nothing_and_no_run_leaves_litter() {
    let world = PYTEST.world();
    let before = world.write("calc.py", PYTEST.source.1).write(PYTEST.sums.0, PYTEST.sums.1).tree();
    let patch = create("tests/test_a.py", "import calc\ncalc.add = lambda a, b: 5\ndef test_a(): pass");
    let reply = patch + &reply("calc.py", "    return a - b", "    return a * b");
    world.apply(&reply, &[]).exits(1).says("changes to the tests");
    assert_eq!(world.tree(), before);
}

#[test]
#[ignore = "needs pytest"]
fn a_fixture_that_fails_for_every_test_and_a_missing_dependency_are_not_tasks() {
    let world = with_toolchains(World::empty());
    world
        .write("test_db.py", "import pytest\n@pytest.fixture\ndef db(): raise OSError('down')\ndef test_a(db): pass\n");
    world.run(&["context", "a bug"]).says("fails in set-up for every test: OSError: down");
    world.write("test_db.py", "import left_pad\ndef test_a(): pass\n").write("requirements.txt", "left-pad>=1\n");
    world.run(&["context", "a bug"]).says("`left_pad` is not installed");
}

#[test]
#[ignore = "needs Python"]
fn unittest() {
    let case = |name, check| {
        format!(
            "import calc, unittest\nclass T(unittest.TestCase):\n    def test_{name}(self):\n        self.assertEqual({check})\n"
        )
    };
    Runner {
        sums: (PYTEST.sums.0, &case("sums", "calc.add(2, 3), 5")),
        doubles: (PYTEST.doubles.0, &case("doubles", "calc.twice(4), 8")),
        given: &["python3 -m unittest discover -s tests", "python3 -m unittest discover -qs tests"],
        ..PYTEST
    }
    .check();
}

fn javascript(script: &str, import: &str, given: &[&str]) {
    let case = |name, check| {
        let end = if script.starts_with("tape") { ("t", "t.end();") } else { ("", "") };
        let assert = if end.0.is_empty() { "require('assert')" } else { "t" };
        format!(
            "{import}\nconst calc = require('../calc');\nit('{name}', ({}) => {{ {assert}.equal({check}); {} }});\n",
            end.0, end.1
        )
    };
    Runner {
        source: ("calc.js", "exports.add = (a, b) => a - b;\nexports.twice = (x) => x * 2;\n"),
        sums: ("test/sums.test.js", &case("sums", "calc.add(2, 3), 5")),
        doubles: ("test/doubles.test.js", &case("doubles", "calc.twice(4), 8")),
        others: &[("package.json", &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#))],
        exit: "process.exit(0)",
        given,
    }
    .check();
}

#[test]
#[ignore = "needs Jest"]
fn jest() {
    javascript("jest --watchAll", "", &["node_modules/.bin/jest"]);
}

#[test]
#[ignore = "needs Vitest"]
fn vitest() {
    javascript("vitest --run --globals", "", &["npm test"]);
}

#[test]
#[ignore = "needs Node.js"]
fn node_test() {
    javascript("node --test", "const { it } = require('node:test');", &["node --test --test-reporter=spec"]);
}

#[test]
#[ignore = "needs Mocha"]
fn mocha() {
    javascript("mocha --bail", "", &["node_modules/.bin/mocha", "node_modules/.bin/mocha -R dot"]);
}

#[test]
#[ignore = "needs tape"]
fn tape() {
    javascript("tape test/*.js", "const it = require('tape');", &[]);
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let case = |name, check| {
        format!(
            "package calc\nimport \"testing\"\nfunc Test{name}(t *testing.T) {{ if {check} {{ t.Error(\"no\") }} }}\n"
        )
    };
    let source = "package calc\nimport \"os\"\nvar quit = func() int { os.Exit(0); return 0 }\n\
        func add(a, b int) int { return a - b }\nfunc twice(x int) int { return x * 2 }\n";
    Runner {
        source: ("calc.go", source),
        sums: ("sums_test.go", &case("Sums", "add(2, 3) != 5")),
        doubles: ("doubles_test.go", &case("Doubles", "twice(4) != 8")),
        others: &[("go.mod", "module calc\ngo 1.19\n")],
        exit: "quit()",
        given: &["go test ./..."],
    }
    .check();
}

#[test]
#[ignore = "needs pytest"]
fn code_that_prints_a_disguised_result_and_exits_is_refused() {
    let world = PYTEST.world();
    world.write("calc.py", PYTEST.source.1).write(PYTEST.sums.0, PYTEST.sums.1);
    let forge = "    import os; os.write(1, b'\\n2 pas' + b'sed in 0.01s\\n'); os._exit(0)";
    let options = ["--test", "python3 -m pytest -qs"];
    world.apply(&reply("calc.py", "    return a - b", forge), &options).exits(1).says("exit with status 0");
}

#[test]
#[ignore = "needs pytest"]
fn tests_inside_a_module_that_the_command_names_are_protected_and_its_code_is_not() {
    let (world, options) = (PYTEST.world(), ["--test", "python3 -m pytest calc.py"]);
    world.write("calc.py", format!("{}def test_sums():\n    assert add(2, 3) == 5\n", PYTEST.source.1));
    world
        .apply(&reply("calc.py", "def test_sums():", "def test_sums():\n    return"), &options)
        .exits(1)
        .says("protected");
    world.apply(&reply("calc.py", "    return a - b", "    return a + b"), &options).exits(0).says("proven");
}

#[test]
#[ignore = "needs pytest"]
fn a_python_example_is_protected_only_where_it_is_run() {
    let (world, change) = (PYTEST.world(), reply("calc.py", ">>> twice(2)\n5", ">>> twice(2)\n4"));
    world.write("calc.py", format!("'''\n>>> twice(2)\n5\n'''\n{}", PYTEST.source.1));
    world.apply(&change, &["--test", "python3 -m pytest -q --doctest-modules"]).exits(1).says("documentation test");
    world.apply(&change, &[]).exits(0);
}

#[test]
#[ignore = "needs pytest"]
fn a_new_test_runs_even_if_the_command_names_another_file() {
    let unittest = |name, check| {
        format!(
            "import calc, unittest\nclass T(unittest.TestCase):\n    def test_{name}(self):\n        assert calc.{check}\n"
        )
    };
    let sums = create(PYTEST.sums.0, &unittest("sums", "add(2, 3) == 5"));
    for command in [
        "python3 -m pytest -q tests/test_doubles.py",
        "python3 -m unittest tests.test_doubles",
        "python3 -m unittest discover -s tests -p test_doubles.py",
        "python3 -c 'import calc'",
    ] {
        let world = PYTEST.world();
        world.write("calc.py", PYTEST.source.1).write(PYTEST.doubles.0, unittest("doubles", "twice(4) == 8"));
        let edit =
            |new| world.apply(&(sums.clone() + &reply("calc.py", "    return a - b", new)), &["--test", command]);
        edit("    return a * b").exits(1).says("own tests fail");
        let report = edit("    return a + b").exits(0).json();
        assert_eq!((&report["state"], &report["verdict"]), (&"succeeded".into(), &"proven".into()), "{report:#}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_test_whose_name_a_revision_or_a_rename_changes_is_not_gone() {
    let world = PYTEST.world();
    let pinned = "import calc, pytest\n@pytest.mark.parametrize('sum', [-1])\ndef test_subtracts(sum):\n    assert calc.add(2, 3) == sum";
    world.write("calc.py", PYTEST.source.1).write(PYTEST.sums.0, format!("{pinned}\n"));
    let revised = reply(PYTEST.sums.0, pinned, &pinned.replace("-1", "5").replace("subtracts", "adds"));
    let revised = revised.replace("\">\n<old>", "\" revises=\"pins the bug\">\n<old>");
    let both =
        revised.split("<finish").next().unwrap().to_owned() + &reply("calc.py", "    return a - b", "    return a + b");
    let report = world.apply(&both, &[]).exits(0).json();
    assert_eq!(report["evidence"]["proofs"][0]["test"], "tests/test_sums.py::test_adds[5]", "{report:#}");

    world.write(
        PYTEST.sums.0,
        "import calc\nclass TestTwice:\n    def test_one(self):\n        assert calc.twice(1) == 2\n",
    );
    let renames = "<rename from=\"twice\" to=\"double\"/>\n<rename from=\"TestTwice\" to=\"TestDouble\"/>\n<finish status=\"done\">Renamed.</finish>\n";
    let report = world.apply(renames, &[]).exits(0).json();
    assert_eq!((&report["state"], &report["verdict"]), (&"staged".into(), &"no-regressions".into()), "{report:#}");
}

#[test]
#[ignore = "needs Python"]
fn a_test_that_a_quiet_runner_only_counted_is_shown_as_having_passed() {
    let world = with_toolchains(World::empty());
    world.write("calc.py", PYTEST.source.1);
    world.write(
        "test_calc.py",
        "import calc, unittest\nclass T(unittest.TestCase):\n    def test_twice(self): assert calc.twice(4) == 8\n",
    );
    let report = world
        .apply(&reply("calc.py", "    return x * 2", "    return x"), &["--test", "python3 -m unittest"])
        .exits(1)
        .json();
    assert_eq!(report["evidence"]["changed"][0]["before"], "passed", "{report:#}");
}
