"""With `rur env` in force, what rur cannot serve runs on its own runtime, and tools stay quiet."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from setting import BUILD, HERE, KERNELS, PREFIXES, RELEASES, printed, run, rur_run

OLDER = dict(it.split("=", 1) for it in os.environ["RUR_TEST_OLDER_RELEASES"].splitlines())
BOTH = ["level_zero", "opencl"]
LIBRARIES = PREFIXES["2026.1"] / "lib"


def in_shell(*command, **variables):
    script = 'eval "$("$1" env)" && shift && "$@"'
    return run("sh", "-c", script, "sh", BUILD / "rur", *command, **variables)


def older_client(release, *arguments):
    return [Path(OLDER[release], "bin/python"), HERE / "client.py", *arguments]


@pytest.fixture
def own_opencl(tmp_path):
    """Intel's adapter finds the rig's OpenCL loader, and none of the libraries beside that."""
    (tmp_path / "libOpenCL.so.1").symlink_to(LIBRARIES / "libOpenCL.so.1")
    return {"LD_LIBRARY_PATH": tmp_path, "ONEAPI_DEVICE_SELECTOR": "opencl:*"}


@pytest.mark.parametrize("start", [in_shell, rur_run])
@pytest.mark.parametrize("release", OLDER)
def test_an_older_release_computes_on_its_own_runtime_and_says_so(release, start, own_opencl):
    done = start(*older_client(release, KERNELS), **own_opencl)
    assert printed(done) == ["opencl"]
    [line] = done.stderr.splitlines()
    assert f"is of oneAPI {release};" in line and line.endswith("runs on its own runtime")


def test_the_child_of_such_a_program_is_on_rur_again(own_opencl):
    parent = "import dpctl, os, sys; dpctl.get_devices(); os.execv(sys.argv[1], sys.argv[1:])"
    child = ["/usr/bin/printenv", "UR_ADAPTERS_FORCE_LOAD"]
    done = in_shell(older_client("2025.2")[0], "-c", parent, *child, **own_opencl)
    assert done.stdout.startswith(f"{BUILD}/libur_adapter_"), done


@pytest.mark.parametrize("traces", [False, True])
def test_a_check_that_cannot_run_is_refused(traces, own_opencl, tmp_path):
    option = ["--trace", tmp_path / "trace.json"] if traces else ["--validate"]
    seen = rur_run(*option, *older_client("2025.2"), **own_opencl)
    assert seen.returncode == 125 and "is of oneAPI 2025.2;" in seen.stderr
    unseen = rur_run(*option, "sh", "-c", '"$@"', "sh", *older_client("2025.2"), **own_opencl)
    assert printed(unseen) == [] and "own runtime" not in unseen.stderr


@pytest.mark.parametrize("release", RELEASES)
def test_a_libsycl_without_a_compiler_version_is_served(release, tmp_path):
    [original] = (PREFIXES[release] / "lib").glob("libsycl.so.?")
    copy = tmp_path / original.name
    subprocess.run(["objcopy", "--remove-section=.comment", original, copy], check=True)
    program = (
        "import ctypes, sys\n"
        "ctypes.CDLL(sys.argv[1])\n"
        "import client\n"
        "client.main(sys.argv[2])\n"
        "mapped = {it.split()[-1] for it in open('/proc/self/maps') if '/libsycl.so' in it}\n"
        "assert mapped == {sys.argv[1]}"
    )
    done = in_shell(
        *(PREFIXES[release] / "bin/python", "-B", "-c", program, copy, KERNELS),
        LD_LIBRARY_PATH=f"{os.environ['LD_LIBRARY_PATH']}:{PREFIXES[release]}/lib",
        PYTHONPATH=HERE,
    )
    assert (printed(done), done.stderr) == (BOTH, "")


def test_two_copies_of_an_older_libsycl_run_on_their_own_runtime(own_opencl, tmp_path):
    libraries, copy = Path(OLDER["2025.2"], "lib"), tmp_path / "libsycl-0123abcd.so.8"
    shutil.copy(libraries / "libsycl.so.8", copy)
    program = "import ctypes, sys, client; ctypes.CDLL(sys.argv[1]); client.main()"
    variables = own_opencl | {"LD_LIBRARY_PATH": f"{tmp_path}:{libraries}", "PYTHONPATH": HERE}
    done = in_shell(older_client("2025.2")[0], "-B", "-c", program, copy, **variables)
    assert printed(done) == ["opencl"]


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [("2026.1", "2025.3", "libsycl.so.8"), ("2025.2", "2026.1", "libsycl.so.9")],
)
def test_a_later_libsycl_of_another_release_gets_a_message(first, second, name, own_opencl):
    program = (
        "import ctypes, dpctl, sys\n"
        "assert dpctl.get_devices()\n"
        "ctypes.CDLL(sys.argv[1])\n"
        "print(ctypes.CDLL(None).urLoaderInit(0, None))"
    )
    python, library = Path((PREFIXES | OLDER)[first], "bin/python"), PREFIXES[second] / "lib" / name
    done = in_shell(python, "-c", program, library, **own_opencl)
    assert printed(done) != 0
    assert done.stderr.count(f"mixes oneAPI {first} (") == 1 and f"and {second} (" in done.stderr


def test_dpnp_is_quiet_beside_pti_as_pytorch_loads_it():
    program = (
        "import ctypes, sys\n"
        "ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)\n"
        "getenv = ctypes.CDLL(None).getenv\n"
        "getenv.restype = ctypes.c_char_p\n"
        "assert getenv(b'UR_ENABLE_LAYERS') == b'UR_LAYER_TRACING'\n"
        "import dpnp\n"
        "print(dpnp.arange(100).sum())"
    )
    done = in_shell(
        *(PREFIXES["2026.1"] / "bin/python", "-c", program, os.environ["RUR_TEST_PTI"]),
        LD_LIBRARY_PATH=f"{os.environ['LD_LIBRARY_PATH']}:{LIBRARIES}",
        ONEAPI_DEVICE_SELECTOR="opencl:*",
    )
    assert (printed(done), done.stderr) == (4950, "")


def test_the_sanitizer_of_a_built_in_loader_runs_over_rur_which_says_so():
    """It crashes on dpctl's kernels, whatever the adapter. test_intel_tools.py has one."""
    program = (
        "import dpctl.memory as m; it = m.MemoryUSMDevice(8); it.memset(3); print(it.tobytes()[7])"
    )
    client = ["UR_ENABLE_LAYERS=UR_LAYER_ASAN", PREFIXES["2026.2"] / "bin/python", "-c", program]
    done = in_shell("env", *client, ONEAPI_DEVICE_SELECTOR="opencl:*")
    assert printed(done) == 3 and "DeviceSanitizer: ASAN" in done.stderr
    [line] = [it for it in done.stderr.splitlines() if it.startswith("rur: ")]
    assert "unset UR_ADAPTERS_FORCE_LOAD" in line
