#!/usr/bin/env python3
"""Makes tasks.db.example by running the product on a small shop. Only the model is scripted, and its price made up.

cargo build && scripts/make_example.py
"""

from __future__ import annotations

import argparse
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
EXAMPLE_HOME = "/home/example"

SHOP = {
    ".runner/config.toml": '[test]\ncommand = "python3 -m unittest -v"\n',
    "shop/__init__.py": "",
    "shop/cart.py": '''\
"""Prices are in cents."""

FREE_SHIPPING_FROM = 5000


def total(items, discount_percent=0):
    subtotal = sum(price * count for price, count in items)
    return subtotal - discount_percent


def shipping(subtotal):
    return 0 if subtotal >= FREE_SHIPPING_FROM else 490


def label(cents):
    return f"${cents / 100}"
''',
    "shop/views.py": """\
import sqlite3

import requests
from flask import request

db = sqlite3.connect("shop.db")


def orders():
    customer = request.args["customer"]
    return db.execute(f"SELECT * FROM orders WHERE customer = '{customer}'").fetchall()


def exchange_rates():
    return requests.get("https://rates.example.com/latest", verify=False).json()
""",
    "tests/__init__.py": "",
    "tests/test_cart.py": """\
import unittest

from shop import cart


class Cart(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(cart.total([(1000, 2)], discount_percent=10), 1800)

    def test_free_shipping(self):
        self.assertEqual(cart.shipping(5000), 0)
""",
}


def edit(path: str, old: str, new: str) -> str:
    return f'<edit path="{path}">\n<old>\n{old}\n</old>\n<new>\n{new}\n</new>\n</edit>\n'


def done(summary: str) -> str:
    return f'<finish status="done">{summary}</finish>\n'


LABEL_TEST = """\
<create path="tests/test_label.py">
import unittest

from shop import cart


class Label(unittest.TestCase):
    def test_two_decimals(self):
        self.assertEqual(cart.label(450), "$4.50")
</create>
"""

# Each task's text, its options, its exit status and the reply to it.
TASKS = [
    (
        "A 10% discount takes off only 10 cents",
        [],
        0,
        edit(
            "shop/cart.py",
            "    return subtotal - discount_percent",
            "    return subtotal * (100 - discount_percent) // 100",
        )
        + done("The percentage was subtracted as if it were cents. It now scales the subtotal."),
    ),
    (
        "Raise the threshold for free shipping to $60",
        [],
        1,
        edit("shop/cart.py", "FREE_SHIPPING_FROM = 5000", "FREE_SHIPPING_FROM = 6000")
        + done("Shipping is now free from 6000 cents."),
    ),
    (
        "Prices show as $4.5 instead of $4.50",
        ["--deliver", "stage"],
        0,
        edit("shop/cart.py", '    return f"${cents / 100}"', '    return f"${cents / 100:.2f}"')
        + LABEL_TEST
        + done("The label had no format, so a final zero was dropped. It now always has two decimals."),
    ),
]

# The severity, reason and fix for each kind of finding.
JUDGEMENTS = {
    "CWE-89": ("critical", "The customer comes from the query string and is put into the SQL.", "Bind it with `?`."),
    "CWE-295": ("medium", "Anyone on the network path can set the exchange rates.", "Remove `verify=False`."),
}
REMEDY = edit(
    "shop/views.py",
    """    return db.execute(f"SELECT * FROM orders WHERE customer = '{customer}'").fetchall()""",
    """    return db.execute("SELECT * FROM orders WHERE customer = ?", (customer,)).fetchall()""",
) + done("The customer is now a bound parameter, so it can no longer change the query.")


def reply_to(prompt: str) -> str:
    triage = "".join(
        '<finding id="{}" verdict="real" severity="{}"><reason>{}</reason><fix>{}</fix></finding>\n'.format(
            finding, *JUDGEMENTS[cwe]
        )
        for finding, cwe in re.findall(r"- Finding ([\w-]+), line \d+, (CWE-\d+)", prompt)
    )
    return triage or next((reply for text, _, _, reply in TASKS if text in prompt), REMEDY)


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        prompt = self.rfile.read(int(self.headers["Content-Length"])).decode()
        reply = reply_to(prompt)
        chunk = {
            "choices": [{"index": 0, "delta": {"content": reply}, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(reply) // 4},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def work_a_night(runner: Path, home: Path) -> Path:
    """Returns the queue."""
    model = HTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    settings = (
        f'[providers.scripted]\nbase_url = "http://127.0.0.1:{model.server_port}/v1"\n'
        '[models."scripted/example"]\ninput_price = 3.0\noutput_price = 15.0\n'
    )
    files = {".config/runner/config.toml": settings} | {f"shop/{path}": text for path, text in SHOP.items()}
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "RUNNER_MODEL": "scripted/example"}

    def run(status: int, *args: str) -> None:
        ran = subprocess.run([runner, *args], cwd=home / "shop", env=env, capture_output=True, text=True, check=False)
        if ran.returncode != status:
            sys.exit(f"runner {' '.join(args)} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")

    for text, options, status, _ in TASKS:
        run(status, "add", text, *options, "--run")
    run(0, "schedule", "add", "nightly", "--cron", "0 2 * * *", "--tz", "UTC", "--agent", "security")
    run(0, "schedule", "run", "nightly")
    run(0, "run")
    return home / ".local/share/runner/tasks.db"


def without_this_machine(queue: Path, home: Path) -> bytes:
    """The queue as one file, moved to another home. A vacuum leaves no old bytes in it."""
    with closing(sqlite3.connect(queue, isolation_level=None)) as db:
        for table in ["tasks", "schedules"]:
            db.execute(f"UPDATE {table} SET request = json_remove(request, '$.environment')")
        columns = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.type = 'TEXT'"
        for table, column in db.execute(columns).fetchall():
            db.execute(f'UPDATE {table} SET "{column}" = replace("{column}", ?, ?)', (str(home), EXAMPLE_HOME))
        db.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 1024; VACUUM")
    content = queue.read_bytes()
    for path in [home, CHECKOUT, sys.base_prefix, f"{Path.home()}/", *os.get_exec_path()]:
        if os.fsencode(str(path)) in content:
            sys.exit(f"the queue still holds the path {path}")
    return content


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runner", type=Path, default=CHECKOUT / "target/debug/runner")
    parser.add_argument("--output", type=Path, default=CHECKOUT / "tasks.db.example")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch).resolve()
        args.output.write_bytes(without_this_machine(work_a_night(args.runner.resolve(), home), home))


if __name__ == "__main__":
    main()
