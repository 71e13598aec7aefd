#!/usr/bin/env python3
"""The review at 100,000 tasks beside 100, and a page with a 10,000-line diff beside one with 2 lines in Chromium."""

from __future__ import annotations

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import harness
from queue_speed import User

# Of every ten tasks, two are staged, one failed, one is queued and six succeeded. All ended within a day.
MIX = """
UPDATE tasks SET state = CASE id % 10 WHEN 0 THEN 'staged' WHEN 1 THEN 'staged' WHEN 2 THEN 'failed'
                                      WHEN 3 THEN 'queued' ELSE 'succeeded' END,
    finished_at = iif(id % 10 = 3, NULL, finished_at - (:tasks - id) * 500)
"""
SPENDING = """
INSERT INTO spending (task_id, at, model, state, tokens, usd)
SELECT id, finished_at, 'model', 'settled', 1000, 0.01 FROM tasks WHERE finished_at
"""


def with_history(user: User, tasks: int) -> User:
    with closing(sqlite3.connect(user.home / ".local/share/runner/tasks.db")) as queue, queue:
        queue.execute(MIX, {"tasks": tasks})
        queue.execute(SPENDING)
    return user


@contextmanager
def serving(user: User) -> Iterator[Callable[[str], str]]:
    """Gives the address of a page, with the token."""
    command: harness.Command = [user.runner, "serve", "--port", "0"]
    with subprocess.Popen(command, env=user.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().decode().strip()
            yield lambda path: address.replace("/?", f"{path}?")
        finally:
            server.terminate()


def fetch(address: str) -> harness.Cost:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    started = time.perf_counter()
    with opener.open(address) as page:
        page.read()
    return harness.Cost(time.perf_counter() - started, 0, 0)


def compare(name: str, rounds: int, small: Callable[[], harness.Cost], large: Callable[[], harness.Cost]) -> None:
    few, many = (cost.seconds * 1000 for cost in harness.side_by_side(rounds, small, large))
    print(f"  {name}: {few:.2f} ms and {many:.2f} ms, ratio {many / few:.2f}")


def at_scale(small: User, large: User) -> None:
    with serving(small) as few, serving(large) as many:
        for name, path in [("inbox", "/"), ("task page", "/tasks/50"), ("tasks page", "/tasks")]:
            compare(name, 301, partial(fetch, few(path)), partial(fetch, many(path)))
    for args in [["list"], ["list", "--all"], ["show", "50"]]:
        compare(" ".join(args), 31, partial(small.run, *args), partial(large.run, *args))
    for args in [["stats"], ["list", "absent"]]:
        compare(f"{' '.join(args)} (reads every task)", 3, partial(small.run, *args), partial(large.run, *args))


def long_diff(user: User, chromium: str) -> None:
    for lines in [2, 10_000]:
        code = "".join(f"value_{n} = compute({n}, scale=2)\n" for n in range(lines))
        (user.home / "reply").write_text(f'<create path="a.py">\n{code}</create>\n<finish status="done">ok</finish>')
        user.run("add", f"{lines} lines", "--no-test", "--reply", user.home / "reply", "--run")
    browser = [chromium, "--headless", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    with serving(user) as address:
        short, long = ([*browser, "--screenshot", address(f"/tasks/{task}")] for task in [1, 2])
        trials = (partial(harness.cost, command, user.home, user.env) for command in [short, long])
        compare("start, load and paint", 7, *trials)


def main() -> None:
    runner = harness.options(__doc__).parse_args().runner
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {tasks: User(runner, Path(scratch, str(tasks))).fill(tasks) for tasks in [100, 100_000]}
        print("100 and 100,000 tasks, all of the last day")
        at_scale(*(with_history(user, tasks) for tasks, user in sizes.items()))
        if chromium := shutil.which("chromium"):
            print("A diff of 2 and of 10,000 lines in Chromium")
            long_diff(User(runner, Path(scratch, "diffs")), chromium)
        else:
            print("The long diff is not measured: chromium is not on PATH")


if __name__ == "__main__":
    main()
