"""dpnp programs fork and end cleanly. Run it under `rur run`, with one device to be seen."""

import subprocess
import sys
from pathlib import Path


def run(way):
    program = [sys.executable, Path(__file__).with_name("endings.py"), way]
    ended = subprocess.run(program, capture_output=True, text=True, timeout=240, check=False)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout, ended.stderr


def test_a_child_is_refused_and_the_parent_goes_on_and_ends_with_work_queued():
    output, errors = run("fork")
    assert output == "refused\nqueued\n"
    [message] = errors.splitlines()
    assert message.startswith("rur: ") and "fork" in message


def test_an_exit_with_work_queued_is_clean():
    assert run("exit") == ("queued\n", "")
