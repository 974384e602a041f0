"""Ways to watch dpnp at work. Each must be made before dpnp is imported."""

import contextlib
import ctypes
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Run = Callable[[], object]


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
    """Reads the kernels' times on the device from rur's trace of this process."""

    RUNS, WRITE_SECONDS = 5, 3

    def __init__(self, folder: Path) -> None:
        self.trace = folder / f"{os.getpid()}.json"
        os.environ |= {"RUR_LAYERS": "UR_LAYER_TRACING", "RUR_TRACE": str(self.trace)}

    def watch(self, run: Run) -> dict[str, float]:
        run()
        start = time.monotonic_ns()
        for _ in range(self.RUNS):
            run()
        end = time.monotonic_ns()
        # Once the trace has a kernel of this later run, it has those before.
        run()
        deadline = time.monotonic() + self.WRITE_SECONDS
        while not any(submitted > end for submitted, _, _ in self.kernels()):
            if time.monotonic() > deadline:
                raise RuntimeError("the trace has no times of kernels")
            time.sleep(0.03)
        spans = sorted((a, b) for submitted, a, b in self.kernels() if start <= submitted <= end)
        busy, reached = 0.0, float("-inf")
        for began, ended in spans:
            busy += max(0, ended - max(began, reached))
            reached = max(reached, ended)
        return {"kernel_seconds": busy / 1e6 / self.RUNS, "kernels": len(spans) / self.RUNS}

    def kernels(self) -> list[tuple[float, float, float]]:
        """For each, the host's clock at its submission in ns, and its start and end in µs."""
        events: list[dict[str, Any]] = []
        for line in self.trace.read_text(errors="replace").splitlines():
            # The file's first and last lines are no events, and one may be half written.
            with contextlib.suppress(ValueError):
                events.append(json.loads(line.rstrip(",")))
        origin = next(it["args"]["monotonic_ns"] for it in events if it["name"] == "rur_trace")
        submitted = {it["id"]: origin + it["ts"] * 1e3 for it in events if it["ph"] == "s"}
        arrows = {(it["tid"], it["ts"]): it["id"] for it in events if it["ph"] == "f"}
        return [
            (submitted[arrow], it["ts"], it["ts"] + it["dur"])
            for it in events
            if (it["ph"], it.get("cat")) == ("X", "kernel")
            and (arrow := arrows.get((it["tid"], it["ts"]))) in submitted
        ]
