"""What only a card shows."""

import subprocess
import sys

import dpnp
import numpy
import pytest

import opencl

pytestmark = pytest.mark.skipif(not opencl.Device().is_gpu(), reason="it needs a card")

FAULT = """
import dpctl, dpctl.memory, dpctl.program, ctypes
queue = dpctl.SyclQueue()
source = "kernel void stray(ulong at) { *(global int *)at = 1; }"
kernel = dpctl.program.create_program_from_source(queue, source).get_sycl_kernel("stray")
memory = dpctl.memory.MemoryUSMDevice(64, queue=queue)
try:
    queue.submit(kernel, [ctypes.c_ulonglong(8)], [1])
    memory.copy_to_host()
except Exception:
    pass
print("next call", flush=True, file=__import__("sys").stderr)
memory.copy_to_host()
"""


def test_after_a_fault_calls_tell_of_the_loss_and_the_kernel():
    errors = subprocess.run([sys.executable, "-c", FAULT], capture_output=True, text=True).stderr
    assert 'newest first: ["stray"]' in errors, errors
    assert "DEVICE_LOST" in errors.partition("next call")[2], errors


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-10)])
def test_factorizations_in_a_row_are_right(dtype, tolerance):
    """oneMKL's LAPACK passes small results through ordinary memory, and relies on lockstep."""

    def check(found, expected):
        assert abs(found.asnumpy() - expected).max() < tolerance * abs(expected).max()

    random = numpy.random.default_rng(1)
    for size in (3, 16, 33, 200, 700):
        matrix = random.random((size, size)).astype(dtype)
        definite = matrix @ matrix.T + size * numpy.eye(size, dtype=dtype)
        on_card = dpnp.asarray(definite)
        lower = dpnp.linalg.cholesky(on_card)
        check(lower @ lower.T, definite)
        check(on_card @ dpnp.linalg.solve(on_card, dpnp.asarray(matrix)), matrix)
        q, r = dpnp.linalg.qr(dpnp.asarray(matrix))
        check(q @ r, matrix)
