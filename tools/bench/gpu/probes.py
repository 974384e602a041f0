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

Run = Callable[[], object]


class Command(NamedTuple):
    """Its times are in microseconds."""

    submitted: float
    start: float
    end: float
    category: str
    size: int


class AllocationCounter:
    """Counts with `allocations.c`, which goes between the driver and all other layers."""

    TURNS = 20

    def __init__(self, library: Path) -> None:
        layers = [str(library), os.environ.get("OPENCL_LAYERS")]
        os.environ["OPENCL_LAYERS"] = ":".join(it for it in layers if it)
        self.count = ctypes.CDLL(str(library)).count_allocations

    def watch(self, run: Run) -> dict[str, float]:
        before = self.count()
        run()
        after_first = self.count()
        if after_first == before:
            raise RuntimeError("the counter saw no allocation, even in the first turn")
        for _ in range(self.TURNS):
            run()
        later = self.count() - after_first
        return {"first_allocations": after_first - before, "later_allocations": later}


class KernelTimer:
    """Reads the kernels' times on the device from rur's trace of this process.

    The trace's clock drifts from Python's, so copies of unique sizes mark the runs in it.
    """

    RUNS, WRITE_SECONDS = 5, 3

    def __init__(self, folder: Path) -> None:
        self.trace = folder / f"{os.getpid()}.json"
        self.mark_sizes = itertools.count(1001, 2)
        os.environ |= {"RUR_LAYERS": "UR_LAYER_TRACING", "RUR_TRACE": str(self.trace)}

    def watch(self, run: Run) -> dict[str, float]:
        run()
        first_mark = self.mark()
        for _ in range(self.RUNS):
            run()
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
