"""Intel's own Level Zero adapter computes on ze-soft, so that driver is not shaped to rur's.

That holds for each profile too, so none is more hostile than Intel's adapter can bear.

Run on the ze-soft rig, without rur, and with SYCL_UR_USE_LEVEL_ZERO_V2 set to 0 or 1.
"""

import ctypes
import os
import sys
from pathlib import Path

import dpnp
import numpy
import pytest

from served_by_rur import UR_LIBRARIES, mapped_files


def count(name: str) -> int:
    driver = ctypes.CDLL(os.environ["ZE_ENABLE_ALT_DRIVERS"], mode=os.RTLD_NOLOAD)
    driver.zeSoftCount.restype = ctypes.c_int64
    return int(driver.zeSoftCount(name.encode()))


def compute(library, values):
    mixed = library.sort((values * 3 + values) ^ (values >> 2))
    return library.cumsum(mixed[::-3])


@pytest.mark.parametrize("usm_type", ["device", "host", "shared"])
@pytest.mark.parametrize("size", [1, 2000, 300_000])
def test_results_pass_between_the_host_and_the_device(usm_type, size):
    values = numpy.arange(1, size + 1)
    for _ in range(3):
        result = dpnp.asarray(values, device="level_zero:gpu", usm_type=usm_type) * 3
        values = values * 3
        assert int(result[0]) == values[0]
        assert numpy.array_equal(result.asnumpy(), values)
    assert count("violations") == 0


def test_intels_adapter_computes_what_numpy_does():
    values = numpy.random.default_rng(1).integers(1 << 20, size=100_000)
    result = compute(dpnp, dpnp.asarray(values, device="level_zero:gpu"))
    assert numpy.array_equal(result.asnumpy(), compute(numpy, values))

    launches = "calls.zeCommandListAppendLaunchKernel"
    assert count(launches) + count(f"{launches}WithArguments") >= 5
    assert count("violations") == 0

    runtime = {file for file in mapped_files() if file.name.startswith(UR_LIBRARIES)}
    assert {file.parent for file in runtime} == {Path(sys.prefix, "lib").resolve()}
    v2 = os.environ["SYCL_UR_USE_LEVEL_ZERO_V2"] == "1"
    adapter = "libur_adapter_level_zero_v2." if v2 else "libur_adapter_level_zero."
    assert any(file.name.startswith(adapter) for file in runtime)
    # Intel's loader maps both adapters, so the platform's name must say which one serves.
    assert result.sycl_device.sycl_platform.name.endswith("V2") == v2
