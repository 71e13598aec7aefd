use super::*;

const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_x(self): pass\n";
const PYTEST: &str = "def test_x(): pass\n";

/// The commands for `about` in a project of these files, whose `bin` folder is all of `PATH`.
fn commands(files: &[(&str, &str)], settings: &str, about: &[&str]) -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        fs::create_dir_all(dir.path().join(path).parent().unwrap()).unwrap();
        fs::write(dir.path().join(path), text).unwrap();
    }
    let path = dir.path().join("bin").display().to_string();
    let env =
        [("PATH", &*path), ("VIRTUAL_ENV", ""), ("PYTHONPATH", "")].map(|(name, value)| (name.into(), value.into()));
    let about: Vec<_> = about.iter().map(|path| ProjectPath::trusted(*path)).collect();
    let found =
        suites(&Project::open(dir.path()).unwrap(), &toml::from_str(settings).unwrap(), None, &about, &env.into());
    found.iter().map(|suite| suite.to_string().split(" --verbosity").next().unwrap().to_owned()).collect()
}

#[test]
fn each_kind_of_project_has_its_command() {
    let cases: [(&[(&str, &str)], &str); 11] = [
        (&[("Cargo.toml", "")], "cargo test --no-fail-fast"),
        (&[("go.mod", "")], "go test -v -count=1 ./..."),
        (&[("tests/test_a.py", UNITTEST)], "python3 -m unittest discover -v -s tests"),
        (&[("tests/test_a.py", UNITTEST), ("tests/__init__.py", "")], "python3 -m unittest discover -v"),
        (&[("test_a.py", PYTEST), ("bin/pytest", "")], "PYTHONPATH=. pytest"),
        (
            &[("test_a.py", PYTEST), ("src/a.py", ""), (".venv/bin/python", "")],
            "PYTHONPATH=src .venv/bin/python -m pytest",
        ),
        (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"tsc && jest\"}}")], "npm test -- --verbose --bail=0"),
        (&[("package.json", r#"{"scripts": {"test": "x"}}"#), ("yarn.lock", ""), ("bin/yarn", "")], "yarn run test"),
        (&[("a.test.js", "require('node:test')")], "node --test"),
        (&[("Makefile", "all:\r\ntest: all\r\n")], "make test"),
        (&[("my app/go.mod", "")], "cd 'my app' && go test -v -count=1 ./..."),
    ];
    for (files, command) in cases {
        assert_eq!(commands(files, "", &[]), [command]);
    }
}

#[test]
fn java_c_ruby_and_php_projects_have_their_commands() {
    let cmake = "project(a)\noption(A_BUILD_CUDA_TESTS \"\" OFF)\nOPTION(A_BUILD_TESTS \"\" OFF)\r\nenable_testing()\n";
    let cases: [(&[_], _, _); 10] = [
        (
            &[("pom.xml", "<module>a</module>"), ("a/pom.xml", "")],
            "a/src/A.java",
            "mvn --batch-mode --fail-at-end test",
        ),
        (
            &[("settings.gradle.kts", ""), ("gradlew", ""), ("a/build.gradle", "")],
            "a/A.kt",
            "./gradlew test --continue",
        ),
        (
            &[("CMakeLists.txt", cmake), ("src/CMakeLists.txt", ""), ("Makefile", "test:\n")],
            "src/a.c",
            "cmake -S . -B \"$RUNNER_BUILD\" -DCMAKE_BUILD_TYPE=Debug -DA_BUILD_TESTS=ON && \
             cmake --build \"$RUNNER_BUILD\" && ctest --test-dir \"$RUNNER_BUILD\"",
        ),
        (&[("CMakeLists.txt", "project(a)"), ("Makefile", "test:\n")], "a.c", "make test"),
        (&[("spec/a/b_spec.rb", ""), ("Gemfile.lock", "")], "lib/b.rb", "bundle exec rspec"),
        (&[("test/b_test.rb", ""), ("Rakefile", "Rake::TestTask.new(:test) do |t|")], "lib/b.rb", "rake test"),
        (&[("test/b_test.rb", ""), ("bin/rails", "")], "app/b.rb", "bin/rails test"),
        (&[("phpunit.xml.dist", ""), ("vendor/bin/phpunit", "")], "src/A.php", "vendor/bin/phpunit"),
        (&[("tests/ATest.php", "")], "src/A.php", "phpunit tests"),
        (
            &[("Cargo.toml", ""), (".config/nextest.toml", ""), ("bin/cargo-nextest", "")],
            "src/main.rs",
            "cargo nextest run --no-fail-fast",
        ),
    ];
    for (files, path, command) in cases {
        assert_eq!(commands(files, "", &[]), [command]);
        assert_eq!(commands(files, "", &[path]), [command]);
        assert_eq!(reports::for_command(command).is_none(), command == "make test");
    }
}

#[test]
fn a_report_is_asked_for_only_where_the_flag_would_reach_the_runner() {
    for command in ["cd a && RAILS_ENV=test bundle exec rspec -e 'a | b'", "php vendor/bin/phpunit --filter A"] {
        assert!(reports::for_command(command).is_some(), "{command}");
    }
    for command in
        ["rspec | tee log", "rspec && rubocop", "docker run app rspec", "phpunit --log-junit=a.xml", "rspec # all"]
    {
        assert!(reports::for_command(command).is_none(), "{command}");
    }
}

#[test]
fn a_project_without_tests_has_no_command() {
    let files = [("a.py", ""), ("package.json", r#"{"scripts": {"test": "echo no test specified && exit 1"}}"#)];
    assert!(commands(&files, "", &["a.py"]).is_empty());
}

#[test]
fn in_a_repository_of_several_packages_the_paths_choose() {
    let files = [("Cargo.toml", "[workspace]"), ("core/Cargo.toml", ""), ("api/go.mod", ""), ("web/x", "")];
    let settings = "paths = { 'web/' = 'make check' }";
    assert_eq!(commands(&files, settings, &["core/a.rs", "core/b.rs"]), ["cargo test --workspace --no-fail-fast"]);
    assert_eq!(
        commands(&files, settings, &["api/a.go", "web/x"]),
        ["cd api && go test -v -count=1 ./...", "cd web && make check"]
    );
    assert_eq!(commands(&files, "command = 'just test'", &["api/a.go"]), ["just test"]);
}

#[test]
fn linters_and_audits_around_a_test_script_are_left_out_but_a_build_is_not() {
    let found = |scripts: &str| commands(&[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))], "", &[]);
    assert_eq!(found(r#""test": "xo && npm run unit", "unit": "tape""#), ["npm run unit"]);
    assert_eq!(found(r#""test": "tape", "posttest": "npm audit""#), ["npm test --ignore-scripts"]);
    assert_eq!(found(r#""test": "npm run unit", "unit": "tape", "pretest": "tsc""#), ["npm test"]);
}

#[test]
fn a_test_script_loses_its_first_steps_only_if_each_is_a_gate() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("node_modules/.bin")).unwrap();
    fs::write(dir.path().join("node_modules/.bin/jest"), "").unwrap();
    let shortened = |script: &str| {
        fs::write(dir.path().join("package.json"), format!(r#"{{"scripts": {{"test": "{script}"}}}}"#)).unwrap();
        without_gates("pnpm run test --verbose", dir.path(), &["pnpm run lint".into(), "pnpm run types".into()])
    };
    assert_eq!(
        shortened("pnpm lint && pnpm types && jest -i").unwrap(),
        "node_modules/.bin/jest -i --verbose --bail=0"
    );
    assert_eq!(shortened("pnpm lint && pnpm build && jest"), None);
}

#[test]
fn a_member_of_a_javascript_workspace_is_tested_with_the_others() {
    let member = ("packages/a/package.json", r#"{"scripts": {"test": "tape"}}"#);
    let top = |package| commands(&[("package.json", package), member], "", &["packages/a/index.js"]);
    assert_eq!(top(r#"{"workspaces": ["packages/*"], "scripts": {"test": "npm test -ws"}}"#), ["npm test"]);
    assert_eq!(top(r#"{"workspaces": ["packages/*"]}"#), ["cd packages/a && npm test"]);
}

#[test]
fn loose_tests_at_the_top_do_not_hide_the_packages_below() {
    let files = [("web/a.test.js", "require('node:test')"), ("api/go.mod", "")];
    assert_eq!(commands(&files, "", &[]), ["node --test", "cd api && go test -v -count=1 ./..."]);
}

#[test]
fn a_narrowed_command_keeps_how_the_tests_are_run_and_drops_which() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("t")).unwrap();
    for (path, text) in [("t/old.py", ""), ("ci.ini", ""), ("package.json", r#"{"scripts": {"test": "vitest --run"}}"#)]
    {
        fs::write(dir.path().join(path), text).unwrap();
    }
    let files = ["t/test_b.py", "t/b.test.ts", "t/b_test.go", "t/b.rs"].map(ProjectPath::trusted).into();
    let selection = Selection { files, titles: ["new".to_owned()].into() };
    let narrowed = |command: &str| {
        let suite =
            Suite::new(command, &ProjectPath::default()).narrowed(&Project::open(dir.path()).unwrap(), &selection);
        suite.map_or(String::new(), |suite| suite.command.replace(python::PYTEST_FLAGS, "FLAGS"))
    };
    for (given, expected) in [
        (
            "A=$B v/python -m pytest -c ci.ini -k 'a or b' -s t/old.py::x 2>&1 | tee log",
            "A=$B v/python -m pytest -c ci.ini -s FLAGS -k new t/test_b.py",
        ),
        ("cd t && pytest old.py && mypy", "cd t && pytest FLAGS -k new test_b.py"),
        ("python3 -m unittest t.old", "python3 -m unittest -v -k '*.new' t/test_b.py"),
        ("python3 -m unittest discover -s t -p 'old*.py'", "python3 -m unittest discover -s t -v -k '*.new'"),
        ("npm test", "npm test -- --reporter=verbose --bail=0 -t new t/b.test.ts"),
        ("npx jest -t old", "npx jest --verbose --bail=0 -t new t/b.test.ts"),
        ("go test -race -run Old ./...", "go test -race -v -count=1 -run '^(new)$' ./t"),
        ("cargo test --features x --lib old", "cargo test --features x --no-fail-fast -- new"),
        ("make test", ""),
    ] {
        assert_eq!(
            narrowed(given).replace("'^(new)$'", "RUN").replace("'^(new)''$'", "RUN"),
            expected.replace("'^(new)$'", "RUN")
        );
    }
}

#[test]
fn a_script_gets_no_flag_twice_and_never_watches() {
    let found =
        |script: &str| commands(&[("package.json", &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#))], "", &[]);
    assert_eq!(found("vitest --run --bail 1"), ["npm test -- --reporter=verbose"]);
    assert_eq!(found("jest --watchAll"), ["npm test -- --verbose --bail=0 --watchAll=false"]);
}
