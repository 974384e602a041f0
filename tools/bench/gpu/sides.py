"""Says which process runs each task, and prepares them all at once."""

import argparse
import collections
import shlex
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

import nvcc
from rows import Task
from workers import Failure, Worker

ARRAY_WORKER = str(Path(__file__).resolve().with_name("array_worker.py"))
# More processes prepare sooner, but each costs a context on the card.
PROCESSES = {"sycl": 4, "cuda": 3, "dpnp": 3, "cupy": 3, "traced": 2, "checked": 4, "sanitized": 4}


def amended(
    command: list[str], flags: Iterable[str] = (), wrapper: Iterable[str] = ()
) -> list[str]:
    """Adds to a command that has `rur run --` in it."""
    end = command.index("--")
    return [*command[:end], *flags, "--", *wrapper, *command[end + 1 :]]


class Sides:
    def __init__(self, options: argparse.Namespace, scratch: Path, log: TextIO) -> None:
        self.options, self.scratch, self.log = options, scratch, log
        self.builds = ThreadPoolExecutor(1)
        self.workers: dict[Task, Worker] = {}
        self.failures: dict[Task, str] = {}

    def command(self, side: str) -> list[str]:
        options, built = self.options, self.options.built
        size = ["--small"] if options.small else []
        dpnp = [*shlex.split(options.dpnp_python), ARRAY_WORKER, "dpnp", *size]
        if side in ("cuda", "sanitized"):
            tool = [nvcc.find("compute-sanitizer")] if side == "sanitized" else []
            return [*tool, str(self.cuda_program.result()), *size]
        sycl = [*shlex.split(options.sycl_launcher), str(built / "sycl-problems"), *size]
        meter = str(built / "libmeter.so")
        # The first layer is the nearest to the driver.
        below_all = [
            "sh",
            "-c",
            'OPENCL_LAYERS="$0${OPENCL_LAYERS:+:}$OPENCL_LAYERS" exec "$@"',
            meter,
        ]
        return {
            "sycl": sycl,
            "checked": amended(sycl, flags=["--validate"]),
            "sycl-metered": amended(sycl, wrapper=below_all),
            "dpnp": dpnp,
            "traced": [*dpnp, "--trace-in", str(self.scratch)],
            "counted": [*amended(dpnp, wrapper=below_all), "--counter", meter],
            "dpnp-metered": [*amended(dpnp, wrapper=below_all), "--meter", meter],
            "cupy": [sys.executable, ARRAY_WORKER, "cupy", *size],
            "translator": [str(built / "rur-bench-translation"), str(options.dpnp_package)],
        }[side]

    def prepare(self, tasks: Iterable[Task]) -> None:
        """Compiling and checking take most of the time, so all processes do it side by side."""
        shares: dict[tuple[str, int], list[Task]] = collections.defaultdict(list)
        counts: collections.Counter[str] = collections.Counter()
        for task in dict.fromkeys(tasks):
            shares[task.side, counts[task.side] % PROCESSES.get(task.side, 1)].append(task)
            counts[task.side] += 1
        if counts["cuda"] or counts["sanitized"]:
            self.cuda_program = self.builds.submit(nvcc.build, self.options.builds, self.log)
        for (side, _), share in shares.items():
            worker = Worker(side, self.command, self.options.timeout, self.log)
            self.workers |= dict.fromkeys(share, worker)
        with ThreadPoolExecutor(min(len(shares), self.options.jobs)) as pool:
            list(pool.map(self.check, shares.values()))

    def check(self, tasks: list[Task]) -> None:
        for task in tasks:
            try:
                self.workers[task].check(task.problem)
            except Failure as failure:
                self.failures[task] = str(failure)

    def worker(self, task: Task) -> Worker:
        if task in self.failures:
            raise Failure(self.failures[task])
        return self.workers[task]

    def stop(self) -> None:
        with ThreadPoolExecutor(self.options.jobs) as pool:
            list(pool.map(Worker.stop, set(self.workers.values())))
