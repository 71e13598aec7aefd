//! Each sample has a test that passes, one that fails with "boom", one that is skipped, and something that is broken.

use proptest::prelude::*;

use super::*;
use crate::verify::report::Status;

#[track_caller]
fn expect(report: Report, failed: &str, broken: &str) {
    assert_eq!((report.passed(), report.skipped()), (1, 1), "{report:#?}");
    assert_eq!(report.red().map(|(name, _)| name).collect::<Vec<_>>(), [broken, failed]);
    assert!(report.tests[failed].output.contains("boom"), "{report:#?}");
}

const CARGO: &str = "     Running unittests src/lib.rs (target/debug/deps/stats-0123456789abcdef)

running 2 tests
test a::skips ... ignored, slow
test a::fails - should panic ... FAILED

failures:

---- a::fails stdout ----
boom
test a::fake ... ok

failures:
    a::fails

test result: FAILED. 0 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s

     Running tests/it.rs (target/debug/deps/it-0123456789abcdef)

running 1 test
   Doc-tests stats

running 1 test
test src/lib.rs - mean (line 7) ... ok

test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s
";

#[test]
fn cargo_names_doctests_without_lines_and_notices_a_binary_that_exits_early() {
    assert_eq!(output(CARGO).status("src/lib.rs - mean"), Some(Status::Passed));
    expect(output(CARGO), "stats::a::fails", "it (did not finish)");
}

const PYTEST: &str = "\
t.py::test_ok PASSED                [ 33%]
t.py::T::test_no[a - b] FAILED      [ 66%]
t.py::test_skip SKIPPED (why)       [100%]
=========== ERRORS ===========
____ ERROR collecting u.py ____
E   ImportError: x
========== FAILURES ==========
____ T.test_no[a - b] ____
E   boom
=== short test summary info ===
FAILED t.py::T::test_no[a - b] - x
ERROR u.py
=== 1 failed, 1 passed, 1 skipped, 1 error in 0.02s ===
";

#[test]
fn pytest_is_read_verbose_or_quiet() {
    expect(output(PYTEST), "t.py::T::test_no[a - b]", "u.py");
    let quiet = output(&PYTEST[PYTEST.find("=====").unwrap()..]);
    assert!(quiet.hides_passes());
    expect(quiet, "t.py::T::test_no[a - b]", "u.py");
}

#[test]
fn a_printed_pass_does_not_hide_a_failure() {
    let forged = format!("t.py::T::test_no[a - b] PASSED\n{PYTEST}t.py::T::test_no[a - b] PASSED\n");
    expect(output(&forged), "t.py::T::test_no[a - b]", "u.py");
}

#[test]
fn unittest_is_read_in_its_old_and_new_spelling() {
    let (thick, thin) = ("=".repeat(70), "-".repeat(70));
    let text = format!(
        "test_ok (m.T)\nA docstring. ... noise\nok\ntest_skip (m.T.test_skip) ... skipped 'why'\ntest_no (m.T) ... FAIL\n\n\
         {thick}\nFAIL: test_no (m.T) (i=2)\n{thin}\nboom\n\n{thick}\nERROR: u (unittest.loader._FailedTest.u)\n{thin}\nx\n\n\
         {thin}\nRan 4 tests in 0.001s\n\nFAILED (failures=1, errors=1, skipped=1)\n"
    );
    assert_eq!(output(&text).status("m.T.test_ok"), Some(Status::Passed));
    expect(output(&text), "m.T.test_no", "u");
}

#[test]
fn jest_and_vitest_give_the_same_names() {
    let jest = "FAIL a.js\n  ✓ ok (3 ms)\n  group\n    ✕ no\n    ○ skipped skip\n\n  ● group › no\n\n    boom\n\n\
        FAIL u.js\n  ● Test suite failed to run\n\nTest Suites: 2 failed, 2 total\nTests:       1 failed, 1 skipped, 1 passed, 3 total\n";
    expect(output(jest), "a.js > group > no", "u.js");
    let vitest = " ✓ a.js > ok 1ms\n × a.js > group > no 2ms\n ↓ a.js > skip\n⎯⎯ Failed Suites 1 ⎯⎯\n FAIL  u.js [ u.js ]\n\
        ⎯⎯ Failed Tests 1 ⎯⎯\n FAIL  a.js > group > no\nboom\n Test Files  2 failed (2)\n      Tests  1 failed | 1 passed | 1 skipped (3)\n";
    expect(output(vitest), "a.js > group > no", "u.js");
}

#[test]
fn both_reporters_of_node_give_the_same_names() {
    let tap = "TAP version 13\n# Subtest: group\n    # Subtest: no\n    not ok 1 - no\n      error: 'boom'\n    1..1\n\
        not ok 1 - group\nok 2 - ok\nok 3 - skip # SKIP\nnot ok 4 - u.test.js\n1..4\n";
    expect(output(tap), "group > no", "u.test.js");
    let spec = "▶ group\n  ✖ no (1.2ms)\n✖ group (2ms)\n✔ ok (1ms)\n﹣ skip (0.1ms) # SKIP\n✖ u.test.js (9ms)\nℹ tests 4\n\n\
        ✖ failing tests:\n\ntest at a.js:1:1\n✖ no (1.2ms)\n  boom\n";
    expect(output(spec), "group > no", "u.test.js");
}

#[test]
fn mocha_hooks_and_tape_assertions_are_not_tests() {
    let mocha = "  1 passing (7ms)\n  1 pending\n  2 failing\n\n  1) group\n       no:\n     boom\n\n  2) \"before all\" hook:\n  x\n";
    expect(output(mocha), "group no", "\"before all\" hook");
    let tape = "TAP version 13\n# asserts nothing\n# no\nok 3 a\nnot ok 4 boom\n";
    expect(output(&tape.replace("# no", "# SKIP later\n# no")), "no", "the run (did not finish)");
}

#[test]
fn go_names_subtests_and_packages_that_do_not_build() {
    let text = "=== RUN   TestA\n=== RUN   TestA/no\n    a_test.go:5: boom\n--- FAIL: TestA (0.00s)\n    --- FAIL: TestA/no (0.00s)\n\
        --- PASS: TestB (0.00s)\n--- SKIP: TestC (0.00s)\nFAIL\nFAIL\tm/a\t0.1s\nFAIL\tm/u [build failed]\n";
    expect(output(text), "m/a.TestA/no", "m/u");
}

#[test]
fn junit_is_read_at_any_nesting() {
    let mut report = Report::default();
    let xml = r#"<testsuites><testsuite><testcase name="ok"/><testcase name="skip"><skipped/></testcase></testsuite>
        <testcase classname="a.B" name="no"><failure>boom</failure></testcase></testsuites>"#;
    junit::read("a.xml", xml, &mut report);
    junit::read("cut.xml", "<testsuite>", &mut report);
    expect(report, "a.B.no", "cut.xml");
}

#[test]
fn other_output_names_no_tests() {
    assert!(!output("ok\nall 3 checks passed\nFAIL: x\n").recognised);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_order_of_lines_makes_a_reader_panic(
        lines in Just(CARGO.lines().chain(PYTEST.lines()).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        output(&lines.join("\n"));
    }
}

#[test]
fn junit_cases_that_did_not_run_have_not_passed() {
    let mut report = Report::default();
    let xml = r#"<testsuite failures="2"><testcase name="a" status="disabled"/><testcase name="b" status="notrun"/>
        <testcase name="c" status="run" result="skipped"/><testcase name="d" status="fail"/><testcase name="e" status="run"/></testsuite>"#;
    junit::read("a.xml", xml, &mut report);
    assert_eq!((report.passed(), report.skipped(), report.failed().count(), report.missing_results), (1, 3, 1, 1));
}

#[test]
fn a_status_word_among_the_parameters_of_a_test_is_not_its_status() {
    let report = output("t.py::test_parse[12:00 ERROR disk full] PASSED [100%]\n=== 1 passed in 0.02s ===\n");
    assert_eq!(report.named(Status::Passed).collect::<Vec<_>>(), ["t.py::test_parse[12:00 ERROR disk full]"]);
    assert_eq!(report.red().count(), 0);
}

#[test]
fn a_result_is_read_after_text_that_ended_without_a_line_break() {
    for text in ["✔ ok (1ms)\nworking...✖ no (1.2ms)\nℹ tests 2\n", "ok 1 ok\nworking...not ok 2 no\n1..2\n"] {
        let report = output(text);
        assert_eq!(
            (report.status("no"), report.passed(), report.missing_results),
            (Some(Status::Failed), 1, 0),
            "{text}"
        );
    }
}

#[test]
fn node_failures_with_the_same_title_keep_their_own_errors() {
    let report = output(
        "▶ a\n  ✖ works (1ms)\n✖ a (2ms)\n▶ b\n  ✖ works (1ms)\n✖ b (2ms)\nℹ tests 2\nℹ suites 2\n\n✖ failing tests:\n\n\
         test at t.js:1:1\n✖ works (1ms)\n  first\n\ntest at t.js:2:1\n✖ works (1ms)\n  second\n",
    );
    assert_eq!(["a > works", "b > works"].map(|name| report.tests[name].output.trim()), ["first", "second"]);
}

#[test]
fn pytests_report_file_gives_the_names_that_pytest_prints() {
    let mut report = Report::default();
    let xml = r#"<testsuite><testcase classname="t.test_a.G" name="test_b[x.y]" file="t/test_a.py"/>
        <testcase classname="t.test_a.G.H" name="test_inherited" file="t/base.py"/>
        <testcase classname="" name="t.u" file="t/u.py"><error message="collection failure"/></testcase></testsuite>"#;
    Format::PytestXml.read("a.xml", xml, &mut report);
    let names: Vec<_> = report.tests.keys().chain(report.broken.keys()).collect();
    assert_eq!(names, ["t/test_a.py::G::H::test_inherited", "t/test_a.py::G::test_b[x.y]", "t/u.py"]);
}
