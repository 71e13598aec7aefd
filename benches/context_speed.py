#!/usr/bin/env python3
"""The time to a finished prompt or look beside one ripgrep pass, on the Django 5.2 source release and on ten copies of it."""

from __future__ import annotations

import shutil
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import harness

TASKS = {
    "a function": "QuerySet.bulk_create() puts the field's name, not its db_column, in the ON CONFLICT clause",
    "plain words": "The admin forgets the chosen filters after an object is saved and the list is shown again",
    "a trace": (
        "Rendering a date crashes\n"
        'File "/srv/venv/lib/site-packages/django/template/defaultfilters.py", line 790, in date\n'
        'File "/srv/venv/lib/site-packages/django/utils/dateformat.py", line 50, in format\n'
        "TypeError: The format for date objects may not contain time-related format specifiers (found 'H')."
    ),
}


def first_run(command: harness.Command, tree: Path) -> harness.Cost:
    with tempfile.TemporaryDirectory() as home:
        return harness.cost(command, tree, harness.environment(home))


def measure(runner: Path, tree: Path, rounds: int) -> float:
    """Prints a row for each task, and returns the seconds of all their repeats."""
    total = 0.0
    with tempfile.TemporaryDirectory() as home:
        env = harness.environment(home)
        for (name, task), wanted in product(TASKS.items(), ["--prompt", "--look"]):
            command: harness.Command = [runner, "context", task, "--no-test", wanted]
            peer, first, repeat = harness.side_by_side(
                rounds,
                partial(harness.cost, ["rg", "--line-number", "get_queryset"], tree, env),
                partial(first_run, command, tree),
                partial(harness.cost, command, tree, env),
            )
            times = "".join(f"{c.seconds * 1000:7.0f}ms{c.seconds / peer.seconds:5.1f}x" for c in (first, repeat))
            print(f"{tree.name:18}{name:12}{wanted:9}{peer.seconds * 1000:6.0f}ms{times}{first.megabytes:6.0f} MB")
            total += repeat.seconds
    return total


def main() -> None:
    args = harness.options(__doc__).parse_args()
    tree, tenfold = harness.django(args.work), args.work / "django-ten-times"
    for copy in range(10):
        if not (tenfold / f"copy{copy}").exists():
            shutil.copytree(tree, tenfold / f"copy{copy}")
    print(f"{'tree':18}{'task':21}{'ripgrep':>8}{'first run':>15}{'repeat':>15}{'memory':>9}")
    once = measure(args.runner, tree, 9)
    print(f"ten times the tree takes {measure(args.runner, tenfold, 3) / once:.1f} times as long")


if __name__ == "__main__":
    main()
