"""The proof must fail wherever rur does not serve. Needs the intel-cpu rig's variables."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

INTEL_LIBRARIES = Path(sys.prefix).resolve() / "lib"
USES_SYCL = "import dpctl\ndef test_device(): assert dpctl.select_cpu_device().is_cpu\n"


@pytest.fixture
def bystander(tmp_path):
    """A library with the file name of rur's, which serves nothing."""
    library = tmp_path / "libur_loader.so"
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    return library


def failed_proof(folder, source, preload=""):
    """The output of a run whose one test passes, and which the plugin fails."""
    (folder / "test_client.py").write_text(source)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "served_by_rur", f"--rur-folder={folder}"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent), "LD_PRELOAD": str(preload)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert " 1 passed" in result.stdout, result
    assert result.returncode == pytest.ExitCode.TESTS_FAILED, result
    return result.stdout


def test_a_run_on_intels_runtime_fails(tmp_path):
    output = failed_proof(tmp_path, USES_SYCL)
    assert f"Not served by rur: {INTEL_LIBRARIES}/libur_loader.so" in output
    assert f"Not served by rur: {INTEL_LIBRARIES}/libur_adapter_opencl.so" in output
    assert f"{tmp_path}/libur_loader.so is not mapped" in output


def test_being_mapped_beside_intels_runtime_is_not_enough(tmp_path, bystander):
    output = failed_proof(tmp_path, USES_SYCL, bystander)
    assert "is not mapped" not in output
    assert f"Not served by rur: {INTEL_LIBRARIES}/libur_loader.so" in output


def test_a_run_without_sycl_proves_nothing(tmp_path, bystander):
    output = failed_proof(tmp_path, "def test_sum(): assert 1 + 1 == 2\n", bystander)
    assert "Not served by rur: no SYCL runtime is mapped" in output
