#!/usr/bin/env python3
"""The share of labelled flaws and of safe look-alikes that `runner scan` reports, beside Bandit and Semgrep.

APPLICATIONS holds one folder for each application, and labels.json:
[{"path": "shop/db.py", "line": 12, "flaw": true, "kind": "sql-injection", "crosses": true}, ...].
`crosses` says that the value passes through more than one function. A case counts as reported if a finding of
medium severity or above covers its line.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import harness


@dataclass(frozen=True)
class Case:
    path: Path
    line: int
    flaw: bool
    kind: str
    crosses: bool


@dataclass(frozen=True)
class Finding:
    path: Path
    first_line: int
    last_line: int

    def covers(self, case: Case) -> bool:
        return self.path == case.path and self.first_line <= case.line <= self.last_line


Scanner = Callable[[Path], Iterator[Finding]]


def report_of(command: harness.Command, application: Path) -> Any:
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(command, cwd=application, env=harness.environment(home), capture_output=True, check=False)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"{command} exited with {done.returncode}: {done.stderr[-500:].decode(errors='replace')}")
    return json.loads(done.stdout)


def runner(program: Path, application: Path) -> Iterator[Finding]:
    for found in report_of([program, "scan", "--no-triage", "--json"], application)["findings"]:
        if found["severity"] != "low":
            yield Finding(application / found["path"], found["line"], found["end_line"])


def bandit(program: Path, application: Path) -> Iterator[Finding]:
    for found in report_of([program, "-q", "-r", "-f", "json", "--severity-level=medium", "."], application)["results"]:
        yield Finding(application / found["filename"], min(found["line_range"]), max(found["line_range"]))


def semgrep(program: Path, rules: list[Path], application: Path) -> Iterator[Finding]:
    options = ["--json", "--metrics=off", "--disable-version-check", "--no-git-ignore"]
    configs = [f"--config={path.resolve()}" for path in rules]
    for found in report_of([program, "scan", *options, *configs, "."], application)["results"]:
        if found["extra"]["severity"] not in ("INFO", "LOW"):
            yield Finding(application / found["path"], found["start"]["line"], found["end"]["line"])


def share(cases: list[Case], findings: list[Finding]) -> str:
    reported = sum(any(finding.covers(case) for finding in findings) for case in cases)
    return f"{reported} of {len(cases)} ({reported / max(len(cases), 1):.0%})"


def print_row(name: str, cases: list[Case], findings: list[Finding]) -> None:
    flaws = [case for case in cases if case.flaw]
    groups = [flaws, [case for case in flaws if case.crosses], [case for case in cases if not case.flaw]]
    unlabelled = sum(not any(finding.covers(case) for case in cases) for finding in findings)
    print(f"{name:18}" + "".join(f"{share(group, findings):>18}" for group in groups) + f"{unlabelled:12}")


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("applications", type=lambda path: Path(path).resolve())
    parser.add_argument("--bandit", type=Path, help="Bandit's program")
    parser.add_argument("--semgrep", type=Path, help="Semgrep's program")
    parser.add_argument("--semgrep-rules", type=Path, nargs="+", default=[], help="local files or folders")
    parser.add_argument("--mistakes", action="store_true", help="list runner's; never for a set that is held out")
    args = parser.parse_args()
    if args.semgrep and not args.semgrep_rules:
        parser.error("--semgrep needs --semgrep-rules")
    cases = [
        Case(args.applications / label["path"], label["line"], label["flaw"], label["kind"], label["crosses"])
        for label in json.loads((args.applications / "labels.json").read_text())
    ]
    scanners: dict[str, Scanner] = {"runner": partial(runner, args.runner)}
    if args.bandit:
        scanners["Bandit"] = partial(bandit, args.bandit.absolute())
    if args.semgrep:
        scanners["Semgrep"] = partial(semgrep, args.semgrep.absolute(), args.semgrep_rules)
    folders = sorted(path for path in args.applications.iterdir() if path.is_dir())
    results = {name: [found for folder in folders for found in scan(folder)] for name, scan in scanners.items()}

    print(f"{'':18}{'flaws':>18}{'across functions':>18}{'safe cases':>18}{'unlabelled':>12}")
    for name, findings in results.items():
        print_row(name, cases, findings)
    in_python = [case for case in cases if case.path.suffix == ".py"]
    for name, findings in results.items():
        print_row(f"{name}, Python", in_python, [finding for finding in findings if finding.path.suffix == ".py"])
    for case in cases if args.mistakes else []:
        if any(finding.covers(case) for finding in results["runner"]) != case.flaw:
            print("missed" if case.flaw else "wrong ", case.kind, f"{case.path}:{case.line}")


if __name__ == "__main__":
    main()
