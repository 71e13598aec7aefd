#!/usr/bin/env python3
"""What `runner` expects the review of a 300-line commit to cost, when the commit before it has been reviewed. Needs git.

It takes the latest commits of each repository that add and remove 250 to 350 lines in all. No model is asked.
"""

from __future__ import annotations

import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

import harness
from scripted import serving
from security_fixes import NOT_THE_FLAW, SETTINGS


def commits(repository: Path) -> list[str]:
    log = ["git", "log", "-300", "--no-merges", "--numstat", "--format=commit %h"]
    found = []
    for entry in subprocess.check_output(log, cwd=repository, text=True).split("commit ")[1:]:
        files = re.findall(r"(?m)^(\d+)\t(\d+)\t(.*)", entry)
        if 250 <= sum(int(added) + int(gone) for added, gone, path in files if not NOT_THE_FLAW.search(path)) <= 350:
            found.append(entry.split()[0])
    return found[:5]


def price(runner: Path, repository: Path, commit: str) -> float:
    with tempfile.TemporaryDirectory() as home, serving(lambda _: '<finish status="done"></finish>') as provider:
        tree, settings = Path(home, "tree"), Path(home, ".config/runner/config.toml")
        settings.parent.mkdir(parents=True)
        settings.write_text(SETTINGS)

        def run(*command: str | Path) -> bytes:
            env = harness.environment(home) | provider
            return subprocess.run(command, cwd=tree, env=env, capture_output=True, check=False).stdout

        subprocess.run(["git", "clone", "-q", "--no-checkout", repository, tree], check=True)
        subprocess.run(["git", "checkout", "-q", f"{commit}^"], cwd=tree, check=True)
        # With the free scan's findings in a baseline, no call goes to triage.
        run(runner, "scan", "--no-triage")
        run(runner, "findings", "export", Path(home, "baseline.json"))
        run(runner, "scan", "--review", "--baseline", Path(home, "baseline.json"))
        assert not json.loads(run(runner, "context", "--review", "--json"))["parts"], "the first review is unfinished"
        subprocess.run(["git", "checkout", "-q", commit], cwd=tree, check=True)
        return float(json.loads(run(runner, "context", "--review", "--json"))["likely_cost_usd"])


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    args = parser.parse_args()
    prices = []
    for repository in args.repositories:
        for commit in commits(repository):
            prices.append(price(args.runner, repository, commit))
            print(f"{repository.name} {commit} ${prices[-1]:.3f}", flush=True)
    print(f"median ${statistics.median(prices):.3f}, mean ${statistics.mean(prices):.3f}, most ${max(prices):.3f}")


if __name__ == "__main__":
    main()
