"""Reads the examples of a page of the manual, and runs them. CONTRIBUTING.md explains the marks."""

import glob
import re
import shlex
import subprocess
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from project import ROOT

BLOCK = re.compile(r"^( *)```(.+?)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE_NAME = re.compile(r"(?://|#) (\S+)\n")


@dataclass
class Step:
    command: str
    expected: str = ""
    may_fail: bool = False


def steps_of(page: str, marks: set[str]) -> list[Step]:
    """The commands of the blocks with one of `marks`, and those that write the page's files."""
    steps: list[Step] = []
    for block in BLOCK.finditer(page):
        mark, text = block[2], textwrap.dedent(block[3])
        named = FILE_NAME.match(text)
        if mark in marks:
            for command, expected in COMMAND.findall(text):
                if command == "echo $?":
                    steps[-1].may_fail = True
                steps.append(Step(command, expected))
        elif named and mark != "text" and not (ROOT / named[1]).is_file():
            name = named[1]
            is_used = name in page[block.end() :]
            assert is_used, f"nothing uses {name}"
            steps.append(Step(f"printf %s {shlex.quote(text)} >{shlex.quote(name)}"))
    return steps


def matches(output: str, expected: str) -> bool:
    parts = (glob.escape(" ".join(part.split())) for part in expected.split("..."))
    return not expected.strip() or fnmatchcase(" ".join(output.split()), "*".join(parts))


def failures(steps: list[Step], folder: Path, variables: Mapping[str, str]) -> list[str]:
    """Runs the steps in one shell that starts in `folder`, and describes each that goes wrong."""
    results = folder.with_name("results")
    results.mkdir()
    script = ""
    for number, step in enumerate(steps):
        result = shlex.quote(str(results / str(number)))
        # The subshell gives the next command the status of this one.
        script += f"{{ {step.command}\n}} >{result} 2>&1\n"
        script += f"(status=$?; echo $status >{result}.status; exit $status)\n"
    (results / "script").write_text(script)
    shell: list[str | Path] = ["bash", results / "script"]
    subprocess.run(shell, cwd=folder, env=variables, stdin=subprocess.DEVNULL, check=False)

    found: list[str] = []
    for number, step in enumerate(steps):
        if not (results / f"{number}.status").exists():
            return [*found, f"$ {step.command}\nended the shell"]
        output = (results / str(number)).read_text(errors="replace")
        status = int((results / f"{number}.status").read_text())
        if status != 0 and not step.may_fail:
            found.append(f"$ {step.command}\n{output}exited with {status}")
        elif not matches(output, step.expected):
            found.append(f"$ {step.command}\n{output}but the manual has:\n{step.expected}")
    return found
