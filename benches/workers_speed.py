#!/usr/bin/env python3
"""How much faster many workers drain a shared queue than one does, when the tests sleep.

There are as many tasks for each worker in both runs, and the rates are compared. Workers start with empty homes, so the
time includes cloning. Each task has its own test command, so no test run is reused.
"""

from __future__ import annotations

import argparse
import time

import team


def tasks_a_second(args: argparse.Namespace, workers: int) -> float:
    tasks: int = args.tasks * workers
    with team.assembled(args) as ours:
        ours.add(tasks, lambda case: f"sh test.sh {args.sleep} {case}")
        started = time.monotonic()
        statuses = [worker.wait() for worker in [ours.worker(f"worker-{n}") for n in range(workers)]]
        took = time.monotonic() - started
        assert set(statuses) == {0}, statuses
        assert ours.count("state = 'succeeded' AND verdict = 'proven'") == ours.calls.total() == tasks
    print(f"{workers:2} at once: {tasks} tasks in {took:.1f} s", flush=True)
    return tasks / took


def main() -> None:
    parser = team.options(__doc__)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--tasks", type=int, default=2, help="for each worker")
    parser.add_argument("--sleep", type=float, default=30, help="seconds for each test run; a task has four")
    args = parser.parse_args()
    many, one = tasks_a_second(args, args.workers), tasks_a_second(args, 1)
    print(f"{args.workers} workers are {many / one:.1f} times as fast as one")


if __name__ == "__main__":
    main()
