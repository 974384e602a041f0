"""dpnp's own kernels and oneMKL's on a device whose kernels rur translates, against NumPy."""

import dpctl
import dpnp
import numpy
import pytest

import opencl

RANDOM = numpy.random.default_rng(7)
INTEGERS = RANDOM.integers(-50, 50, (64, 64))
FLOATS = RANDOM.random((64, 64)) + numpy.eye(64) * 8


def into_own_input(xp, a):
    xp.add(a[:-1], a[1:], out=a[1:])
    return a


CASES = {
    "elementwise": lambda xp, a, f: (a * a - a // 7) ^ (a << 2),
    "functions": lambda xp, a, f: xp.sin(f) * xp.exp(f),
    "half": lambda xp, a, f: a.astype("f2") * a.astype("f2"),
    "integer_matrix_product": lambda xp, a, f: a @ a,
    "histogram": lambda xp, a, f: xp.histogram(a.ravel(), bins=xp.arange(-50, 51, 10))[0],
    "advanced_slice": lambda xp, a, f: a.reshape(16, 16, 16)[:, a[0] % 16, a[1] % 16],
    "mask": lambda xp, a, f: a[a > 0],
    "mask_shorter_than_a_group": lambda xp, a, f: a[0, :5][a[0, :5] > 0],
    "sum_along_each_axis": lambda xp, a, f: a.sum(axis=0) * a.sum(axis=1),
    "tensordot": lambda xp, a, f: xp.tensordot(a.reshape(64, 8, 8), a.reshape(8, 8, 64)),
    "out_overlaps_input": lambda xp, a, f: into_own_input(xp, a.ravel().copy()),
    "cumulative_sum": lambda xp, a, f: xp.cumsum(a),
    "merge_sort": lambda xp, a, f: xp.sort(f.ravel(), kind="stable"),
    "gemm": lambda xp, a, f: f @ f,
    "inverse": lambda xp, a, f: xp.linalg.inv(f),
    "cholesky": lambda xp, a, f: xp.linalg.cholesky(f @ f.T),
    "fft": lambda xp, a, f: xp.fft.fft(f),
    "short_real_fft": lambda xp, a, f: xp.fft.rfft(f[0, :10]),
}


def test_the_default_device_is_the_translated_one():
    cl = opencl.Device()
    name = cl.info("clGetDeviceInfo", cl.id, 0x102B).rstrip(b"\0").decode()
    assert dpctl.select_default_device().name == name


@pytest.mark.parametrize("name", CASES)
def test_it_computes_what_numpy_does(name):
    result = CASES[name](dpnp, dpnp.asarray(INTEGERS), dpnp.asarray(FLOATS)).asnumpy()
    expected = CASES[name](numpy, INTEGERS, FLOATS)
    assert result.dtype == expected.dtype
    numpy.testing.assert_allclose(result, expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("usm_type", ["device", "host", "shared"])
def test_kernels_use_each_kind_of_memory(usm_type):
    assert int(dpnp.arange(1000, usm_type=usm_type).sum()) == 499_500


def test_a_profile_has_its_times_in_order():
    queue = dpctl.SyclQueue(property="enable_profiling")
    memory = dpctl.memory.MemoryUSMDevice(1 << 20, queue=queue)
    event = queue.memcpy_async(memory, bytes(1 << 20), 1 << 20)
    event.wait()
    assert 0 < event.profiling_info_submit <= event.profiling_info_start < event.profiling_info_end
