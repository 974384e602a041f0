"""The worker for dpnp or CuPy. It answers the requests that `workers.py` describes."""

import argparse
import importlib
import json
import sys
import time
from pathlib import Path

import numpy

from array_problems import PROBLEMS, Array
from probes import BATCH, AllocationCounter, HostTimer, KernelTimer
from workers import Answer

# Limits for the inputs' lengths.
SMALL, TINY = 1 << 18, 1 << 14


class Library:
    def __init__(self, name: str) -> None:
        self.module = module = importlib.import_module(name)
        if name == "dpnp":
            queue = module.empty(1).sycl_queue
            self.wait, self.device = queue.wait, queue.sycl_device.name
        else:
            self.wait = module.cuda.Stream.null.synchronize
            self.device = module.cuda.runtime.getDeviceProperties(0)["name"].decode()


class Work:
    """A problem whose inputs are on the device."""

    def __init__(self, library: Library, name: str, longest: int) -> None:
        self.library, self.problem = library, PROBLEMS[name]
        self.inputs = self.problem.inputs(longest)
        self.arguments = [library.module, *map(library.module.asarray, self.inputs)]

    def submit(self) -> Array:
        return self.problem.compute(*self.arguments)

    def seconds_for_each(self, runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            self.submit()
        self.library.wait()
        return (time.perf_counter() - start) / runs

    def check(self) -> Answer:
        """As in a timed batch, the run has others before it that nothing has waited for."""
        for _ in range(BATCH):
            found = self.submit()
        if not isinstance(found, numpy.ndarray):
            found = self.library.module.asnumpy(found)
        if fault := self.problem.fault(self.inputs, found):
            return {"wrong": fault}
        count = self.problem.count_operations
        return {"device": self.library.device} | (
            {"operations": count(*self.inputs)} if count else {}
        )

    def time(self, least_samples: int, least_seconds: float) -> Answer:
        # The pool may have given its blocks back since the last request.
        self.seconds_for_each(BATCH)
        samples: list[float] = []
        end = time.perf_counter() + least_seconds
        while len(samples) < least_samples or time.perf_counter() < end:
            samples.append(self.seconds_for_each(BATCH))
        return {"seconds": samples, "alone": [self.seconds_for_each(1) for _ in range(BATCH // 2)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["dpnp", "cupy"])
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--trace-in", type=Path, help="times kernels, with a trace in this folder")
    parser.add_argument("--counter", type=Path, help="counts allocations, with this library")
    parser.add_argument("--meter", type=Path, help="times the host's parts, with this library")
    options = parser.parse_args()
    timer = KernelTimer(options.trace_in) if options.trace_in else None
    counter = AllocationCounter(options.counter) if options.counter else None
    probe = HostTimer(options.meter) if options.meter else timer or counter
    library = Library(options.library)
    made: dict[str, Work] = {}
    for line in sys.stdin:
        request, name, *numbers = line.split()
        if name not in made:
            made[name] = Work(library, name, SMALL if options.small else sys.maxsize)
        if request == "check" and counter:
            # This builds the kernels, and leaves the first large turn to the probe.
            answer = Work(library, name, TINY).check()
        elif request == "check":
            answer = made[name].check()
        elif request == "time":
            answer = made[name].time(int(numbers[0]), float(numbers[1]))
        elif request == "probe" and probe:
            answer = probe.watch(made[name].submit, library.wait)
        else:
            sys.exit(f"cannot read the request {request}")
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
