//! Builds that fail before their tests can run, under Maven, Gradle and CMake, and PHP's fatal errors.

use crate::verify::pattern;
use crate::verify::report::Report;

pub fn read(text: &str, report: &mut Report) {
    let failed = pattern!(
        r"(?mx) ^\[ERROR\]\ COMPILATION\ ERROR | ^Execution\ failed\ for\ task\ '\S*:compile\w*'
          | ^g?make\[\d+\]:\ \*\*\*\ \[\S*CMakeFiles/.*Error | ^ninja:\ build\ stopped | ^(PHP\ )?(Fatal|Parse)\ error:"
    );
    if failed.is_match(text) {
        // Each error, with the indented lines that show its place.
        let error = pattern!(r"(?m)^(\[ERROR\] .*:\[\d|e: |.*\berror: |.*undefined reference).*(\n[ \t].*)*");
        let errors: Vec<&str> = error.find_iter(text).map(|error| error.as_str()).collect();
        report.did_not_load("the build", &errors.join("\n"));
    }
    // Maven leaves out the modules that depend on one whose tests fail.
    report.stopped_early |= pattern!(r"(?m)^\[INFO\] .* \.* ?SKIPPED$").is_match(text);
}
