#!/usr/bin/env python3
"""Fits the table in src/context/weights.rs to tasks whose answer is known, and prints its rows.

Each level is a softmax over its candidates, pulled towards today's weights. The figures are from four-fold
cross-validation. A file's score builds on its pieces', so paste the rows, rebuild and fit again until they settle.
"""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import answered

COLUMNS = ("shortlist", "file", "highlight", "piece")
FOLDS, ROUNDS, STEP = 4, 60, 0.3
# These are known only after the shortlist is made.
LATE = ("Reached", "UsedByLeader", "UsesLeader", "ImportedByLeader", "Pieces", "Branches", "Doubts", "PieceCount")
# Chosen, not fitted. `Highlights` is the sum of the column `highlight`, which is fitted with the files.
FIXED = ("Unrelated", "Highlights")

Key = tuple[str, str]
Weights = dict[Key, float]


@dataclass(frozen=True)
class Choice:
    """Candidates with the strength of each signal, and which of them are right."""

    candidates: list[dict[Key, float]]
    right: list[bool]

    def chances(self, weights: Weights) -> list[float]:
        scores = [sum(weights[key] * strength for key, strength in row.items()) for row in self.candidates]
        best = max(scores)
        powers = [math.exp(max(score - best, -60)) for score in scores]
        total = sum(powers)
        return [power / total for power in powers]


def choices(task: answered.Task, files: list[Any]) -> dict[str, list[Choice]]:
    def row(column: str, signals: dict[str, float], skip: tuple[str, ...] = ()) -> dict[Key, float]:
        return {(name, column): value for name, value in signals.items() if not name.startswith(("Highlights", *skip))}

    def is_changed(path: str, piece: Any) -> bool:
        return any(piece["first"] <= line <= piece["last"] for line in task.lines.get(path, ()))

    opened = [file for file in files if file["pieces"]]
    of_files = [row("file", file["signals"]) | row("highlight", file["highlights"]) for file in opened]
    found = {
        "shortlist": [
            Choice([row("shortlist", f["signals"], LATE) for f in files], [f["path"] in task.lines for f in files])
        ],
        "file": [Choice(of_files, [file["path"] in task.lines for file in opened])],
        "piece": [
            Choice(
                [row("piece", p["signals"]) for p in file["pieces"]],
                [is_changed(file["path"], p) for p in file["pieces"]],
            )
            for file in opened
        ],
    }
    return {level: [choice for choice in made if any(choice.right)] for level, made in found.items()}


def fit(examples: list[Choice], start: Weights, pull: float) -> Weights:
    """AdaGrad on the log of the chance of the right candidates."""
    weights = dict(start)
    travelled: Weights = defaultdict(lambda: 1e-6)
    for _ in range(ROUNDS):
        slope: Weights = defaultdict(float)
        for choice in examples:
            chances = choice.chances(weights)
            for row, chance, is_right in zip(choice.candidates, chances, choice.right, strict=True):
                error = is_right / sum(choice.right) - chance
                for key, strength in row.items() if abs(error) > 1e-5 else ():
                    slope[key] += error * strength
        for key in (key for key in slope if key[0] not in FIXED):
            step = slope[key] - pull * (weights[key] - start[key])
            travelled[key] += step * step
            weights[key] += STEP * step / math.sqrt(travelled[key])
    return weights


def places(examples: list[Choice], weights: Weights) -> list[int]:
    """Where the first right candidate ranks, counted from 1."""
    ranked = (
        sorted(zip(choice.chances(weights), choice.right, strict=True), key=lambda pair: -pair[0])
        for choice in examples
    )
    return [[is_right for _, is_right in order].index(True) + 1 for order in ranked]


def summary(found: list[int]) -> str:
    return " ".join(f"top{most} {statistics.mean(place <= most for place in found):.1%}" for most in (1, 5, 20))


def main() -> None:
    parser = answered.options(__doc__)
    parser.add_argument("--pull", type=float, default=4.0, help="how strongly a weight is held near today's")
    args = parser.parse_args()
    today: Weights = {}
    levels: dict[str, list[Choice]] = defaultdict(list)
    for task in answered.tasks(args):
        dump = task.context(args.runner, "--signals")
        today |= {
            (name, column): row[index] for name, row in dump["weights"].items() for index, column in enumerate(COLUMNS)
        }
        for level, made in choices(task, dump["files"]).items():
            levels[level] += made
    fitted = dict(today)
    for level, examples in levels.items():
        held_out = []
        for fold in range(FOLDS):
            others = [example for index, example in enumerate(examples) if index % FOLDS != fold]
            held_out += places(examples[fold::FOLDS], fit(others, today, args.pull))
        print(
            f"// {level}, {len(examples)} choices: today {summary(places(examples, today))}; refitted {summary(held_out)}"
        )
        fitted |= {key: weight for key, weight in fit(examples, today, args.pull).items() if weight != today[key]}
    for name in sorted({name for name, _ in fitted}):
        path = name.replace("Is(", "Is(Kind::").replace("Plays(", "Plays(Role::")
        print(f"{path:25} => [{', '.join(f'{fitted[name, column]:5.2f}' for column in COLUMNS)}],")


if __name__ == "__main__":
    main()
