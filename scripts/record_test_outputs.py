"""Records what each test runner prints for one small project, for the property test in src/verify/judge/garbled.rs.

Each recording has three runs: the old code, a right fix, and a fix that also breaks `twice`. One test always fails,
so that the exit status is the same in all three and only the text can tell them apart.
Run `.ci/install-runners` first. Node.js, Go and cargo must be on PATH.
"""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
RUNNERS = CHECKOUT / "target/tmp/runners"
RECORDINGS = CHECKOUT / "src/verify/judge/recordings"

# Each test's name, the call that it makes and the result that it expects.
TESTS = [("sums", "add(2, 3)", 5), ("doubles", "twice(4)", 8), ("zero", "twice(0)", 0), ("hopeless", "twice(0)", 1)]
STATES = {"old": ("a - b", "x * 2"), "fixed": ("a + b", "x * 2"), "regressed": ("a + b", "x * 3")}


@dataclass(frozen=True)
class Project:
    """In the files, ADD and TWICE stand for the bodies of the two functions."""

    files: Mapping[str, str]
    commands: Mapping[str, str]


def each(test: Callable[[str, str, int], str]) -> str:
    return "\n".join(test(*case) for case in TESTS) + "\n"


def javascript(head: str, commands: Mapping[str, str], *, is_tape: bool = False) -> Project:
    check, parameter, end = ("t", "t", "t.end();") if is_tape else ("require('assert')", "", "")
    tests = each(
        lambda name, call, result: f"it('{name}', ({parameter}) => {{ {check}.equal(c.{call}, {result}); {end} }});"
    )
    files = {
        "package.json": "{}",
        "calc.js": "exports.add = (a, b) => ADD;\nexports.twice = (x) => TWICE;\n",
        "test/a.test.js": f"{head}\nconst c = require('../calc');\n{tests}",
        "test/b.test.js": f"{head}\nit('idles', ({parameter}) => {{ {end} }});\n",
    }
    return Project(files, commands)


PROJECTS = [
    Project(
        {
            "calc.py": "def add(a, b): return ADD\ndef twice(x): return TWICE\n",
            "test_calc.py": "import unittest\nfrom calc import *\nclass T(unittest.TestCase):\n"
            + each(lambda name, call, result: f"    def test_{name}(self): self.assertEqual({call}, {result})"),
        },
        {
            "pytest-verbose": "pytest -v -rfEp --tb=short",
            "pytest": "pytest --tb=line",
            "pytest-quiet": "pytest -qq --tb=line",
            "unittest-verbose": "python -m unittest -v",
            "unittest": "python -m unittest",
        },
    ),
    Project(
        {
            "Cargo.toml": "[package]\nname = 'calc'\nedition = '2021'\n",
            "src/lib.rs": "pub fn add(a: i8, b: i8) -> i8 { ADD }\npub fn twice(x: i8) -> i8 { TWICE }\n"
            + each(lambda name, call, result: f"#[test] fn {name}() {{ assert_eq!({call}, {result}); }}"),
        },
        {"cargo": "cargo test --no-fail-fast", "cargo-quiet": "cargo test -q --no-fail-fast"},
    ),
    Project(
        {
            "go.mod": "module calc\ngo 1.19\n",
            "calc.go": "package calc\nfunc add(a, b int) int { return ADD }\nfunc twice(x int) int { return TWICE }\n",
            "calc_test.go": 'package calc\nimport "testing"\n'
            + each(
                lambda name, call, result: f"func Test_{name}(t *testing.T) {{ if {call} != {result} {{ t.Fail() }} }}"
            ),
        },
        {"go-verbose": "go test -v ./...", "go": "go test ./..."},
    ),
    javascript(
        "",
        {
            "jest-verbose": "jest --verbose --noStackTrace",
            "jest": "jest --noStackTrace",
            "vitest-verbose": "vitest run --globals --reporter=verbose",
            "vitest": "vitest run --globals",
            "mocha-tap": "mocha --reporter=tap",
            "mocha": "mocha",
        },
    ),
    javascript(
        "const { it } = require('node:test');",
        {"node-tap": "node --test --test-reporter=tap", "node-spec": "node --test --test-reporter=spec"},
    ),
    javascript("const it = require('tape');", {"tape": "tape test/*.js"}, is_tape=True),
]


def record(project: Project, command: str, folder: Path) -> str:
    path = os.pathsep.join([str(RUNNERS / "venv/bin"), str(RUNNERS / "node_modules/.bin"), os.environ["PATH"]])
    env = {
        **os.environ,
        "PATH": path,
        "CI": "true",
        "RUST_BACKTRACE": "0",
        "NO_COLOR": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    (folder / "node_modules").symlink_to(RUNNERS / "node_modules")
    recording = ""
    for state, (add, twice) in STATES.items():
        for name, text in project.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text.replace("ADD", add).replace("TWICE", twice))
        ran = subprocess.run(
            f"{command} 2>&1", shell=True, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, check=False
        )
        output = re.sub(r"\x1b\[[\d;]*m", "", ran.stdout).replace(f"{folder}/", "").replace(str(folder), ".")
        output = output.replace(f"{RUNNERS.resolve()}/", "").replace(f"{RUNNERS}/", "")
        # Frames outside the project only take up room.
        output = re.sub(r"(?m)^.*(node:internal|node_modules/|node:async_hooks|/lib/python3).*\n", "", output)
        recording += f"@@@ {state} {ran.returncode}\n{output}"
    return recording


def main() -> None:
    RECORDINGS.mkdir(exist_ok=True)
    for project in PROJECTS:
        for name, command in project.commands.items():
            with tempfile.TemporaryDirectory() as folder:
                (RECORDINGS / f"{name}.txt").write_text(record(project, command, Path(folder).resolve()))


if __name__ == "__main__":
    main()
