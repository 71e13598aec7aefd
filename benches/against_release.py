#!/usr/bin/env python3
"""Commands on a local queue of 10,000 tasks, beside the same commands of an earlier release."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
from queue_speed import User

TRIALS: dict[str, Callable[[User], harness.Cost]] = {
    "add": User.add_fix,
    "claim and run": User.claim,
    "run with nothing due": lambda user: user.run("run"),
    "list": lambda user: user.run("list"),
    "show": lambda user: user.run("show", "50"),
    "stats": lambda user: user.run("stats"),
}


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("earlier", type=lambda path: Path(path).resolve(), help="the earlier release's binary")
    parser.add_argument("--rounds", type=int, default=41)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for number, (name, trial) in enumerate(TRIALS.items()):
            binaries = {"old": options.earlier, "new": options.runner}
            users = [User(binary, Path(scratch, f"{age}{number}")).fill(10_000) for age, binary in binaries.items()]
            old, new = harness.side_by_side(options.rounds, *(partial(trial, user) for user in users))
            ratios = f"ratio {new.seconds / old.seconds:.2f}, of CPU time {new.cpu_seconds / old.cpu_seconds:.2f}"
            print(f"{name}: {old.seconds * 1000:.1f} ms before, {new.seconds * 1000:.1f} ms now, {ratios}")


if __name__ == "__main__":
    main()
