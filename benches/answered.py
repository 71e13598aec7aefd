"""Tasks whose answer is known: a tree, a text, and the lines that the real fix changed."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import harness
import history

SOURCES = 'a git repository, or a JSON Lines file of {"tree": FOLDER, "task": TEXT, "lines": {PATH: [NUMBER, ...]}}'


@dataclass(frozen=True)
class Task:
    tree: Path
    text: str
    lines: dict[str, set[int]]
    test: str | None = None

    def context(self, runner: Path, *options: str) -> Any:
        tests = ["--test", self.test] if self.test else ["--no-test"]
        command = [str(runner), "-C", str(self.tree), "context", "-", "--json", *tests, *options]
        with tempfile.TemporaryDirectory() as home:
            env = harness.environment(home)
            done = subprocess.run(command, input=self.text, env=env, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"runner context failed in {self.tree}: {done.stderr.strip()[-300:]}")
        return json.loads(done.stdout)


def options(description: str | None) -> argparse.ArgumentParser:
    parser = harness.options(description)
    parser.add_argument("sources", nargs="+", help=SOURCES)
    parser.add_argument("--cases", type=int, default=100, help="how many commits to take from each repository")
    parser.add_argument("--test", metavar="CMD", help="add each commit's tests and run this; {tests} is their files")
    return parser


def tasks(args: argparse.Namespace) -> Iterator[Task]:
    """A repository's tree holds a task's commit only until the next task is taken."""
    for source in args.sources:
        if Path(source).is_file():
            for row in map(json.loads, filter(str.strip, Path(source).read_text(encoding="utf-8-sig").split("\n"))):
                yield Task(Path(row["tree"]), row["task"], {path: set(lines) for path, lines in row["lines"].items()})
            continue
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            history.git(Path.cwd(), "clone", "-q", "--", source, str(tree))
            found = history.cases(tree, history.git(tree, "rev-parse", "HEAD").strip())
            if args.test:
                for case, command in islice(history.with_failing_tests(tree, found, args.test), args.cases):
                    yield Task(tree, case.task.splitlines()[0], case.lines, command)
                continue
            for case in islice(found, args.cases):
                history.git(tree, "checkout", "-qf", f"{case.commit}~")
                yield Task(tree, case.task, case.lines)
