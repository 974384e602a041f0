"""Times dpnp on whatever runtime serves this process, and checks the results.

Prints the nanoseconds of each case that is named on a line, and then the process's mapped files.
With `--once` first, it only computes and checks, for a caller who times the whole process.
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


def summarize(library: Any, numbers: Any) -> Any:
    """Sorts, scans, masks and reduces a column of integers and one of reals."""
    counts, figures = (numbers * 7919) % 1009, []
    for column in (counts, counts / 8):
        totals, large = library.cumsum(library.sort(column)), column[column > 100]
        figures += [totals[len(totals) // 2], large.sum(), large.min(), large.argmax(), large.std()]
    return library.asarray([float(figure) for figure in figures])


def analyse(library: Any, numbers: Any) -> Any:
    """Of 16 signals: their correlations, spectra, ranges and outliers."""
    signals = ((numbers * 7919) % 1009).astype("float64").reshape(16, -1)
    scores = (signals - signals.mean(axis=1, keepdims=True)) / signals.std(axis=1, keepdims=True)
    correlations = scores @ scores.T / scores.shape[1]
    power = library.abs(library.fft.rfft(scores)) ** 2
    ranked = library.sort(scores, axis=1)
    outliers = (library.abs(scores) > 1.5).sum(axis=1)
    parts = [correlations.ravel(), power.max(axis=1), ranked[:, -100] - ranked[:, 100], outliers]
    return library.concatenate(parts)


# Integers, because on a CPU dpnp hands floating-point work to oneMKL and launches no kernel.
CASES: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "dpnp expression, 2^24": (LARGE, lambda _, a: (a * 3 + a) ^ (a >> 2)),
    "dpnp zeros, 2^24": (LARGE, lambda library, _: library.zeros(LARGE, dtype="int32")),
    "dpnp a + a, 256": (256, lambda _, a: a + a),
    "dpnp analysis, repeated": (1 << 22, analyse),
    "summary": (100_000, summarize),
}


def check(length: int, compute: Callable[[Any, Any], Any]) -> Any:
    """Returns the input, on the device."""
    numbers = numpy.arange(length, dtype="int32")
    array = dpnp.asarray(numbers)
    found, expected = dpnp.asnumpy(compute(dpnp, array)), compute(numpy, numbers)
    if not numpy.allclose(found, expected, rtol=1e-9 if expected.dtype.kind == "f" else 0):
        sys.exit("a wrong result")
    return array


def measure(length: int, compute: Callable[[Any, Any], Any]) -> float:
    array = check(length, compute)
    times: list[int] = []
    end = time.monotonic() + SECONDS_FOR_A_CASE
    while len(times) < LEAST_RUNS or time.monotonic() < end:
        started = time.perf_counter_ns()
        compute(dpnp, array)
        array.sycl_queue.wait()
        times.append(time.perf_counter_ns() - started)
    return statistics.median(times)


if sys.argv[1] == "--once":
    check(*CASES[sys.argv[2]])
else:
    for name in sys.argv[1:]:
        print(measure(*CASES[name]))
print(Path("/proc/self/maps").read_text(errors="replace"))
