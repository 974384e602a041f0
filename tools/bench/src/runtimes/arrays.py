"""Times dpnp on whatever runtime serves this process, and checks the results.

Prints the nanoseconds of each case that is named on a line, and then the process's mapped files.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dpnp
import numpy

LARGE = 1 << 24
SECONDS_FOR_A_CASE = 0.6
LEAST_RUNS = 7

# Integers, because on a CPU dpnp hands floating-point work to oneMKL and launches no kernel.
CASES: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "dpnp expression, 2^24": (LARGE, lambda _, a: (a * 3 + a) ^ (a >> 2)),
    "dpnp zeros, 2^24": (LARGE, lambda library, _: library.zeros(LARGE, dtype="int32")),
    "dpnp a + a, 256": (256, lambda _, a: a + a),
}


def measure(length: int, compute: Callable[[Any, Any], Any]) -> float:
    numbers = numpy.arange(length, dtype="int32")
    array = dpnp.asarray(numbers)
    if not numpy.array_equal(dpnp.asnumpy(compute(dpnp, array)), compute(numpy, numbers)):
        sys.exit("a wrong result")
    times: list[int] = []
    end = time.monotonic() + SECONDS_FOR_A_CASE
    while len(times) < LEAST_RUNS or time.monotonic() < end:
        started = time.perf_counter_ns()
        compute(dpnp, array)
        array.sycl_queue.wait()
        times.append(time.perf_counter_ns() - started)
    return statistics.median(times)


for name in sys.argv[1:]:
    print(measure(*CASES[name]))
print(Path("/proc/self/maps").read_text(errors="replace"))
