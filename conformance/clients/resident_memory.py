"""Makes dpnp arrays of ever new sizes, rests, and prints what it held and what was resident."""

import json
import time
from pathlib import Path

import dpnp

MIB = 1 << 20
# Idle memory must go back within ten seconds. The rest is for a busy machine.
REST_SECONDS = 13


def mebibytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) // 1024


def double_an_array(size: int) -> None:
    ones = dpnp.ones(size // 4, dtype="i4")
    assert int((ones + ones)[-1]) == 2
    ones.sycl_queue.wait()


# The compiler's memory is not the pool's, so the kernels are built before anything is measured.
double_an_array(MIB)
start = mebibytes("VmRSS")
# This sets the peak back to what is resident now.
Path("/proc/self/clear_refs").write_text("5")
sizes = [int(16 * MIB * 1.1**step) for step in range(25)]
for size in sizes:
    double_an_array(size)
# dpnp lets go of an array only at some later call.
double_an_array(MIB)
time.sleep(REST_SECONDS)
peak, rest = mebibytes("VmHWM") - start, mebibytes("VmRSS") - start
print(json.dumps({"held": 2 * sizes[-1] // MIB, "peak": peak, "rest": rest}))
