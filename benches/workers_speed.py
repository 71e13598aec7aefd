"""How much faster many workers drain a shared queue than one does, when the tests sleep.

Both get the same tasks, and start with empty homes: the time includes cloning. Each task has its own test command, so
no test run is reused.
"""

from __future__ import annotations

import argparse
import time

import team


def seconds(args: argparse.Namespace, workers: int) -> float:
    with team.assembled(args) as ours:
        ours.add(args.tasks, lambda case: f"sh test.sh {args.sleep} {case}")
        started = time.monotonic()
        statuses = [worker.wait() for worker in [ours.worker(f"worker-{n}") for n in range(workers)]]
        took = time.monotonic() - started
        assert set(statuses) == {0}, statuses
        assert ours.count("state = 'succeeded' AND verdict = 'proven'") == ours.calls.total() == args.tasks
    print(f"{workers:2} at once: {took:.1f} s", flush=True)
    return took


def main() -> None:
    parser = team.options(__doc__)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--tasks", type=int, default=32)
    parser.add_argument("--sleep", type=float, default=15, help="seconds for each test run; a task has two")
    args = parser.parse_args()
    many, one = seconds(args, args.workers), seconds(args, 1)
    print(f"{args.workers} workers are {one / many:.1f} times as fast as one")


if __name__ == "__main__":
    main()
