"""Ways to watch dpnp at work. Each must be made before dpnp is imported."""

import contextlib
import ctypes
import itertools
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy

from workers import Answer

Run = Callable[[], object]
# How many runs are timed together, with one wait.
BATCH = 20


class Command(NamedTuple):
    """Its times are in microseconds."""

    submitted: float
    start: float
    end: float
    category: str
    size: int


class AllocationCounter:
    """Counts with `meter.c`, which is among the OpenCL layers."""

    TURNS = 100

    def __init__(self, meter: Path) -> None:
        self.count = ctypes.CDLL(str(meter)).count_allocations

    def watch(self, submit: Run, wait: Run) -> Answer:
        counts = [self.count()]
        for _ in range(self.TURNS):
            submit()
            counts.append(self.count())
        wait()
        first, *later = (after - before for before, after in itertools.pairwise(counts))
        if not first:
            raise RuntimeError("the counter saw no allocation, even in the first turn")
        return {"first_allocations": first, "later_allocations": later}


class HostTimer:
    """Says with `meter.c` where the time to submit a run goes, for each of several batches."""

    BATCHES = 10

    def __init__(self, meter: Path) -> None:
        self.take_times = ctypes.CDLL(str(meter)).take_times
        self.take_times.restype = ctypes.c_bool

    def watch(self, submit: Run, wait: Run) -> Answer:
        seconds, turns = (ctypes.c_double * 4)(), []
        for _ in range(self.BATCHES):
            if not self.take_times(seconds):
                raise RuntimeError("the meter is not in place")
            for _ in range(BATCH):
                submit()
            self.take_times(seconds)
            turns.append([it / BATCH for it in seconds])
            wait()
        return {"host_seconds": turns}


class KernelTimer:
    """Reads the kernels' times on the device from rur's trace of this process.

    The trace's clock drifts from Python's, so copies of unique sizes mark the runs in it.
    """

    RUNS, WRITE_SECONDS = 5, 3

    def __init__(self, folder: Path) -> None:
        self.trace = folder / f"{os.getpid()}.json"
        self.mark_sizes = itertools.count(1001, 2)
        os.environ |= {"RUR_LAYERS": "UR_LAYER_TRACING", "RUR_TRACE": str(self.trace)}

    def watch(self, submit: Run, wait: Run) -> Answer:
        submit()
        wait()
        first_mark = self.mark()
        for _ in range(self.RUNS):
            submit()
        wait()
        last_mark = self.mark()
        deadline = time.monotonic() + self.WRITE_SECONDS
        while not any(it.size == last_mark for it in self.commands()):
            if time.monotonic() > deadline:
                raise RuntimeError("the trace has no times from the device")
            time.sleep(0.03)
        commands = self.commands()
        sizes = [it.size for it in commands]
        marked = commands[sizes.index(first_mark) : sizes.index(last_mark)]
        spans = sorted((it.start, it.end) for it in marked if it.category == "kernel")
        if not spans or len(spans) % self.RUNS:
            raise RuntimeError(f"the trace has {len(spans)} kernels for {self.RUNS} runs")
        busy, reached = 0.0, float("-inf")
        for start, end in spans:
            busy += max(0, end - max(start, reached))
            reached = max(reached, end)
        return {"kernel_seconds": busy / 1e6 / self.RUNS, "kernels": len(spans) // self.RUNS}

    def mark(self) -> int:
        import dpnp

        size = next(self.mark_sizes)
        dpnp.asarray(numpy.ones(size, "uint8")).sycl_queue.wait()
        return size

    def commands(self) -> list[Command]:
        """Those that have times, in the order of their submission."""
        events: list[dict[str, Any]] = []
        for line in self.trace.read_text(errors="replace").splitlines():
            # The file's first and last lines are no events, and one may be half written.
            with contextlib.suppress(ValueError):
                events.append(json.loads(line.rstrip(",")))
        calls = {it["id"]: it["ts"] for it in events if it["ph"] == "s"}
        submitted = {
            (it["tid"], it["ts"]): calls[it["id"]]
            for it in events
            if it["ph"] == "f" and it["id"] in calls
        }
        return sorted(
            Command(
                at, it["ts"], it["ts"] + it["dur"], it["cat"], it.get("args", {}).get("bytes", 0)
            )
            for it in events
            if it["ph"] == "X" and (at := submitted.get((it["tid"], it["ts"])))
        )
