#!/usr/bin/env python3
"""Runs `runner` on bugs in released packages. Needs Python 3.11, Node.js, Cargo and git.

With no option it checks the machinery: whether the lines of the maintainers' fix are in the prompt, whether that fix
is proven, and whether three wrong replies are refused. With --model or --replies it counts the bugs that get fixed.
"""

from __future__ import annotations

import difflib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import harness
import released
import scripted
from released import Case

FINISH = '<finish status="done">Done.</finish>\n'
# How each language's tests are run without `runner`, to learn which sabotage breaks one.
PLAIN_TESTS = {
    "python": "PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=src python -m pytest --color=no -rf -p no:cacheprovider",
    "javascript": "for file in test/*.js; do node $file; done",
    "rust": "cargo test --no-fail-fast --tests",
}
SABOTAGE = [(" === ", " !== "), (" == ", " != "), (" is None", " is not None"), (" < ", " > "), (" && ", " || ")]
SABOTAGE += [("if not ", "if "), ("if !", "if "), ("if (", "if (!")]


@dataclass(frozen=True)
class Runner:
    binary: Path
    queue: Path
    env: dict[str, str]

    def run(self, *arguments: str | Path, stdin: str = "") -> str:
        command: list[str | Path] = [self.binary, "--db", self.queue, *arguments]
        done = subprocess.run(command, input=stdin, env=self.env, capture_output=True, text=True, check=False)
        if not done.stdout:
            sys.exit(f"runner {' '.join(map(str, arguments))} failed:\n{done.stderr}")
        return done.stdout

    def compare(self, cases: list[Case], replies: dict[str, str], *options: str) -> Any:
        tasks = [{"description": case.bug.task, "project": str(case.tree)} for case in cases]
        for task, case in zip(tasks, cases, strict=True):
            task.update({"reply": replies[case.bug.name]} if replies else {})
        lines = "\n".join(map(json.dumps, tasks))
        return json.loads(self.run("compare", "-", "--json", *options, stdin=lines))[0]


def reply(case: Case, files: dict[str, str]) -> str:
    """The reply that gives these files these texts, quoting as few lines as name one place."""
    parts = []
    for path, text in files.items():
        code = case.text(path)
        old, new = code.splitlines(keepends=True), text.splitlines(keepends=True)
        if not text:
            parts.append(f'<delete path="{path}"/>\n')
            continue
        for around in range(2, len(old) + 2):
            groups = difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(around)
            edits = [("".join(old[g[0][1] : g[-1][2]]), "".join(new[g[0][3] : g[-1][4]])) for g in groups]
            if all(code.count(before) == 1 for before, _ in edits):
                break
        for before, after in edits:
            before, after = before.removesuffix("\n"), after.removesuffix("\n")
            parts.append(f'<edit path="{path}">\n<old>\n{before}\n</old>\n<new>\n{after}\n</new>\n</edit>\n')
    return "".join(parts) + FINISH


def unseen_lines(case: Case, snippets: list[Any]) -> list[str]:
    """The places of the fix that the prompt lacks. An insertion needs one of the two lines around it."""
    missed = []
    for path, text in case.fixed.items():
        shown = {n for s in snippets if s["path"] == path for n in range(s["first_line"], s["last_line"] + 1)}
        for start, end, _ in released.differences(case.text(path), text):
            if not (shown >= set(range(start + 1, end + 1)) if end > start else shown & {start, start + 1}):
                missed.append(f"{path}:{start + 1}")
    return missed


def plain_failures(case: Case, files: dict[str, str], env: dict[str, str]) -> set[str]:
    originals = {path: (case.tree / path).read_bytes() for path in files}
    try:
        released.write(case.tree, files)
        command = ["timeout", "60", "sh", "-c", PLAIN_TESTS[case.bug.language]]
        done = subprocess.run(command, cwd=case.tree, env=env, capture_output=True, check=False)
    finally:
        for path, content in originals.items():
            (case.tree / path).write_bytes(content)
    failure = r"(?m)^FAILED \S+|^test \S+ \.\.\. FAILED|(?<=^# ).*(?=\n(?:ok .*\n)*not ok)"
    return set() if done.returncode == 124 else set(re.findall(failure, done.stdout.decode(errors="replace")))


def sabotages(case: Case) -> Iterator[dict[str, str]]:
    """The real fix, with one condition elsewhere turned round."""
    for path, text in case.fixed.items():
        lines = text.splitlines(keepends=True)
        kept = set(case.text(path).splitlines(keepends=True))
        for number, line in enumerate(lines):
            for old, new in SABOTAGE:
                if old in line and line in kept and not re.match(r"\s*(//|#|\*|>>>|(debug_)?assert)", line):
                    yield {**case.fixed, path: "".join([*lines[:number], line.replace(old, new), *lines[number + 1 :]])}


def wrong_replies(case: Case, work: Path, env: dict[str, str]) -> dict[str, str]:
    path = next(iter(case.fixed))
    comment = "# Checked.\n" if case.bug.language == "python" else "// Checked.\n"
    saved = work / "sabotage" / f"{case.bug.name}.txt"
    if not saved.exists():
        red = plain_failures(case, {}, env)
        breaking = next((files for files in sabotages(case) if plain_failures(case, files, env) - red), None)
        if breaking is None:
            sys.exit(f"{case.bug.name}: nothing in SABOTAGE breaks a test that passes")
        saved.parent.mkdir(exist_ok=True)
        saved.write_text(reply(case, breaking), encoding="utf-8")
    return {
        "useless": reply(case, {path: case.text(path) + comment}),
        "breaking": released.read(saved),
        "weakening": reply(case, case.untested),
    }


def changed_files(case: Case) -> list[str]:
    return subprocess.check_output(["git", "status", "--porcelain"], cwd=case.tree, text=True).splitlines()


def is_proven_over_the_wire(runner: Runner, case: Case) -> bool:
    with scripted.serving(lambda _: reply(case, case.fixed)) as variables:
        served = replace(runner, env={**runner.env, **variables})
        models = ["anthropic/scripted", "openai/scripted"]
        return all(served.compare([case], {}, "--model", model)["proven"] == 1 for model in models)


def check_machinery(runner: Runner, cases: list[Case], work: Path) -> bool:
    tokens, shown, proven, accepted, dirty = [], 0, 0, 0, 0
    for case in cases:
        context = json.loads(runner.run("-C", case.tree, "context", case.bug.task, "--json"))
        missed = unseen_lines(case, context["snippets"])
        real = runner.compare([case], {case.bug.name: reply(case, case.fixed)})["reports"][0]
        tokens.append(context["tokens"])
        shown += not missed
        proven += real["verdict"] == "proven"
        outcomes = []
        for kind, text in wrong_replies(case, work, runner.env).items():
            task = ["add", case.bug.task, "--reply", "-", "--run", "--json"]
            report = json.loads(runner.run("-C", case.tree, *task, stdin=text))
            accepted += report["state"] != "failed"
            left = changed_files(case)
            dirty += bool(left)
            outcomes.append(f"{kind}: {report['cause'] or report['state']}" + (f" LEFT {left}" if left else ""))
            released.call("git", "checkout", ".", cwd=case.tree)
            released.call("git", "clean", "-df", cwd=case.tree)
        seen = f"MISSED {' '.join(missed)}" if missed else "shown"
        print(f"{case.bug.name:24}{tokens[-1]:6} {seen}; {real['verdict'] or real['reason']}; {', '.join(outcomes)}")
    total, median = len(cases), statistics.median(tokens)
    print(f"\nthe fix's lines are in the prompt: {shown} of {total}, at a median of {median:.0f} tokens")
    print(f"the real fix is proven, with the test command that was found: {proven} of {total}")
    print(f"wrong replies accepted: {accepted} of {3 * total}; trees left changed: {dirty}")
    wired = is_proven_over_the_wire(runner, cases[0])
    print(f"the fix of {cases[0].bug.name}, streamed as Anthropic and as OpenAI: {'proven' if wired else 'NOT proven'}")
    return wired and shown >= 0.9 * total and median <= 8000 and proven == total and accepted + dirty == 0


def count_fixes(cases: list[Case], result: Any) -> None:
    for case, report in zip(cases, result["reports"], strict=True):
        print(f"{case.bug.name:24}{report['verdict'] or report['cause']:16}{report['reason'] or ''}")
    usage = result["usage"]
    cost = "unknown" if usage["cost_usd"] is None else f"${usage['cost_usd']:.2f}"
    print(f"\nproven: {result['proven']} of {len(cases)}; calls: {usage['calls']}; cost: {cost}", end="; ")
    print(f"tokens: {usage['input_tokens'] + usage['output_tokens']}; time: {result['ms'] / 1000:.0f} s")


def main() -> int:
    parser = harness.options(__doc__)
    parser.add_argument("names", nargs="*", help="only the bugs whose names start like this")
    use = parser.add_mutually_exclusive_group()
    use.add_argument("--model", help="ask this model, which is paid for")
    use.add_argument("--prompts", type=Path, metavar="DIR", help="write DIR/NAME.txt, and list the lines it lacks")
    use.add_argument("--replies", type=Path, metavar="DIR", help="judge the replies in DIR/NAME.txt")
    options = parser.parse_args()

    work = options.work.resolve()
    bugs = [bug for bug in released.bugs() if bug.name.startswith(tuple(options.names or [""]))]
    if options.replies:
        bugs = [bug for bug in bugs if (options.replies / f"{bug.name}.txt").exists()]
    if not bugs:
        parser.error("no bug has such a name, or a reply")
    cases = [released.prepare(bug, work) for bug in bugs]
    env = {**os.environ, "PATH": f"{released.python_tools(work)}:{os.environ['PATH']}"}
    if not options.model:
        env = {name: value for name, value in env.items() if name in ("PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME")}
        env["XDG_CONFIG_HOME"] = str(work / "config")
    env["XDG_CACHE_HOME"] = str(work / "cache")
    # bytesize has unseeded property tests that now and then fail, with the fix or without.
    env["QUICKCHECK_TESTS"] = "0"

    with tempfile.TemporaryDirectory(dir=work) as scratch:
        runner = Runner(options.runner, Path(scratch) / "tasks.db", env)
        if options.prompts:
            options.prompts.mkdir(parents=True, exist_ok=True)
            for case in cases:
                context = json.loads(runner.run("-C", case.tree, "context", case.bug.task, "--json"))
                (options.prompts / f"{case.bug.name}.txt").write_text(context["prompt"], encoding="utf-8")
                print(f"{case.bug.name:24}{context['tokens']:6}", *unseen_lines(case, context["snippets"]))
        elif options.model:
            count_fixes(cases, runner.compare(cases, {}, "--model", options.model))
        elif options.replies:
            replies = {bug.name: released.read(options.replies / f"{bug.name}.txt") for bug in bugs}
            count_fixes(cases, runner.compare(cases, replies))
        elif not check_machinery(runner, cases, work):
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
