use super::join::{join, reaches_further};
use super::*;
use crate::tools::Change;

fn change(path: &str, before: &str, after: &str) -> Change {
    Change { path: ProjectPath::trusted(path), before: Some(before.into()), after: Some(after.into()), mode: None }
}

/// The file after an edit from `old` to `edited`, given what the formatter makes of each.
fn joined(old: (&str, &str), edited: (&str, &str)) -> String {
    let [edit, written, anyway] = [(old.0, edited.0), edited, old].map(|(before, after)| [change("a", before, after)]);
    String::from_utf8(join(&edit, &written, &anyway)[0].after.clone().unwrap()).unwrap()
}

#[test]
fn a_formatter_tidies_the_edited_lines_and_not_their_neighbours() {
    let old = ("a=1\nb = 2\nf(x,\n  y)\ndef g(): pass\n", "a = 1\nb = 2\nf(x, y)\n\n\ndef g(): pass\n");
    let edited = ("a=1\nb=h(3,4)\nf(x,\n  y)\ndef g(): pass\n", "a = 1\nb = h(3, 4)\nf(x, y)\n\n\ndef g(): pass\n");
    assert_eq!(joined(old, edited), "a=1\nb = h(3, 4)\nf(x,\n  y)\ndef g(): pass\n");
    let wrapped = ("a=1\nb=long(3,4)\nc=5\n", "a = 1\nb = long(\n    3,\n    4,\n)\nc = 5\n");
    assert_eq!(
        joined(("a=1\nb=2\nc=5\n", "a = 1\nb = 2\nc = 5\n"), wrapped),
        "a=1\nb = long(\n    3,\n    4,\n)\nc=5\n"
    );
}

#[test]
fn a_change_far_from_the_edit_joins_if_the_edit_caused_it() {
    let old = ("import os\na=1\nos.x()\n", "import os\na = 1\nos.x()\n");
    assert_eq!(joined(old, ("import os\na=1\ny()\n", "a = 1\ny()\n")), "a=1\ny()\n");
}

#[test]
fn half_of_a_move_or_of_a_new_indentation_is_never_kept() {
    let unsorted = ("import c\nimport d\nimport a\n", "import a\nimport c\nimport d\n");
    let added = ("import c\nimport d\nimport a\nimport b\n", "import a\nimport b\nimport c\nimport d\n");
    assert_eq!(joined(unsorted, added), added.0);
    let narrow = ("if a:\n  b\n  c\n", "if a:\n    b\n    c\n");
    assert_eq!(joined(narrow, ("if a:\n  b\n  d\n", "if a:\n    b\n    d\n")), "if a:\n  b\n  d\n");
}

#[test]
fn another_file_joins_only_if_the_edit_changes_what_is_written_to_it() {
    let edit = [change("a", "1\n", "2\n")];
    let written = [change("generated", "1", "2"), change("untidy", "x", "y")];
    assert!(reaches_further(&edit, &written) && !reaches_further(&edit, &[change("a", "2\n", "2;\n")]));
    assert_eq!(join(&edit, &written, &written[1..]), [edit[0].clone(), written[0].clone()]);
}

#[test]
fn a_tool_gets_only_files_of_its_own_kind_and_each_as_one_word() {
    let files = ["a b.py", "-x.PY", "README.md"].map(ProjectPath::trusted);
    let command = |text: &str| Check(text.into()).for_files(&files);
    assert_eq!(command(".venv/bin/ruff format {files}").unwrap(), ".venv/bin/ruff format 'a b.py' ./-x.PY");
    assert_eq!(command("tidy {files:md,txt}").unwrap(), "tidy README.md");
    assert_eq!((command("gofmt -w {files}"), command("make gen").as_deref()), (None, Some("make gen")));
}

#[test]
fn a_gate_is_the_task_only_if_the_task_asks_for_it_to_pass() {
    for (gate, task, expected) in [
        (".venv/bin/mypy src", "Fix the mypy errors", true),
        ("mypy", "fix mypy", true),
        ("mypy", "`mypy --strict` fails on main", true),
        ("npx tsc --noEmit", "Fix the type errors", true),
        ("ruff check .", "Make the linter happy", true),
        ("sh lint.sh", "fix the lint error in calc.sh", true),
        ("npm run lint", "make lint pass", true),
        ("ruff check .", "Fix the mypy errors", false),
        ("mypy", "add() raises a type error on strings", false),
        ("mypy", "Support mypy plugins in the loader", false),
        ("ruff format --check .", "format() fails on empty input", false),
    ] {
        assert_eq!(Check(gate.into()).is_subject_of(task), expected, "{gate}: {task}");
    }
}
