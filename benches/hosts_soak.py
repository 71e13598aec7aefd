#!/usr/bin/env python3
"""Works a shared queue on four hosts, through kills, a freeze, a partition and a crash of the database.

It needs root and iproute2. The hosts are network namespaces, on a bridge inside one more, so the machine's own network
is not touched. The day's limit first pays for only nine tenths of the tasks, and is raised once all work has stopped.
"""

from __future__ import annotations

import argparse
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import team

HOSTS = range(4)
HUB = "10.77.0.1"
# Longer than a lease.
OUTAGE_SECONDS = 40
TASKS_FOR_EACH_KILL = 50


def ip(words: str) -> None:
    subprocess.run(["ip", *words.split()], check=True)


def namespace(host: int) -> str:
    return f"runner-soak-{os.getpid()}-{host}"


def make_network(stack: ExitStack) -> None:
    for command in ["link set lo up", "link add hub type bridge", f"addr add {HUB}/24 dev hub", "link set hub up"]:
        ip(command)
    for host in HOSTS:
        name = namespace(host)
        ip(f"netns add {name}")
        stack.callback(ip, f"netns delete {name}")
        ip(f"link add cable{host} type veth peer name eth0 netns {name}")
        ip(f"link set cable{host} master hub up")
        for command in ["link set lo up", f"addr add 10.77.0.{10 + host}/24 dev eth0", "link set eth0 up"]:
            ip(f"-n {name} {command}")


class Soak:
    def __init__(self, ours: team.Team, tasks: int) -> None:
        self.team, self.tasks, self.random, self.kills = ours, tasks, random.Random(1), 0
        self.paid_again: list[int] = []
        self.unchecked: list[int] = []
        ours.before_repeated_call = self.check_repeated_call
        self.day_cents = tasks * 9 // 10 * team.CENTS_A_CALL
        ours.add(tasks)
        ours.limit_day(self.day_cents)
        self.workers = [self.start(host) for host in HOSTS]

    def start(self, host: int) -> subprocess.Popen[bytes]:
        return self.team.worker(f"host-{host}", "--forever", "-j2", within=["ip", "netns", "exec", namespace(host)])

    def check_repeated_call(self, task: int) -> None:
        """A second call is right only if the first one's reply never reached the database."""
        try:
            sql = f"SELECT count(reply) FROM exchanges WHERE task_id = {task}"
            self.paid_again += [task] * self.team.database.numbers(sql)[0]
        except subprocess.CalledProcessError:
            self.unchecked.append(task)

    def done(self) -> int:
        assert all(worker.poll() is None for worker in self.workers), "a worker has exited by itself"
        return self.team.count("finished_at IS NOT NULL")

    def reach(self, done: int) -> None:
        team.until(lambda: self.done() >= done, 900, f"{done} finished tasks")

    def restart(self, host: int) -> None:
        self.workers[host].kill()
        self.workers[host].wait()
        self.workers[host] = self.start(host)

    def outage(self, what: str) -> None:
        before = self.done()
        time.sleep(OUTAGE_SECONDS)
        print(f"{what} at {before} tasks; the others finished {self.done() - before} meanwhile", flush=True)

    def partition(self) -> None:
        ip("link set cable0 down")
        self.outage("host 0 was cut off")
        ip("link set cable0 up")

    def freeze(self) -> None:
        self.workers[1].send_signal(signal.SIGSTOP)
        self.outage("host 1 was frozen")
        self.workers[1].send_signal(signal.SIGCONT)

    def crash_database(self) -> None:
        print(f"the database crashes at {self.done()} tasks", flush=True)
        self.team.database.crash()
        time.sleep(5)
        self.team.database.start()

    def work_through_faults(self) -> None:
        """Hosts 0 and 1 are never killed here, so they must get over each fault by themselves."""
        kills = max(3, self.tasks // TASKS_FOR_EACH_KILL)
        faults = {kills // 8: self.partition, kills * 3 // 8: self.crash_database, kills * 6 // 8: self.freeze}
        for step in range(kills):
            self.reach(self.tasks * 7 // 10 * step // kills + 8)
            faults.get(step, lambda: None)()
            time.sleep(self.random.uniform(0.5, 2))
            self.restart(self.random.choice(HOSTS[2:]))
            self.kills += 1

    def meet_the_limit(self) -> None:
        ours = self.team
        working = "state = 'running' OR (state = 'queued' AND coalesce(reason::text, '') NOT LIKE '%daily-limit%')"
        team.until(lambda: ours.count(working) == 0, 3600, "the day's limit to stop all work")
        spent = ours.calls.total() * team.CENTS_A_CALL
        print(f"work stopped at {self.done()} tasks, with {spent} of {self.day_cents} cents billed", flush=True)
        assert spent <= self.day_cents and self.done() < self.tasks
        ours.limit_day(self.day_cents * 2)
        for host in HOSTS:
            self.restart(host)

    def check(self) -> None:
        ours, cases = self.team, range(1, self.tasks + 1)
        assert ours.count("state = 'succeeded' AND verdict = 'proven'") == self.tasks
        sql = "SELECT task_id FROM attempts WHERE state = 'succeeded' ORDER BY 1"
        assert ours.database.numbers(sql) == list(cases), "a task finished twice"
        assert not self.paid_again and not self.unchecked, (self.paid_again, self.unchecked)
        listed = ours.git(ours.bare, "for-each-ref", "--format=%(refname:short) %(parent)", "refs/heads/runner/")
        base = ours.git(ours.bare, "rev-parse", "main").strip()
        assert sorted(listed.splitlines()) == sorted(f"runner/{case} {base}" for case in cases)
        for case in cases:
            assert len((ours.bare / f"logs/refs/heads/runner/{case}").read_text().splitlines()) == 1, case
            assert team.fixed_line(case) + "\n" in ours.git(ours.bare, "show", f"runner/{case}:calc.sh"), case
        resumed, repeated = ours.count("tries > 1"), ours.calls.total() - self.tasks
        print(f"{self.tasks} tasks finished once, each with one branch that was pushed once, after {self.kills} kills")
        print(f"{resumed} were taken up again; {repeated} calls were repeated, none of them with a stored reply")


def soak(args: argparse.Namespace) -> None:
    with ExitStack() as stack:
        make_network(stack)
        run, started = Soak(stack.enter_context(team.assembled(args, HUB)), args.tasks), time.monotonic()
        run.work_through_faults()
        run.meet_the_limit()
        run.reach(args.tasks)
        print(f"the queue was empty after {time.monotonic() - started:.0f} s", flush=True)
        run.check()


if __name__ == "__main__":
    parser = team.options(__doc__)
    parser.add_argument("--tasks", type=int, default=2000)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        os.execvp("unshare", ["unshare", "--net", sys.executable, *sys.argv, "--isolated"])
    soak(arguments)
