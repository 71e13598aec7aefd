//! How to get result files from the runners whose printed output does not name every test.

use crate::verify::pattern;
use crate::verify::read::Format;
use crate::verify::result_files::ResultFiles;

const JUNIT: ResultFiles = ResultFiles { setup: "", arguments: "", written_to: None, format: Format::Junit };

const MAVEN: ResultFiles =
    ResultFiles { written_to: Some("**/target/{surefire,failsafe}-reports/TEST-*.xml"), ..JUNIT };

/// A daemon that is already running would run the tests outside the sandbox.
const GRADLE: ResultFiles = ResultFiles {
    setup: r#"export GRADLE_OPTS="$GRADLE_OPTS -Dorg.gradle.daemon=false""#,
    written_to: Some("**/build/test-results/**/TEST-*.xml"),
    ..JUNIT
};

/// CTest would cut what the tests print, and with it the names of their cases.
const CTEST: ResultFiles = ResultFiles {
    arguments: r#"--output-junit "$RUNNER_RESULTS/ctest.xml" --test-output-size-passed 9999999 --test-output-size-failed 9999999"#,
    format: Format::CtestXml,
    ..JUNIT
};

const RSPEC: ResultFiles = ResultFiles {
    arguments: r#"--format progress --format json --out "$RUNNER_RESULTS/rspec.json""#,
    format: Format::RspecJson,
    ..JUNIT
};

const MINITEST: ResultFiles = ResultFiles {
    setup: concat!(
        "cat >\"$RUNNER_RESULTS/../runner_report.rb\" <<'END'\n",
        include_str!("minitest_report.rb"),
        "END\n",
        r#"export RUBYLIB="${RUBYLIB:+$RUBYLIB:}${RUNNER_RESULTS%/*}" RUBYOPT="$RUBYOPT -rrunner_report""#
    ),
    ..JUNIT
};

const PHPUNIT: ResultFiles = ResultFiles { arguments: r#"--log-junit "$RUNNER_RESULTS/phpunit.xml""#, ..JUNIT };

/// nextest takes the place of its report only from a settings file.
const NEXTEST: ResultFiles = ResultFiles {
    setup: r#"printf '[profile.default.junit]\npath = "%s/nextest.xml"\n' "$RUNNER_RESULTS" >"$RUNNER_RESULTS/../nextest.toml""#,
    arguments: r#"--tool-config-file "runner:${RUNNER_RESULTS%/*}/nextest.toml""#,
    ..JUNIT
};

/// For a command that ends by calling one of these runners directly, and does not ask for such a report itself.
pub fn for_command(command: &str) -> Option<ResultFiles> {
    let last_step = pattern!(
        r#"(?x) (?:^|&&|;) \s* (?:\w+=\S*\ +)* (?:bundle\ exec\ +|php\ +)? (?:\S*/)?
            (mvnw?|gradlew?|ctest|rspec|rake|rails|ruby|phpunit|cargo\ nextest\ run)
            ((?:\ (?:[^'"&;|<>\#\n]|'[^']*'|"[^"]*")*)?) $"#
    );
    let (_, [runner, arguments]) = last_step.captures(command)?.extract();
    let has = |flags: &[&str]| arguments.split([' ', '=']).any(|word| flags.contains(&word));
    match runner {
        "mvn" | "mvnw" => Some(MAVEN),
        "gradle" | "gradlew" => Some(GRADLE),
        "rake" | "rails" | "ruby" => Some(MINITEST),
        _ if has(&["--", "--output-junit", "--log-junit", "--out"]) => None,
        "ctest" => Some(CTEST),
        "rspec" => Some(RSPEC),
        "phpunit" => Some(PHPUNIT),
        _ => Some(NEXTEST),
    }
}
