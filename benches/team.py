"""A team on one machine: PostgreSQL, a remote, a scripted model, a person who adds tasks, and workers."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import harness
import scripted

# Every reply is billed at its worst case, so that the day's limit leaves no slack for a mistake to hide in.
REPLY_TOKENS = 1000
CENTS_A_CALL = 1
SETTINGS = f"""model = "anthropic/scripted"
[models."anthropic/scripted"]
input_price = 0
output_price = {CENTS_A_CALL * 10_000 / REPLY_TOKENS}
max_output = {REPLY_TOKENS}
[copy]
parallel = true
[limits]
attempts = 50
"""
CODE = "add() {\n    echo $(($1 - $2))\n}\n"
TEST = """. ./calc.sh
[ -z "$1" ] || sleep "$1"
echo "TAP version 13"; echo 1..1
[ "$(add 2 3)" = 5 ] || { echo "not ok 1 - add sums"; exit 1; }
echo "ok 1 - add sums"
"""


def fixed_line(case: int) -> str:
    return f"    echo $(($1 + $2)) # case {case}"


def options(description: str | None) -> argparse.ArgumentParser:
    parser = harness.options(description)
    installed = harness.CHECKOUT / "target/tmp/postgres/bin"
    parser.add_argument("--postgres", type=Path, default=installed, help="its programs; see .ci/install-postgres")
    return parser


def free_port(host: str) -> int:
    with socket.create_server((host, 0)) as probe:
        return int(probe.getsockname()[1])


def until(happened: Callable[[], bool], seconds: float, what: str) -> None:
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {seconds:.0f} s, still waiting for {what}")
        time.sleep(1)


class Postgres:
    def __init__(self, programs: Path, folder: Path, host: str) -> None:
        self.programs, self.folder, self.host, self.port = programs.resolve(), folder, host, free_port(host)
        self.url = f"postgres://runner@{host}:{self.port}/postgres?sslmode=disable"
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        folder.mkdir()
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "--no-sync", "--auth=trust", "--username=runner", "--encoding=UTF8", "--locale=C", "data")
        with (folder / "data/pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet trust\n")

    def run(self, program: str, *args: str) -> str:
        command = [str(self.programs / program), *args]
        env = harness.environment(self.folder) | {"PGOPTIONS": "-c search_path=runner"}
        return subprocess.check_output(command, cwd=self.folder, env=env, user=self.user, text=True)

    def start(self) -> None:
        settings = f"-h {self.host} -p {self.port} -k '' -c max_connections=200"
        self.run("pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", settings)

    def crash(self) -> None:
        """No checkpoint is made, so the next start replays the log."""
        self.run("pg_ctl", "stop", "--wait", "-D", "data", "-m", "immediate")

    def numbers(self, sql: str) -> list[int]:
        return [int(field) for field in re.findall(r"\d+", self.run("psql", "-XAtc", sql, self.url))]


class Team:
    def __init__(self, args: argparse.Namespace, folder: Path, host: str, stack: ExitStack) -> None:
        self.runner, self.folder, self.stack = args.runner, folder, stack
        self.calls: Counter[int] = Counter()
        self.before_repeated_call: Callable[[int], None] = lambda _: None
        self.counting = threading.Lock()
        self.database = Postgres(args.postgres, folder / "postgres", host)
        self.database.start()
        stack.callback(self.database.crash)
        self.variables = stack.enter_context(scripted.serving(self.answer, host, REPLY_TOKENS))
        self.variables["RUNNER_DB"] = self.database.url
        self.bare, self.clone = folder / "shop.git", folder / "shop"
        self.remote = self.serve_remote(host)

    def serve_remote(self, host: str) -> str:
        (self.clone / ".runner").mkdir(parents=True)
        (self.clone / "calc.sh").write_text(CODE)
        (self.clone / "test.sh").write_text(TEST)
        (self.clone / ".runner/config.toml").write_text('[test]\ncommand = "sh test.sh"\n')
        self.git(self.clone, "init", "-qb", "main")
        self.git(self.clone, "add", "-A")
        self.git(self.clone, "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start")
        self.git(self.folder, "clone", "-q", "--bare", "-c", "core.logAllRefUpdates=true", "shop", "shop.git")
        port = free_port(host)
        daemon = Path(self.git(self.folder, "--exec-path").strip(), "git-daemon")
        serving = [f"--listen={host}", f"--port={port}", f"--base-path={self.folder}", "--export-all"]
        self.spawn([str(daemon), *serving, "--enable=receive-pack", str(self.bare)], "remote")
        remote = f"git://{host}:{port}/shop.git"
        self.git(self.clone, "remote", "add", "origin", remote)
        time.sleep(1)
        return remote

    def answer(self, request: Any) -> str:
        case = int(re.findall(r"in case (\d+)", json.dumps(request))[0])
        with self.counting:
            self.calls[case] += 1
        if self.calls[case] > 1:
            self.before_repeated_call(case)
        edit = f"<old>\n{CODE.splitlines()[1]}\n</old>\n<new>\n{fixed_line(case)}\n</new>"
        return f'<edit path="calc.sh">\n{edit}\n</edit>\n<finish status="done">Mended.</finish>\n'

    def git(self, folder: Path, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=folder, env=harness.environment(self.folder), text=True)

    def environment(self, name: str) -> dict[str, str]:
        """Each name has a home of its own, and so its own settings, clones and caches."""
        settings = self.folder / name / ".config/runner/config.toml"
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(f"{SETTINGS}day_usd = 1000\n")
        return harness.environment(self.folder / name) | self.variables

    def spawn(self, command: Sequence[str], name: str) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("ab") as log:
            child = subprocess.Popen(command, cwd=self.folder, env=self.environment(name), stdout=log, stderr=log)
        self.stack.callback(child.wait)
        self.stack.callback(child.kill)
        return child

    def worker(self, name: str, *flags: str, within: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        return self.spawn([*within, str(self.runner), "run", "--repo", self.remote, *flags], name)

    def add(self, tasks: int, test: Callable[[int], str | None] = lambda _: None) -> None:
        """On an empty queue, each task's id is the number of its case."""
        lines = (
            json.dumps({"description": f"add() is wrong in case {case}", "test": test(case), "max_calls": 1})
            for case in range(1, tasks + 1)
        )
        command, env = [self.runner, "add", "--from", "-"], self.environment("person")
        ids = subprocess.check_output(command, input="\n".join(lines), cwd=self.clone, env=env, text=True)
        assert ids.split() == [str(case) for case in range(1, tasks + 1)]

    def limit_day(self, cents: int) -> None:
        # Half a cent keeps rounding away from the limit.
        command: harness.Command = [self.runner, "limits", "--day-usd", str((cents + 0.5) / 100)]
        subprocess.check_output(command, cwd=self.clone, env=self.environment("person"))

    def count(self, condition: str) -> int:
        return self.database.numbers(f"SELECT count(*) FROM tasks WHERE {condition}")[0]


@contextmanager
def assembled(args: argparse.Namespace, host: str = "127.0.0.1") -> Iterator[Team]:
    """After a failure the folder stays, for the workers' logs."""
    folder = Path(tempfile.mkdtemp(prefix="runner-team-"))
    folder.chmod(0o755)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    print(f"working in {folder}", flush=True)
    with ExitStack() as stack:
        yield Team(args, folder, host, stack)
    shutil.rmtree(folder)
