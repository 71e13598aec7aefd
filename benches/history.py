#!/usr/bin/env python3
"""Is the right code in the prompt? Scores `runner context` on the history of any git repository.

Each recent commit that changes a few source files is a case: its message is the task, its parent is the project, and
the lines that it changed are the answer. The peer is BM25 over whole files. The repository is only read.
"""

import argparse
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|rs|go|java|kt|rb|php|cs|swift|c|cc|cpp|h)$")
TEST = re.compile(r"(^|/)(tests?|testing|__tests__|spec|testdata)/|(^|/)test_|[._-](test|spec)s?\.\w+$")
ASIDE = re.compile(r"(^|/)(docs?|examples?|bench\w*|vendor|dist)/")
CHORE = re.compile(
    r"^(docs?|chore|style|ci|build|tests?|deps|release|bump|revert|v?\d+\.\d)\b|typo|lint|clippy", re.IGNORECASE
)
TRAILER = re.compile(r"^[\w-]+-by:.*$", re.IGNORECASE | re.MULTILINE)
COMMENT = re.compile(r"\s*(//|/\*|\*|# |$)")
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+\\].*\n)*)", re.MULTILINE)
MOST_FILES, MOST_LINES = 3, 60
# Characters of code that count, and the tokens asked for. Generous, so that the estimate of a token decides nothing.
BUDGETS = {32_000: 11_000, 64_000: 22_000}


@dataclass(frozen=True)
class Case:
    commit: str
    task: str
    lines: dict[str, set[int]]
    tests: list[str]


@dataclass(frozen=True)
class Answer:
    files: list[str]
    snippets: list[tuple[str, int, int]]
    tokens: int = 0


def git(repo: Path, *args: str) -> str:
    command = ["git", "-C", str(repo), "-c", "core.quotePath=false", *args]
    return subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace")


def changed_lines(repo: Path, commit: str, path: str) -> set[int]:
    """The old lines that a commit replaced or added after, leaving out comments and Rust's inline tests."""
    code = re.split(r"^#\[cfg\(test\)\]\s+mod \w+ \{", git(repo, "show", f"{commit}~:{path}"), flags=re.MULTILINE)[0]
    lines: set[int] = set()
    for start, count, body in HUNK.findall(git(repo, "diff", "-U0", f"{commit}~", commit, "--", path)):
        if not all(COMMENT.match(line[1:]) for line in body.splitlines()):
            first = max(int(start), 1)
            lines.update(range(first, first + max(int(count or 1), 1)))
    return {line for line in lines if line <= code.count("\n")}


def cases(repo: Path, revision: str) -> Iterator[Case]:
    """Newest first."""
    log = git(repo, "log", "--no-merges", "--no-renames", "--name-status", "--format=%x01%H%x02%B%x02", revision, "--")
    for entry in log.split("\x01")[1:]:
        commit, message, listing = entry.split("\x02")
        changes = [(line[0], line[2:]) for line in listing.splitlines() if line]
        tests = [path for status, path in changes if TEST.search(path) and status != "D"]
        sources = [(s, p) for s, p in changes if SOURCE.search(p) and not TEST.search(p) and not ASIDE.search(p)]
        task = TRAILER.sub("", message).strip()
        if len(task.split()) < 4 or CHORE.search(task.splitlines()[0]):
            continue
        if len(sources) <= MOST_FILES and all(status == "M" for status, _ in sources):
            lines = {path: found for _, path in sources if (found := changed_lines(repo, commit, path))}
            if 0 < sum(map(len, lines.values())) <= MOST_LINES:
                yield Case(commit, task, lines, tests)


def ask_runner(runner: Path, tree: Path, task: str, options: list[str]) -> Answer:
    command = [str(runner), "-C", str(tree), "--db", str(tree.parent / "tasks.db"), "context", "-", "--json", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC", "OPENAI", "RUNNER"))}
    done = subprocess.run(command, input=task, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"runner context failed: {done.stderr.strip()[-300:]}")
    found = json.loads(done.stdout)
    snippets = [(snippet["path"], snippet["first_line"], snippet["last_line"]) for snippet in found["snippets"]]
    return Answer([file["path"] for file in found["files"]], snippets, found["tokens"])


@cache
def words(text: str) -> Counter[str]:
    """Cached, since most files are the same from one commit to the next."""
    return Counter(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text))


def ask_bm25(tree: Path, task: str) -> Answer:
    """Whole source files, tests left out."""
    paths = [p for p in git(tree, "ls-files").splitlines() if SOURCE.search(p) and not TEST.search(p)]
    files = {p: words(p + " " + (tree / p).read_text(errors="replace")) for p in paths if (tree / p).is_file()}
    mean = statistics.mean(counts.total() for counts in files.values())
    holders = {word: sum(word in counts for counts in files.values()) for word in words(task)}
    rarity = {word: math.log(1 + (len(files) - n + 0.5) / (n + 0.5)) for word, n in holders.items()}

    def score(path: str) -> float:
        damping = 1.2 * (0.25 + 0.75 * files[path].total() / mean)
        return sum(idf * files[path][word] / (files[path][word] + damping) for word, idf in rarity.items())

    best = sorted(files, key=score, reverse=True)[:50]
    return Answer(best, [(path, 1, sys.maxsize) for path in best])


def covers(answer: Answer, tree: Path, case: Case, room: float) -> bool:
    """Whether the best snippets that fit in `room` characters hold every changed line."""
    shown: set[tuple[str, int]] = set()
    for path, first, last in answer.snippets:
        lines = (tree / path).read_text(errors="replace").split("\n")[first - 1 : last]
        cost = sum(len(line) + 1 for line in lines) + len(path) + 12
        if cost <= room:
            room -= cost
            shown.update((path, first + offset) for offset in range(len(lines)))
    return all((path, line) in shown for path, lines in case.lines.items() for line in lines)


def marks(answers: dict[int, Answer], tree: Path, case: Case) -> dict[str, bool]:
    files = answers[max(answers)].files
    found = {"top1": bool(case.lines.keys() & files[:1]), "top5": case.lines.keys() <= set(files[:5])}
    return found | {f"{room // 1000}k": covers(answer, tree, case, room) for room, answer in answers.items()}


def percentages(rows: list[dict[str, bool]]) -> dict[str, float]:
    return {name: round(100 * statistics.mean(row[name] for row in rows), 1) for name in rows[0]}


def from_messages(runner: Path, tree: Path, chosen: Iterator[Case], verbose: bool) -> None:
    ours, peers = [], []
    for case in chosen:
        git(tree, "checkout", "-qf", f"{case.commit}~")
        options = {room: ["--no-test", "--budget", str(tokens)] for room, tokens in BUDGETS.items()}
        ours.append(marks({room: ask_runner(runner, tree, case.task, options[room]) for room in BUDGETS}, tree, case))
        peers.append(marks(dict.fromkeys(BUDGETS, ask_bm25(tree, case.task)), tree, case))
        if verbose and not all(ours[-1].values()):
            print(case.commit[:10], "misses", *(name for name, hit in ours[-1].items() if not hit))
    if not ours:
        sys.exit("no commit makes a case")
    our, peer = percentages(ours), percentages(peers)
    print(f"{len(ours)} cases\nrunner {our}\nBM25   {peer}")
    print("ratio ", {name: round(our[name] / peer[name], 2) for name in our if peer[name]})


def with_failing_tests(tree: Path, found: Iterator[Case], template: str) -> Iterator[tuple[Case, str]]:
    """The cases whose own tests fail before the commit and pass after it, each left checked out with those tests."""
    for case in found:
        files = [path for path in case.tests if SOURCE.search(path)]
        command = template.replace("{tests}", shlex.join(files))
        if not files:
            continue
        git(tree, "checkout", "-qf", case.commit)
        if subprocess.run(command, shell=True, cwd=tree, capture_output=True, check=False).returncode == 0:
            git(tree, "checkout", "-qf", f"{case.commit}~")
            git(tree, "checkout", "-q", case.commit, "--", *case.tests)
            if subprocess.run(command, shell=True, cwd=tree, capture_output=True, check=False).returncode != 0:
                yield case, command


def from_tests(runner: Path, tree: Path, chosen: Iterator[tuple[Case, str]], verbose: bool) -> None:
    hits, tokens = [], []
    for case, command in chosen:
        answer = ask_runner(runner, tree, case.task.splitlines()[0], ["--test", command])
        hits.append(covers(answer, tree, case, math.inf))
        tokens.append(answer.tokens)
        if verbose:
            print(case.commit[:10], "has the fix" if hits[-1] else "misses", answer.tokens, "tokens")
    if not hits:
        sys.exit("no commit has tests that fail before it and pass after it")
    median = statistics.median(tokens)
    print(f"{len(hits)} cases: the fix is in {sum(hits)} prompts; median {median:.0f} tokens, least {min(tokens)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runner", type=Path, help="the release binary")
    parser.add_argument("repository", help="a path or an address that git can clone")
    parser.add_argument("--revision", default="HEAD", help="the newest commit to use")
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--test", metavar="CMD", help="add each commit's tests and run this; {tests} is their files")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the misses")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tree, runner = Path(scratch, "tree"), args.runner.resolve()
        try:
            git(Path.cwd(), "clone", "-q", "--", args.repository, str(tree))
            revision = git(tree, "rev-parse", "--verify", args.revision).strip()
            print(args.repository, "at", revision[:10])
            found = cases(tree, revision)
            if args.test:
                from_tests(runner, tree, islice(with_failing_tests(tree, found, args.test), args.cases), args.verbose)
            else:
                from_messages(runner, tree, islice(found, args.cases), args.verbose)
        except subprocess.CalledProcessError as error:
            sys.exit(error.stderr.decode(errors="replace").strip())


if __name__ == "__main__":
    main()
