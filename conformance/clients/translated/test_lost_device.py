"""A kernel's fault, which ends the process on a CPU."""

import os
import subprocess
import sys

import pytest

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
