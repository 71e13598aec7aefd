#!/usr/bin/env python3
"""How long a task takes, model aside, as a multiple of the time that the project's own test suite takes.

A bug is planted in a real project's source release, and stored replies mend it. The suite is green before each task.
"""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import harness

RELEASE, FOLDER = "jinja2==3.1.6", "jinja2-3.1.6"
MODULE = "src/jinja2/utils.py"
BUG = "\n\ndef clamp(value: int, most: int) -> int:\n    return max(value, most)\n"
TEST = "def test_clamp():\n    from jinja2.utils import clamp\n\n    assert clamp(9, 5) == 5"


def reply(expression: str) -> str:
    return (
        f'<edit path="{MODULE}">\n<old>\n    return max(value, most)\n</old>\n<new>\n    return {expression}\n</new>\n'
        f'</edit>\n<create path="tests/test_clamp.py">\n{TEST}\n</create>\n<finish status="done">Mended.</finish>\n'
    )


def project(work: Path) -> Path:
    """The release with its own virtual environment, made on first use."""
    folder = work / FOLDER
    if not folder.exists():
        work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=work) as download:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "jinja2"]
            subprocess.run([*pip, "-d", download, RELEASE], check=True)
            with tarfile.open(next(Path(download).iterdir())) as archive:
                archive.extractall(work, filter="data")
        subprocess.run([sys.executable, "-m", "venv", folder / ".venv"], check=True)
        subprocess.run([folder / ".venv/bin/pip", "install", "-q", "pytest<9", "markupsafe", "trio"], check=True)
        with (folder / MODULE).open("a") as module:
            module.write(BUG)
        (folder / ".runner").mkdir()
    return folder


def one_round(runner: Path, folder: Path) -> dict[str, harness.Cost]:
    """Tasks are staged, so that each finds the same files."""
    with tempfile.TemporaryDirectory() as home:
        env = harness.environment(home)

        def task(expression: str, verdict: str | None) -> harness.Cost:
            Path(home, "reply").write_text(reply(expression))
            add = ["add", "clamp() is wrong", "--reply", f"{home}/reply", "--deliver", "stage", "--run"]
            cost = harness.cost([runner, *add], folder, env, accept=(0, 1))
            listed = subprocess.run([runner, "list", "--json"], cwd=folder, env=env, capture_output=True, check=True)
            if max(json.loads(listed.stdout), key=lambda task: task["id"])["verdict"] != verdict:
                sys.exit(f"the task did not end as {verdict}: {listed.stdout.decode()}")
            return cost

        own = {**env, "PYTHONPATH": "src", "PYTHONDONTWRITEBYTECODE": "1"}
        return {
            "The suite alone": harness.cost(
                [".venv/bin/python", "-m", "pytest", "-p", "no:cacheprovider"], folder, own
            ),
            "A proven fix with a new test": task("min(value, most)", "proven"),
            "A second one, on the same files": task("min(most, value)", "proven"),
            "A wrong fix, on the same files": task("value", None),
        }


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    folder = project(options.work)
    rounds = [one_round(options.runner, folder) for _ in range(options.rounds)]
    print(f"{'':34}{'seconds':>8}{'ratio':>7}{'CPU':>8}{'ratio':>7}")
    for name in rounds[0]:
        columns = ""
        for field in ("seconds", "cpu_seconds"):
            times = [(getattr(costs[name], field), getattr(costs["The suite alone"], field)) for costs in rounds]
            ratio = statistics.median(time / suite for time, suite in times)
            columns += f"{statistics.median(time for time, _ in times):8.2f}{ratio:7.2f}"
        print(f"{name:34}{columns}")


if __name__ == "__main__":
    main()
