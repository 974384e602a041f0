"""The processes that run the problems. A fault ends one of them, and the next request starts anew.

A worker reads a request from a line, and answers with a line of JSON:

    check NAME                   sets the problem up, runs it and compares its result:
                                 {"wrong": WHY}, or the "device" and figures about the problem
    time NAME SAMPLES SECONDS    takes at least that many samples, for at least that long:
                                 {"seconds": [the time of one run in each sample]}, and perhaps
                                 "alone", the times of runs that are each waited for
    probe NAME                   gives the figures of one of `probes.py`
"""

import contextlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Callable
from typing import Any, TextIO

Answer = dict[str, Any]


class Failure(Exception):
    """A row has no figure, for the reason given."""


class Worker:
    SECONDS_TO_EXIT = 5

    def __init__(
        self, side: str, command: Callable[[str], list[str]], timeout: float, log: TextIO
    ) -> None:
        self.side, self.command, self.timeout, self.log = side, command, timeout, log
        self.process: subprocess.Popen[str] | None = None
        # The running process's answers to `check`.
        self.checked: dict[str, Answer] = {}

    def check(self, problem: str) -> Answer:
        if problem not in self.checked:
            answer = self.ask(f"check {problem}")
            self.checked[problem] = answer
        return self.checked[problem]

    def time(self, problem: str, samples: int, seconds: float) -> Answer:
        self.check(problem)
        return self.ask(f"time {problem} {samples} {seconds}")

    def ask(self, request: str) -> Answer:
        process = self.process or self.start()
        assert process.stdin and process.stdout
        alarm = threading.Timer(self.timeout, process.kill)
        alarm.daemon = True
        alarm.start()
        with contextlib.suppress(BrokenPipeError):
            print(request, file=process.stdin, flush=True)
        # A driver may print too.
        line = next((it for it in process.stdout if it.startswith('{"') and "}" in it), None)
        is_late = line is None and alarm.finished.wait(0.1)
        alarm.cancel()
        if line is None:
            ending = self.stop()
            raise Failure(f"no answer in {self.timeout:.0f} s" if is_late else ending)
        answer: Answer = json.loads(line)
        if "wrong" in answer:
            raise Failure(f"wrong result: {answer['wrong']}")
        return answer

    def start(self) -> "subprocess.Popen[str]":
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                self.command(self.side),
                stdin=pipe,
                stdout=pipe,
                stderr=self.errors,
                errors="replace",
            )
        except OSError as error:
            raise Failure(str(error)) from error
        return self.process

    def stop(self) -> str:
        """Ends the process, logs its standard error, and says how it ended."""
        process, self.process, self.checked = self.process, None, {}
        if not process:
            return ""
        # At the end of its input it exits, and the validation layer has its say.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=self.SECONDS_TO_EXIT)
        process.kill()
        process.wait()
        with self.errors as errors:
            errors.seek(0)
            text = errors.read().strip()
        if text or process.returncode:
            self.log.write(f"== {self.side} ended with status {process.returncode}\n{text}\n")
            self.log.flush()
        last_line = text.rpartition("\n")[2][:300]
        return f"ended with status {process.returncode}: {last_line}".removesuffix(": ")
