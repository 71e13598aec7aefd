#!/usr/bin/env python3
"""How large is the look, and how often does it name the function to change? No model is asked."""

from __future__ import annotations

import ast
import re
import statistics
import warnings
from collections.abc import Iterator
from pathlib import Path

import answered


def python_names(source: str, lines: set[int]) -> Iterator[str]:
    """By Python's own parser: the function or method around each line, or else its class, or the name it assigns."""

    def around(body: list[ast.stmt], line: int) -> str:
        for node in body:
            starts = [node.lineno, *(mark.lineno for mark in getattr(node, "decorator_list", []))]
            if not min(starts) <= line <= (node.end_lineno or 0):
                continue
            match node:
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                    return name
                case ast.ClassDef(name=name):
                    return around([part for part in node.body if not isinstance(part, ast.Assign)], line) or name
                case ast.Assign(targets=[ast.Name(id=name)]):
                    return name
                case ast.If() | ast.Try():
                    return around(node.body + node.orelse, line)
        return ""

    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(source)
    return (around(module.body, line) for line in lines)


def names_to_change(runner: Path, task: answered.Task, path: str) -> set[str]:
    """Empty if the fix changes only lines that have no name, such as imports. Then the file has to be named."""
    if path.endswith(".py"):
        return set(python_names((task.tree / path).read_text(errors="replace"), task.lines[path])) - {""}
    files = task.context(runner, "--signals", "--file", path)["files"]
    pieces = [piece for file in files if file["path"] == path for piece in file["pieces"]]
    changed = [piece for piece in pieces if any(piece["first"] <= line <= piece["last"] for line in task.lines[path])]
    return {piece["name"] for piece in changed if re.fullmatch(r"\S+", piece["name"])}


def listed(look: str, path: str) -> set[str] | None:
    """The names under `path` in the map. The task's own text does not count."""
    entry = re.search(rf"^{re.escape(path)} \(\d+\).*\n((?: .*\n)*)", look.rpartition("\n# Map\n")[2], re.MULTILINE)
    return {re.sub(r"(:|\(\d+\))$", "", name) for name in entry[1].split()} if entry else None


def main() -> None:
    parser = answered.options(__doc__)
    parser.add_argument("-v", "--verbose", action="store_true", help="list the misses")
    args = parser.parse_args()
    tokens, some, every = [], [], []
    for task in answered.tasks(args):
        look = task.context(args.runner, "--look")
        hits = {}
        for path in task.lines:
            names = listed(look["prompt"] + "\n", path)
            for name in names_to_change(args.runner, task, path) or {""}:
                hits[f"{path}::{name}"] = names is not None and name in {"", *names}
        tokens.append(look["tokens"])
        some.append(any(hits.values()))
        every.append(all(hits.values()))
        if args.verbose and not every[-1]:
            print(task.text.splitlines()[0][:60], "misses", *(name for name, hit in hits.items() if not hit))
    print(f"{len(tokens)} tasks; the median look has {statistics.median(tokens):.0f} tokens")
    print(
        f"it names a function to change in {statistics.mean(some):.1%}, and all of them in {statistics.mean(every):.1%}"
    )


if __name__ == "__main__":
    main()
