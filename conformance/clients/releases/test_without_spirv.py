"""A device that takes no SPIR-V is not a SYCL program's choice, and is there for whoever asks."""

import os
import sys
from pathlib import Path

import pytest

from setting import BUILD, HERE, KERNELS, PREFIXES, RELEASES, hidden, printed, rur_run

SELECTOR, FILTER = "ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER"
INTEL, POCL, NVIDIA = "Intel(R) OpenCL", "Portable Computing Language", "NVIDIA CUDA"
INTELS_DRIVER = os.environ["OCL_ICD_FILENAMES"]
POCLS_DRIVER = Path(os.environ["RUR_TEST_POCL_SVM"])
TEST_DRIVER = BUILD / "librur_test_opencl.so"
NO_LEVEL_ZERO = {"RUR_LEVEL_ZERO_LIBRARY": "/none"}


def gpu(platform="Old", beside=INTELS_DRIVER):
    """The GPU's driver is the first that the OpenCL loader lists."""
    return NO_LEVEL_ZERO | {
        "OCL_ICD_FILENAMES": f"{TEST_DRIVER}:{beside}".rstrip(":"),
        "RUR_TEST_OPENCL": f"driver=none; platform={platform}; answer.0x105B=text:;"
        "device=G; type=gpu",
    }


def seen(release, *arguments, **variables):
    program = hidden(PREFIXES[release] / "bin/python", HERE / "default_device.py", *arguments)
    return printed(rur_run(*program, **variables))


@pytest.mark.parametrize("release", RELEASES)
def test_programs_compute_on_the_cpu_beside_such_a_gpu(release):
    assert seen(release, KERNELS, **gpu()) == {"all": [INTEL], "chosen": [INTEL, INTEL]}


@pytest.mark.parametrize("release", RELEASES)
def test_its_label_selects_it(release):
    assert seen(release, **gpu(), **{SELECTOR: "opencl:0"})["all"] == ["Old"]


@pytest.mark.parametrize(
    ("platform", "variable", "value", "expected"),
    [
        ("Old", SELECTOR, "opencl:*", [INTEL]),
        ("Old", SELECTOR, "opencl:1", [INTEL]),
        ("Old", SELECTOR, "opencl:0,1", ["Old", INTEL]),
        ("Old", SELECTOR, "!opencl:1", ["Old"]),
        ("Old", FILTER, "opencl", [INTEL]),
        ("Old", FILTER, "gpu", ["Old"]),
        (NVIDIA, SELECTOR, "*:gpu", []),
        (NVIDIA, SELECTOR, "*:1", []),
        (NVIDIA, SELECTOR, "opencl:gpu;cuda:*", []),
        (NVIDIA, SELECTOR, "opencl:gpu", [NVIDIA]),
    ],
)
def test_a_selector_shows_it_by_label_or_as_the_only_choice(platform, variable, value, expected):
    assert seen("2026.1", **gpu(platform), **{variable: value})["all"] == expected


@pytest.mark.parametrize(("platform", "expected"), [("Old", ["Old"]), (NVIDIA, [])])
def test_alone_it_is_shown_as_on_intels_runtime(platform, expected):
    assert seen("2026.1", **gpu(platform, beside=""))["all"] == expected


@pytest.mark.parametrize("way", ["get", "selected"])
def test_a_program_without_sycl_has_it(way):
    done = rur_run(sys.executable, HERE.parent / "list_devices.py", way, **gpu(NVIDIA))
    assert printed(done)["devices"][1:] == ["G"]


def test_dpnp_computes_beside_debians_pocl():
    machine = NO_LEVEL_ZERO | {
        "OCL_ICD_FILENAMES": f"{POCLS_DRIVER}:{INTELS_DRIVER}",
        "LD_LIBRARY_PATH": POCLS_DRIVER.parent,
    }
    done = rur_run(sys.executable, "-c", "import dpnp; print(dpnp.arange(5).sum())", **machine)
    assert printed(done) == 10
    assert seen("2026.1", **machine, **{SELECTOR: "opencl:0"})["all"] == [POCL]
