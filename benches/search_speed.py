#!/usr/bin/env python3
"""`runner tool search` beside ripgrep on the Django 5.2 source release, printing the same matches."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from functools import partial

import harness

PATTERNS = ["get_queryset", r"def \w+_permission", r"class \w+\(.*Error\)", "(?i)deprecat", "ThisIsNowhere", "^import "]


def main() -> None:
    args = harness.options(__doc__).parse_args()
    tree = harness.django(args.work)
    print(f"{'pattern':24}{'matches':>8}{'ripgrep':>10}{'runner':>10}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as home:
        env = harness.environment(home)
        for pattern in PATTERNS:
            commands: list[harness.Command] = [
                ["rg", "--line-number", "--hidden", pattern],
                [args.runner, "tool", "search", pattern, "--limit", "0"],
            ]
            printed = [
                subprocess.run(command, cwd=tree, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
                for command in commands
            ]
            theirs, ours = ({tuple(line.split(b":", 2)[:2]) for line in done.stdout.splitlines()} for done in printed)
            if theirs != ours:
                sys.exit(f"the matches of {pattern} differ: {sorted(theirs ^ ours)[:5]}")
            peer, own = harness.side_by_side(31, *(partial(harness.cost, one, tree, env, (0, 1)) for one in commands))
            times = f"{peer.seconds * 1000:8.0f}ms{own.seconds * 1000:8.0f}ms"
            print(f"{pattern:24}{len(ours):8}{times}{own.seconds / peer.seconds:7.2f}")


if __name__ == "__main__":
    main()
