"""What the benchmarks share: their options, a clean home, the Django source release, and timing side by side."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--runner", type=lambda path: Path(path).resolve(), default=CHECKOUT / "target/release/runner")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "runner-benches"), help="downloads")
    return parser


def environment(home: Path | str) -> dict[str, str]:
    """No key, no settings and no queue of the person who runs the benchmark."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}


def django(work: Path) -> Path:
    """The Django 5.2 source release, downloaded on first use."""
    folder = work / "django-5.2"
    if not folder.exists():
        work.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=work) as download:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "django"]
            subprocess.run([*pip, "-d", download, "django==5.2"], check=True)
            with tarfile.open(next(Path(download).iterdir())) as archive:
                archive.extractall(Path(download, "unpacked"), filter="data")
            next(Path(download, "unpacked").iterdir()).rename(folder)
    return folder


def cost(command: Command, cwd: Path, env: Mapping[str, str], accept: Sequence[int] = (0,)) -> Cost:
    """Output goes to a file, since ripgrep stops early when it sees /dev/null."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        child = subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        _, status, used = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in accept:
            output.seek(0)
            sys.exit(f"{command} exited with {child.returncode}: {output.read()[-500:].decode(errors='replace')}")
    return Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def side_by_side(rounds: int, *trials: Callable[[], Cost]) -> list[Cost]:
    """The median of each trial. They take turns, so that a busy moment hits all alike."""
    return [
        Cost(
            statistics.median(one.seconds for one in costs),
            statistics.median(one.cpu_seconds for one in costs),
            max(one.megabytes for one in costs),
        )
        for costs in zip(*([trial() for trial in trials] for _ in range(rounds)), strict=True)
    ]
