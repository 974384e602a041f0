"""The test driver as a card of NVIDIA's, which does no work."""

import os
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ["OPENCL_LAYERS"]).parent
LOADER = Path(sys.prefix, "lib", "libOpenCL.so.1")
needed = pytest.mark.skipif("RUR_TEST_RIG" not in os.environ, reason="it needs the test driver")


def variables(empty_folder: Path, settings: str = "") -> dict[str, str]:
    return {
        **os.environ,
        "OCL_ICD_FILENAMES": str(BUILD / "librur_test_opencl.so"),
        "OCL_ICD_VENDORS": str(empty_folder),
        "RUR_OPENCL_LIBRARY": str(LOADER),
        # No SPIR-V, NVIDIA's extension, and the compute capability of Hopper.
        "RUR_TEST_OPENCL": f"{settings}; driver=none; device=Card; type=gpu; answer.0x105B=text:;"
        "answer.0x1030=text:cl_nv_compiler_options; answer.0x4000=u32:9",
    }
