"""async_malloc inside a graph, on devices that have no virtual memory."""

import os
from pathlib import Path

import pytest

from setting import BUILD, PREFIXES, RELEASES, host_program, printed, rur_run

POCL = Path(os.environ["RUR_TEST_POCL_SVM"])
MACHINES = {
    # Intel's CPU driver in disguise.
    "gpu": {
        "OCL_ICD_FILENAMES": BUILD / "librur_test_opencl.so",
        "RUR_TEST_OPENCL": f"driver={os.environ['OCL_ICD_FILENAMES']};device=Card;type=gpu",
    },
    # Its USM is that of rur's OpenCL layer, as NVIDIA's is.
    "layer": {"OCL_ICD_FILENAMES": POCL},
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """test_cpp.py has the case for 2025.3."""
    return host_program("graph_memory.cpp", "2026.0", tmp_path_factory.mktemp("program"))


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_graph_allocates_and_the_program_is_offered_no_virtual_memory(program, release, machine):
    done = rur_run(
        *("--validate", program),
        LD_LIBRARY_PATH=f"{os.environ['LD_LIBRARY_PATH']}:{PREFIXES[release]}/lib:{POCL.parent}",
        ONEAPI_DEVICE_SELECTOR="opencl:0",
        **MACHINES[machine],
    )
    assert (printed(done), done.stderr) == ({"sum": 24, "offers": 0, "is_freed": 1}, "")
