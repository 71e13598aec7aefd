"""The parts of loop.py, the benchmark of `runner` against a plain shell loop."""
