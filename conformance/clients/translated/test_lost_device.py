"""A kernel's fault, which ends the process on a CPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fake_card
import opencl

FAULT = """
import ctypes, sys, dpctl, dpctl.memory, dpctl.program
queue = dpctl.SyclQueue()
source = "kernel void stray(ulong at) { *(global int *)at = 1; }"
kernel = dpctl.program.create_program_from_source(queue, source).get_sycl_kernel("stray")
memory = dpctl.memory.MemoryUSMDevice(64, queue=queue)
queue.submit(kernel, [ctypes.c_ulonglong(8)], [1])
for call in range(3):
    print("next call", flush=True, file=sys.stderr)
    memory.copy_to_host()
"""


@pytest.mark.skipif(not opencl.Device().is_gpu(), reason="it needs a card")
def test_calls_tell_of_the_loss_and_the_kernel():
    program, variables = [sys.executable, "-c", FAULT], os.environ | {"DPCTL_VERBOSITY": "error"}
    errors = subprocess.run(program, env=variables, capture_output=True, text=True).stderr
    assert 'newest first: ["stray"]' in errors, errors
    assert ["DEVICE_LOST" in it for it in errors.split("next call")[1:]] == 3 * [True], errors


LAUNCH_FINISH_LAUNCH = """
import opencl
cl = opencl.Device()
kernel = cl.kernel("kernel void stray() {}", "stray")
launch = ("clEnqueueNDRangeKernel", cl.queue, kernel, 1, None, opencl.sizes(1), None, 0, None, None)
for call in (launch, ("clFinish", cl.queue), launch):
    print(cl.function(call[0], opencl.c_int)(*opencl.passed(call[1:])))
"""


@fake_card.needed
@pytest.mark.parametrize(
    ("faults", "statuses"),
    [
        ("fail=clFinish:-36; fail=clWaitForEvents:-5", ["0", "-9999", "-9999"]),
        ("fail=clFinish:-36", ["0", "-36", "0"]),
    ],
)
def test_a_device_is_lost_only_if_a_marker_fails_too(faults, statuses, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", LAUNCH_FINISH_LAUNCH],
        env=fake_card.variables(tmp_path, faults),
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == statuses, done.stderr
    assert ("the device is lost" in done.stderr) == ("-9999" in statuses)
