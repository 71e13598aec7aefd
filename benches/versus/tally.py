"""Counts tokens and cost the same way for both arms, stores results, and prints them."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

from versus.arms import Answer
from versus.cases import Case
from versus.models import Message

ARMS = ("runner", "loop")
CHARACTERS_A_TOKEN = 3.5
INPUT_PRICE, OUTPUT_PRICE = 2, 10
CACHE_READ, CACHE_WRITE, SHORTEST_CACHED = 0.1, 1.25, 1024


@dataclass(frozen=True)
class Call:
    """In tokens. `repeated` counts the leading messages that the call before sent too."""

    sent: float
    repeated: float
    received: float

    @staticmethod
    def of(messages: list[Message], previous: list[Message], reply: str) -> Call:
        same = max(n for n in range(len(messages) + 1) if messages[:n] == previous[:n])
        sizes = [len(message.content) / CHARACTERS_A_TOKEN for message in messages]
        return Call(sum(sizes), sum(sizes[:same]), len(reply) / CHARACTERS_A_TOKEN)


@dataclass(frozen=True)
class Result:
    model: str
    calls: list[Call]
    answer: Answer
    faults: list[str]

    @property
    def right(self) -> bool:
        return not self.faults

    @property
    def tokens(self) -> float:
        return sum(call.sent + call.received for call in self.calls)

    @property
    def cost(self) -> float:
        return sum(call.sent * INPUT_PRICE + call.received * OUTPUT_PRICE for call in self.calls) / 1e6

    @property
    def cached_cost(self) -> float:
        """The best case: the cache never expires, and only what the next call reads is written to it."""
        reads = [call.repeated if call.repeated >= SHORTEST_CACHED else 0 for call in self.calls]
        written = sum(max(0, later - earlier) for earlier, later in pairwise(reads))
        return self.cost + (written * (CACHE_WRITE - 1) - sum(reads) * (1 - CACHE_READ)) * INPUT_PRICE / 1e6

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"right": self.right, **asdict(self)}, indent=1))

    @staticmethod
    def load(path: Path) -> Result:
        saved = json.loads(path.read_bytes())
        calls = [Call(**call) for call in saved["calls"]]
        return Result(saved["model"], calls, Answer(**saved["answer"]), saved["faults"])


def for_each_fix(results: list[Result]) -> list[float]:
    """Tokens, cost and cost with caching, with what failures spent included. Empty if nothing was right."""
    right = sum(result.right for result in results)
    amounts = zip(*((result.tokens, result.cost, result.cached_cost) for result in results), strict=True)
    return [sum(amount) / right for amount in amounts] if right else []


def row(name: str, results: list[Result]) -> str:
    each = for_each_fix(results)
    return (
        f"{name:26}{sum(r.right for r in results):6}{sum(len(r.calls) for r in results):6}"
        f"{sum(r.tokens for r in results):11,.0f}{f'{each[0]:,.0f}' if each else '-':>11}"
        f"{sum(r.cost for r in results):8.3f}{sum(r.cached_cost for r in results):9.3f}"
    )


def report(cases: list[Case], folder: Path) -> None:
    arms: dict[str, dict[str, Result]] = {}
    for arm in ARMS:
        paths = [folder / arm / f"{case.name}.json" for case in cases]
        arms[arm] = {path.stem: Result.load(path) for path in paths if path.exists()}
        if not arms[arm]:
            print(f"\n{arm}: no results in {folder}")
            continue
        print(f"\n{arm:26}{'right':>6}{'calls':>6}{'tokens':>11}{'a fix':>11}{'$':>8}{'$ cached':>9}")
        for name, result in arms[arm].items():
            notes = [result.answer.ending, result.answer.verdict, result.answer.reason, *result.faults[:1]]
            print(row(name, [result]), "", " ".join("; ".join(filter(None, notes)).split())[:160])
        print(row(f"total, {len(arms[arm])} of {len(cases)} cases", list(arms[arm].values())))
    shared = [case.name for case in cases if all(case.name in results for results in arms.values())]
    ours, theirs = (for_each_fix([arms[arm][name] for name in shared]) for arm in ARMS)
    if ours and theirs:
        tokens, cost, cached = (one / other for one, other in zip(ours, theirs, strict=True))
        print(
            f"\nFor each right fix, on the {len(shared)} cases that both ran, runner spends {tokens:.0%} of the",
            end=" ",
        )
        print(f"loop's tokens, {cost:.0%} of its cost, and {cached:.0%} of its cost with caching.")
    print(f"\nModel: {', '.join(sorted({result.model for results in arms.values() for result in results.values()}))}")
    print(f"A token is {CHARACTERS_A_TOKEN} characters. A million cost ${INPUT_PRICE} in and ${OUTPUT_PRICE} out.")
    print(f"Cache reads cost {CACHE_READ} times that and writes {CACHE_WRITE} times, from {SHORTEST_CACHED:,} tokens.")
