"""oneMKL's LAPACK for GPUs, on matrices of several blocks, in memory that has been used before."""

import dpnp
import numpy
import pytest

import opencl

pytestmark = pytest.mark.skipif(not opencl.Device().is_gpu(), reason="a CPU runs other code")


def soil_the_pool():
    arrays = [dpnp.full(int(1.1**power), 1e4, dtype="f4") for power in 2 * [*range(90, 160)]]
    queue = arrays[0].sycl_queue
    del arrays
    queue.wait()


@pytest.mark.parametrize("size", [33, 200, 400])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-10)])
def test_factorizations_are_right(dtype, tolerance, size):
    def check(found, expected):
        assert abs(found.asnumpy() - expected).max() < tolerance * abs(expected).max()

    matrix = numpy.random.default_rng(1).random((size, size)).astype(dtype)
    definite = matrix @ matrix.T + size * numpy.eye(size, dtype=dtype)
    soil_the_pool()
    for part in (matrix, matrix[:, :-9], matrix[:-9]):
        q, r = dpnp.linalg.qr(dpnp.asarray(part))
        check(q @ r, part)
    on_device = dpnp.asarray(definite)
    lower = dpnp.linalg.cholesky(on_device)
    check(lower @ lower.T, definite)
    check(on_device @ dpnp.linalg.solve(on_device, dpnp.asarray(matrix)), matrix)
