"""Which drivers the layer serves where there are several."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

INTELS = Path(sys.prefix, "lib", "libintelocl.so")


@pytest.mark.skipif(os.environ.get("RUR_TEST_RIG") != "pocl-svm", reason="it needs PoCL 3.1")
def test_a_cpu_is_not_translated_for_where_another_takes_spirv():
    assert "librur_opencl_compat.so" in os.environ["OPENCL_LAYERS"]
    drivers = {
        "OCL_ICD_FILENAMES": f"{os.environ['OCL_ICD_FILENAMES']}:{INTELS}",
        "RUR_OPENCL_LIBRARY": str(INTELS.with_name("libOpenCL.so.1")),
    }
    program = "import dpctl; print(*(it.sycl_platform.name for it in dpctl.get_devices()))"
    platforms = subprocess.check_output([sys.executable, "-c", program], env=os.environ | drivers)
    assert platforms.strip() == b"Intel(R) OpenCL"
