#!/usr/bin/env python3
"""The private copy of Django 5.2 with a virtual environment and 50,000 more ignored files, beside `cp -a`."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import harness

REPLY = '<create path="NOTES{0}.txt">\nA note.\n</create>\n<finish status="done">Add a note.</finish>\n'


def prepare(tree: Path, work: Path) -> None:
    shutil.copytree(harness.django(work), tree)
    (tree / ".gitignore").write_text(".venv\ngenerated\n__pycache__\n*.egg-info\n")
    for command in ("init -q", "add -A", "-c user.name=Test -c user.email=test@example.com commit -qm Django"):
        subprocess.run(["git", *command.split()], cwd=tree, check=True)
    subprocess.run([sys.executable, "-m", "venv", tree / ".venv"], check=True)
    subprocess.run([tree / ".venv/bin/pip", "install", "-q", "-e", tree], check=True)
    for number in range(50_000):
        folder = tree / "generated" / str(number // 100)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.js").write_text(f"export default {number};\n")


def main() -> None:
    args = harness.options(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tree, home = Path(folder, "django"), Path(folder, "home")
        prepare(tree, args.work)
        env = harness.environment(home) | {"XDG_CACHE_HOME": str(home / "cache")}
        print(f"cp -a: {harness.cost(['cp', '-a', tree, Path(folder, 'plain')], tree, env).seconds:.2f} s")
        for number in range(5):
            reply = Path(folder, "reply")
            reply.write_text(REPLY.format(number))
            add: harness.Command = [args.runner, "add", f"Note {number}", "--reply", reply, "--test", "true", "--run"]
            whole = harness.cost(add, tree, env).seconds
            report = json.loads(
                subprocess.check_output([args.runner, "show", str(number + 1), "--json"], cwd=tree, env=env)
            )
            copy = sum(step["ms"] for step in report["steps"] if step["name"] == "copy") / 1000
            print(f"task {number + 1}: {copy:.2f} s for its copy, {whole:.2f} s in all")
        print("the copy takes", subprocess.check_output(["du", "-sh", home / "cache"], text=True).split()[0])


if __name__ == "__main__":
    main()
