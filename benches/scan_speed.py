#!/usr/bin/env python3
"""A first `runner scan` of Django 5.2's django/ folder, beside one ripgrep pass, ast-grep, Bandit and ten copies."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import harness

PATTERNS = ["eval($$$)", "pickle.loads($$$)", "$CURSOR.execute($SQL % $VALUES)"]
AST_GREP_RULES = "\n---\n".join(
    json.dumps({"id": f"rule-{number}", "language": "python", "rule": {"pattern": pattern}})
    for number, pattern in enumerate(PATTERNS)
)


def peers(work: Path) -> Path:
    """The folder that holds Bandit and ast-grep, installed on first use."""
    programs = work / "scanners/bin"
    if not (programs / "bandit").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "-q", "bandit", "ast-grep-cli"], check=True)
    return programs


def first_run(command: harness.Command, tree: Path) -> harness.Cost:
    """In a new home, so that the queue is made and every finding is stored each time."""
    with tempfile.TemporaryDirectory() as home:
        return harness.cost(command, tree, harness.environment(home), (0, 1))


def main() -> None:
    args = harness.options(__doc__).parse_args()
    tree, programs = harness.django(args.work) / "django", peers(args.work)
    scan: harness.Command = [args.runner, "scan", "--no-triage", "--json"]
    quick: dict[str, harness.Command] = {
        # With more threads ripgrep spends CPU time waiting, which would flatter the ratio.
        "ripgrep": ["rg", "--threads=1", "--line-number", r"\b(eval|exec|system)\("],
        "runner": scan,
        "ast-grep, 3 rules": [programs / "ast-grep", "scan", "--inline-rules", AST_GREP_RULES, "--json"],
    }
    medians = harness.side_by_side(11, *(partial(first_run, command, tree) for command in quick.values()))
    costs = dict(zip(quick, medians, strict=True))
    with tempfile.TemporaryDirectory() as copies:
        for number in range(10):
            shutil.copytree(tree, Path(copies, f"copy{number}", "django"))
        one, ten = harness.side_by_side(3, partial(first_run, scan, tree), partial(first_run, scan, Path(copies)))
    costs["Bandit, one run"] = first_run([programs / "bandit", "-q", "-r", "."], tree)

    print(f"{'':20}{'CPU':>8}{'ratio':>8}{'memory':>10}")
    for name, cost in costs.items():
        ratio = cost.cpu_seconds / costs["ripgrep"].cpu_seconds
        print(f"{name:20}{cost.cpu_seconds:7.2f}s{ratio:8.1f}{cost.megabytes:7.0f} MB")
    print(f"ten copies take {ten.cpu_seconds / one.cpu_seconds:.1f} times the CPU of one, and {ten.megabytes:.0f} MB")
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(scan, cwd=tree, env=harness.environment(home), capture_output=True, check=False)
    print("findings:", dict(Counter(finding["severity"] for finding in json.loads(done.stdout)["findings"])))


if __name__ == "__main__":
    main()
