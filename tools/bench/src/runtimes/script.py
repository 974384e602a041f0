"""A short script that sorts, scans, masks and reduces. The benchmark times its whole process.

Checks the results, and prints the process's mapped files.
"""

import sys
from pathlib import Path
from typing import Any

import dpnp
import numpy


def summarize(library: Any, numbers: Any) -> list[int]:
    totals = library.cumsum(library.sort(numbers))
    large = numbers[numbers > 500]
    return [int(it) for it in (totals[len(numbers) // 2], large.sum(), large.min(), totals.max())]


numbers = numpy.random.default_rng(1).integers(0, 1000, 100_000, dtype="int32")
if summarize(dpnp, dpnp.asarray(numbers)) != summarize(numpy, numbers):
    sys.exit("a wrong result")
print(Path("/proc/self/maps").read_text(errors="replace"))
