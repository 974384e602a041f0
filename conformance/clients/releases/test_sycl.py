"""Selection and both layers under each release's libsycl."""

import json
import re

import pytest

from setting import (
    BUILD,
    HERE,
    KERNELS,
    PREFIXES,
    RELEASES,
    client,
    hidden,
    marked_library,
    printed,
    run,
    rur_run,
)

BOTH = ["level_zero", "opencl"]
each_release = pytest.mark.parametrize("release", RELEASES)


@each_release
def test_one_trace_has_the_kernels_of_both_backends(release, tmp_path):
    trace = tmp_path / "trace.json"
    done = rur_run("--validate", "--trace", trace, *client(release, KERNELS))
    assert printed(done) == BOTH
    assert set(re.findall(r"^rur: \w+ \[([\w-]+)\]", done.stderr, re.MULTILINE)) <= {"leak"}
    assert list(tmp_path.iterdir()) == [trace]
    events = json.loads(trace.read_text())["traceEvents"]
    kernels = [event for event in events if event.get("cat") == "kernel"]
    assert [kernel["name"] for kernel in kernels] == ["add", "add"]
    assert kernels[0]["tid"] != kernels[1]["tid"]


@each_release
def test_urs_variable_starts_rurs_layers_and_not_intels(release):
    leak = (
        "import ctypes, dpctl.memory\n"
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(dpctl.memory.MemoryUSMHost(4096)))"
    )
    done = rur_run(
        *hidden(PREFIXES[release] / "bin/python", "-c", leak),
        UR_ENABLE_LAYERS="UR_LAYER_FULL_VALIDATION,UR_LAYER_TRACING",
        UR_LOG_TRACING="level:info;output:stdout",
        RUR_VALIDATION="no-default-suppressions",
    )
    assert done.stderr.count("[leak] urUSMHostAlloc") == 1, done.stderr
    assert done.stdout.count("---> urUSMHostAlloc") == 1


@pytest.mark.parametrize("options, status", [("fail", 0), ("fail,no-default-suppressions", 66)])
def test_dpctls_and_dpnps_own_mistakes_do_not_fail_a_run(options, status):
    script = (
        "import dpctl.memory as memory, dpctl.utils, dpnp\n"
        "dpctl.utils.intel_device_info(dpctl.SyclDevice())\n"
        "memory.MemoryUSMDevice(memory.MemoryUSMShared(8), copy=True)\n"
        "a = dpnp.arange(9); assert a[a > 4].size == 4"
    )
    python = hidden(PREFIXES["2026.1"] / "bin/python", "-c", script)
    done = rur_run("--validate", *python, RUR_VALIDATION=options)
    assert (done.returncode, "suppressed" in done.stderr) == (status, status == 0), done.stderr
    assert ("[kernel-local-overrun]" in done.stderr) == (status != 0)


def test_the_queues_and_events_that_dpctl_0_21_leaks_do_not_fail_a_run():
    script = (
        "import dpctl, dpctl.tensor\n"
        "for i in range(300): dpctl.tensor.ones(4, sycl_queue=dpctl.SyclQueue())"
    )
    python = hidden(PREFIXES["2025.3"] / "bin/python", "-c", script)
    done = rur_run("--validate", *python, RUR_VALIDATION="fail", ONEAPI_DEVICE_SELECTOR="opencl:*")
    assert done.returncode == 0 and "suppressed" in done.stderr, done.stderr


@each_release
@pytest.mark.parametrize(
    ("variable", "value", "backend"),
    [
        ("ONEAPI_DEVICE_SELECTOR", " Level_Zero : GPU ", "level_zero"),
        ("SYCL_DEVICE_FILTER", "cpu", "opencl"),
    ],
)
def test_a_selector_chooses_the_devices(release, variable, value, backend):
    assert printed(rur_run(*client(release), **{variable: value})) == [backend]


def test_one_shell_with_rurs_exports_runs_programs_of_every_release():
    script = 'eval "$("$1" env)" && code=$2 && shift 2 && for python; do "$python" "$code"; done'
    pythons = [prefix / "bin/python" for prefix in PREFIXES.values()]
    arguments = [BUILD / "rur", HERE / "client.py", *pythons]
    # Only rur obeys this variable.
    done = run("sh", "-c", script, "sh", *arguments, SYCL_DEVICE_FILTER="gpu")
    assert done.stdout.splitlines() == ['["level_zero"]'] * len(RELEASES), done.stderr


@pytest.mark.parametrize(
    ("version", "message"),
    [("2027.0.0", "mixes oneAPI 2027.0 ("), ("2025.3.0", "mixes oneAPI 2025.3 (")],
)
@pytest.mark.parametrize("release", ["2026.1", "2026.2"])
def test_a_hidden_program_of_no_one_known_release_gets_a_message_and_no_device(
    release, version, message, tmp_path
):
    stranger = marked_library(tmp_path / "libsycl.so.10", version)
    done = rur_run(*client(release), LD_PRELOAD=stranger)
    assert printed(done) == []
    assert done.stderr.count(message) == 1, done.stderr
    assert printed(rur_run("--abi", release, *client(release), LD_PRELOAD=stranger)) == BOTH


@pytest.mark.parametrize(("version", "is_supported"), [("2025.3.3", True), ("2027.0.0", False)])
def test_the_doctor_shows_the_release(version, is_supported, tmp_path):
    library = marked_library(tmp_path / "lib/libsycl.so.8", version)
    report = printed(run(BUILD / "rur", "doctor", "--json", VIRTUAL_ENV=tmp_path))
    seen = {"name": version[:6], "from": str(library), "is_supported": is_supported}
    assert report["release"] == seen
    assert ("unknown_release" in [it["cause"] for it in report["findings"]]) != is_supported


@pytest.mark.parametrize(
    ("start", "objection"),
    [("", "rur has not started"), ("ctypes.CDLL(None).urLoaderInit(0, None)", "do not reach rur")],
)
def test_the_proof_fails_when_the_built_in_adapter_serves(start, objection, tmp_path):
    (tmp_path / "test_client.py").write_text(
        f"import ctypes, dpctl\n{start}\ndef test_device(): assert dpctl.select_cpu_device()\n"
    )
    # The built-in adapter takes an OpenCL loader that is open already.
    lib = PREFIXES["2026.1"] / "lib"
    opencl = ["libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so", "libOpenCL.so.1"]
    done = run(
        *[PREFIXES["2026.2"] / "bin/python", "-m", "pytest", tmp_path],
        *["-p", "served_by_rur", f"--rur-folder={BUILD}"],
        PYTHONPATH=HERE.parent,
        LD_PRELOAD=":".join([str(BUILD / "libur_loader.so"), *(str(lib / it) for it in opencl)]),
        ONEAPI_DEVICE_SELECTOR="opencl:*",
        UR_ADAPTERS_SEARCH_PATH="",
    )
    assert " 1 passed" in done.stdout and done.returncode == pytest.ExitCode.TESTS_FAILED, done
    assert objection in done.stdout


def test_libsycls_excuses_do_not_cover_another_caller_in_its_process(tmp_path):
    """With layers, the case passes an empty list that is not null, and a hint about no bytes."""
    command = ["conformance", "--backend", "opencl", "urEnqueueUSMPrefetch_gives_each_error"]
    done = run(
        BUILD / "rur", *command, LD_PRELOAD=marked_library(tmp_path / "libsycl.so.9", "2026.1.1")
    )
    assert done.returncode == 0 and "\n1 passed, 0 failed" in done.stdout, done
