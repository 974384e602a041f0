"""dpnp's element-wise operations and reductions on PoCL, against NumPy, under `rur run`."""

import ctypes
import os

import dpctl
import dpnp
import numpy
import pytest

INTEGERS = ["int32", "int64", "uint8"]
FLOATS = ["float32", "float64"]
REALS = INTEGERS + FLOATS
INEXACT = [*FLOATS, "complex64"]
NUMBERS = INTEGERS + INEXACT

UNARY = [
    ("abs negative square sign", NUMBERS),
    ("sqrt exp log sin cos tanh reciprocal isnan", INEXACT),
    ("floor ceil round expm1 log1p arctan cbrt", FLOATS),
    ("invert logical_not", [*INTEGERS, "bool"]),
]
BINARY = [
    ("add subtract multiply divide equal", NUMBERS),
    ("maximum minimum less floor_divide remainder power", REALS),
    ("arctan2 hypot copysign logaddexp", FLOATS),
    ("bitwise_and bitwise_xor left_shift", INTEGERS),
]
REDUCTIONS = [
    ("sum mean", NUMBERS),
    ("max min argmax argmin std cumsum", REALS),
    ("prod", INTEGERS),
    ("any all count_nonzero", ["bool", "int32", "float32"]),
]

# Several work-groups, and no multiple of one.
SHAPE = (37, 301)


def cases(groups):
    return [(name, dtype) for names, types in groups for name in names.split() for dtype in types]


def sample(dtype, seed=0):
    """From 1 to 5, where every operation is defined."""
    real, imaginary = numpy.random.default_rng(seed).uniform(1, 5, (2, *SHAPE))
    if dtype == "bool":
        return real < 3
    return (real + 1j * imaginary if dtype == "complex64" else real).astype(dtype)


def assert_like_numpy(name, *arrays, view=lambda array: array, **options):
    expected = getattr(numpy, name)(*map(view, arrays), **options)
    got = getattr(dpnp, name)(*(view(dpnp.asarray(it)) for it in arrays), **options).asnumpy()
    assert got.dtype.kind == expected.dtype.kind
    if expected.dtype.kind in "biu":
        numpy.testing.assert_array_equal(got, expected, strict=True)
    else:
        tolerance = 1000 * numpy.finfo(got.dtype).eps
        numpy.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def test_the_device_is_pocls_and_rur_has_chosen_its_compile_method():
    assert dpctl.SyclQueue().sycl_device.sycl_platform.name == "Portable Computing Language"
    getenv = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.CDLL(None)))
    # Python's copy is from the start of the process.
    assert "POCL_WORK_GROUP_METHOD" not in os.environ
    assert getenv(b"POCL_WORK_GROUP_METHOD") == b"cbs"


@pytest.mark.parametrize(("name", "dtype"), cases(UNARY))
def test_unary(name, dtype):
    assert_like_numpy(name, sample(dtype))


@pytest.mark.parametrize(("name", "dtype"), cases(BINARY))
def test_binary(name, dtype):
    assert_like_numpy(name, sample(dtype), sample(dtype, seed=1))


def test_strided_and_broadcast_operands():
    first, second = sample("int32"), sample("int32", seed=1)
    assert_like_numpy("add", first, second, view=lambda array: array[::2, ::-3])
    assert_like_numpy("add", first, second[0])


@pytest.mark.parametrize(("name", "dtype"), cases(REDUCTIONS))
def test_reduction(name, dtype):
    # Products of odd numbers never wrap to zero.
    assert_like_numpy(name, sample(dtype) | 1 if name == "prod" else sample(dtype))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("name", "dtype"), [("sum", "float32"), ("max", "int32")])
def test_reduction_along_an_axis(name, dtype, axis):
    assert_like_numpy(name, sample(dtype), axis=axis)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_floating_point_product_fails_with_the_build_log(dtype):
    with pytest.raises(RuntimeError, match=r"(?s)Build program log.*work_group_reduce_mul"):
        dpnp.prod(dpnp.asarray(sample(dtype)))
    assert_like_numpy("sum", sample("int32"))
