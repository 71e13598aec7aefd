//! The parts of Maven's, Gradle's, CMake's and Rake's files that concern tests. The rest of them may change freely.

use regex::Regex;

use super::{Texts, squeezed};
use crate::text;
use crate::verify::pattern;

pub fn offence(file: &Texts) -> Option<String> {
    // A new module brings its own settings.
    let (settings, registrations) = patterns(file.path.file_name()).filter(|_| !file.is_new)?;
    let parts =
        |pattern: &Regex, code: &str| pattern.find_iter(code).map(|part| squeezed(part.as_str())).collect::<Vec<_>>();
    let (before, after) = (parts(settings, &file.before), parts(settings, &file.after));
    let changed = before.iter().chain(&after).find(|part| !before.contains(part) || !after.contains(part)).cloned();
    let lost = || {
        let kept = parts(registrations?, &file.after);
        parts(registrations?, &file.before).into_iter().find(|part| !kept.contains(part))
    };
    changed.or_else(lost).map(|part| format!("has its test settings changed (`{}`)", text::headline(&part, 60)))
}

/// What may not change at all, and what may be added but not taken away.
fn patterns(name: &str) -> Option<(&'static Regex, Option<&'static Regex>)> {
    Some(match name {
        "pom.xml" => (
            pattern!(
                r"(?sx) maven-(surefire|failsafe)-plugin.*?</plugin>
                  | <(skipTests|skipITs|test|groups|excludedGroups|argLine|testSourceDirectory|maven\.test\.[\w.]+|surefire\.[\w.]+)>[^<]*"
            ),
            Some(pattern!(r"<module>[^<]*")),
        ),
        "build.gradle" | "build.gradle.kts" => (
            pattern!(
                r#"(?mx) ^[^\n/]*(\btest|[<(]Test[>)]|["']test["']\))[()]*\s*\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}
                  | \btest\.\w+\s*[=({].* | \b(ignoreFailures|excludedTaskNames)\b.*"#
            ),
            None,
        ),
        "CMakeLists.txt" => (
            pattern!(
                r"(?i)\b(WILL_FAIL|DISABLED|(PASS|SKIP)_REGULAR_EXPRESSION|SKIP_RETURN_CODE)\b[^)]*|NDEBUG|CTEST_CUSTOM\w+"
            ),
            Some(pattern!(r"(?im)^\s*(add_test|enable_testing|\w+_discover_tests)\s*\([^)]*")),
        ),
        "Rakefile" => {
            (pattern!(r"(?ms)^[^\n]*(TestTask|RSpec::Core::RakeTask)\.\w+([^\n]*\bdo\b.*?^\s*end\b|[^\n]*)"), None)
        }
        _ => return None,
    })
}
