"""Runs a function of a test module in a process of its own."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path


def printed_by(function: Callable[[], None], variables: Mapping[str, str]) -> str:
    script = f"from {function.__module__} import {function.__name__} as run; run()"
    command, folder = [sys.executable, "-B", "-c", script], Path(__file__).parent
    return subprocess.check_output(
        command, env=variables, cwd=folder, stderr=subprocess.STDOUT, text=True, timeout=60
    )
