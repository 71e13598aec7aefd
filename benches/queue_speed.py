#!/usr/bin/env python3
"""The queue at 100,000 tasks beside 100, `run -j 8` beside `-j 1`, and what an idle worker takes (Linux)."""

from __future__ import annotations

import itertools
import json
import os
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import harness

REPLY = '<edit path="a.txt">\n<old>\nwrong\n</old>\n<new>\nright\n</new>\n</edit>\n<finish status="done">ok</finish>'
NUMBERS = itertools.count()


class SlowProvider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(2)
        chunk = json.dumps({"choices": [{"index": 0, "delta": {"content": REPLY}, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class User:
    """An empty home, and so a queue of its own."""

    def __init__(self, runner: Path, home: Path) -> None:
        self.runner, self.home, self.env = runner, home, harness.environment(home)
        home.mkdir()
        (home / "reply").write_text(REPLY)

    def run(self, *args: str | Path, project: str = "project") -> harness.Cost:
        (self.home / project).mkdir(exist_ok=True)
        return harness.cost([self.runner, *args], self.home / project, self.env)

    def add_fix(self, *options: str | Path, project: str = "project") -> harness.Cost:
        (self.home / project).mkdir(exist_ok=True)
        (self.home / project / "a.txt").write_text("wrong\n")
        return self.run("add", f"fix {next(NUMBERS)}", "--test", "grep -q right a.txt", *options, project=project)

    def fill(self, tasks: int) -> User:
        """One task is really run; the others are copies of its rows."""
        self.add_fix("--reply", self.home / "reply", "--run")
        with closing(sqlite3.connect(self.home / ".local/share/runner/tasks.db")) as queue, queue:
            queue.execute("CREATE TEMP TABLE ids (n INTEGER)")
            queue.executemany("INSERT INTO ids VALUES (?)", ((n,) for n in range(2, tasks + 1)))
            for table in ["tasks", "attempts", "steps", "exchanges", "details", "patches"]:
                key = "id" if table == "tasks" else "task_id"
                names = [row[1] for row in queue.execute(f"PRAGMA table_info({table})")]
                values = ", ".join("n" if name == key else "NULL" if name == "id" else name for name in names)
                queue.execute(f"INSERT INTO {table} SELECT {values} FROM ids, {table} WHERE {key} = 1")
        return self

    def claim(self) -> harness.Cost:
        """Nothing claims without working, so this is `run` with one task that takes no time."""
        self.add_fix("--reply", self.home / "reply")
        return self.run("run")


def at_scale(small: User, large: User) -> None:
    trials: dict[str, Callable[[User], harness.Cost]] = {
        "claim and run": User.claim,
        "list": lambda user: user.run("list"),
        "show": lambda user: user.run("show", "50"),
        "add": User.add_fix,
    }
    for name, trial in trials.items():
        few, many = harness.side_by_side(31, partial(trial, small), partial(trial, large))
        times = f"{few.seconds * 1000:.1f} ms at 100 tasks, {many.seconds * 1000:.1f} ms at 100,000"
        print(f"{name}: {times}, ratio {many.seconds / few.seconds:.2f}")


def in_parallel(user: User) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), SlowProvider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    user.env |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "RUNNER_MODEL": "openai/slow"}
    seconds = []
    for jobs in ["1", "8"]:
        for project in range(8):
            user.add_fix(project=str(project))
        seconds.append(user.run("run", "-j", jobs).seconds)
    server.shutdown()
    print(f"eight projects: -j 1 {seconds[0]:.1f} s, -j 8 {seconds[1]:.1f} s, ratio {seconds[0] / seconds[1]:.1f}")


def idle(user: User, seconds: int = 20) -> None:
    user.run("schedule", "add", "nightly", "fix it", "--every", "12h")
    with subprocess.Popen([user.runner, "run", "--forever"], env=user.env, stderr=subprocess.DEVNULL) as worker:
        process = Path(f"/proc/{worker.pid}")

        def busy_seconds() -> float:
            return sum(int(stat.read_text().split()[0]) for stat in process.glob("task/*/schedstat")) / 1e9

        time.sleep(1)
        before = busy_seconds()
        time.sleep(seconds)
        share = (busy_seconds() - before) / seconds
        megabytes = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
        worker.terminate()
    print(f"idle worker over 100,000 tasks: {megabytes:.0f} MB, {share:.2%} of a core")


def main() -> None:
    runner = harness.options(__doc__).parse_args().runner
    with tempfile.TemporaryDirectory() as scratch:
        small, large, other = (User(runner, Path(scratch, name)) for name in ["small", "large", "other"])
        idle(large.fill(100_000))
        at_scale(small.fill(100), large)
        in_parallel(other)


if __name__ == "__main__":
    main()
