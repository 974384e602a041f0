"""The cases of cpp/lifetimes.cpp, each in a process of its own, on the ze-soft or the pocl rig."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from served_by_rur import mapped_files, objections

BUILD = Path(os.environ["RUR_TEST_BUILD"])
SOURCE = (Path(__file__).parent / "cpp/lifetimes.cpp").read_text()
CASES = re.findall(r"^CASE_ALONE\(lifetimes, (\w+)\)", SOURCE, re.M)
BACKENDS = ["opencl", "level_zero"] if os.environ["RUR_TEST_RIG"] == "ze-soft" else ["opencl"]


@pytest.mark.parametrize("pool", ["on", "off"])
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", CASES)
def test_a_case_passes_and_its_process_ends_cleanly(case, backend, pool, tmp_path):
    variables = {
        **os.environ,
        "MAPS_COPY": str(tmp_path / "maps"),
        "ONEAPI_DEVICE_SELECTOR": f"{backend}:*",
        "RUR_USM_POOL": pool,
        # conda's libsycl has an allow list that hides PoCL.
        "SYCL_DEVICE_ALLOWLIST": f"BackendName:{backend}",
    }
    # libsycl keeps its default context until exit, so the checker's table would only be noise.
    variables.pop("ZEL_ENABLE_BASIC_LEAK_CHECKER", None)
    command = [BUILD / "rur", "run", "--", os.environ["RUR_TEST_PROGRAM"], f"lifetimes::{case}"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.endswith(f"{case} ... ok\n")
    assert objections(BUILD, mapped_files(tmp_path / "maps")) == []
