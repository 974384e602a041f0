"""Which drivers the layer serves where there are several."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import fake_card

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


@fake_card.needed
@pytest.mark.parametrize(("mode", "is_served"), [("", True), ("never", False)])
def test_nvidias_cards_are_served_by_default(mode, is_served, tmp_path):
    variables = fake_card.variables(tmp_path) | {"RUR_TRANSLATE_SPIRV": mode}
    listing = subprocess.check_output([fake_card.BUILD / "rur", "ls", "--verbose"], env=variables)
    assert b"Card" in listing
    assert (b"translated by rur" in listing) == is_served
