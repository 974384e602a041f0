"""The C++ programs in cpp/ and Intel's sycl-ls, through `rur run`. It needs the ze-soft rig."""

import functools
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from served_by_rur import mapped_files, objections

BUILD = Path(os.environ["RUR_TEST_BUILD"])
PROGRAM = os.environ["RUR_TEST_PROGRAM"]
SYCL_LS = Path(os.environ["RUR_TEST_ICPX"], "bin/sycl-ls")
# Each backend, with the mark of the cases that are for it alone.
BACKENDS = {"opencl": "CL", "level_zero": "ZE"}
# One case asks for impossible allocations.
MISTAKES = {"[bad-value] urUSMDeviceAlloc", "[adapter-refused] urUSMDeviceAlloc"}

SOURCES = "".join(file.read_text() for file in sorted(Path(__file__).parent.glob("cpp/*.cpp")))
CASES = [
    (backend, f"{group}::{name}")
    for backend, mark in BACKENDS.items()
    for only, group, name in re.findall(r"^CASE(?:\(|_ON\((\w+), )(\w+), (\w+)\)", SOURCES, re.M)
    if only in ("", mark)
]


def rig(**more):
    variables = {**os.environ, "RUR_ZE_SOFT": os.environ["RUR_ZE_SOFT"] + ";tiles=2", **more}
    # libsycl keeps its default context until exit, so the checker's table would only be noise.
    del variables["ZEL_ENABLE_BASIC_LEAK_CHECKER"]
    return variables


def rur(*arguments, env):
    return subprocess.run([BUILD / "rur", *arguments], env=env, capture_output=True, text=True)


@functools.cache
def cases_on(backend, *options, **more):
    """One process runs all cases, so that the driver starts once."""
    with tempfile.NamedTemporaryFile() as maps:
        variables = rig(ONEAPI_DEVICE_SELECTOR=f"{backend}:*", MAPS_COPY=maps.name, **more)
        # The limit ends a hang, whose case the output then names.
        done = rur("run", *options, "--", "timeout", "300", PROGRAM, env=variables)
        outcomes = dict(re.findall(r"^case (\S+) \.\.\. (.*)", done.stdout, re.M))
        return SimpleNamespace(done=done, outcomes=outcomes, files=mapped_files(Path(maps.name)))


@pytest.mark.parametrize("backend, case", CASES)
def test_a_case_computes_the_right_values(backend, case):
    ran = cases_on(backend)
    assert ran.outcomes.get(case) == "ok", ran.done.stderr


@pytest.mark.parametrize("backend", BACKENDS)
def test_rur_served_them_all_and_the_driver_saw_no_violation(backend):
    ran = cases_on(backend)
    assert (ran.done.returncode, ran.done.stderr) == (0, "")
    assert ran.done.stdout.splitlines()[0].endswith(backend)
    assert set(ran.outcomes) == {case for on, case in CASES if on == backend}
    assert objections(BUILD, ran.files) == []


@pytest.mark.parametrize("backend", BACKENDS)
def test_both_layers_change_no_result_and_find_only_the_mistakes(backend, tmp_path):
    trace = tmp_path / "trace.json"
    ran = cases_on(backend, "--validate", "--trace", trace)
    assert ran.outcomes == cases_on(backend).outcomes
    events = json.loads(trace.read_text())["traceEvents"]
    assert any(it.get("cat") == "kernel" and "Specialized" in it["name"] for it in events)
    findings = set(re.findall(r"^rur: (?:error|warning) (\[.*?] \w+)", ran.done.stderr, re.M))
    assert findings == MISTAKES, ran.done.stderr


def test_translation_changes_no_result():
    ran = cases_on("opencl", RUR_TRANSLATE_SPIRV="always")
    assert ran.outcomes == cases_on("opencl").outcomes, ran.done.stderr
    assert BUILD / "librur_opencl_compat.so" in ran.files


def test_a_graph_allocates_on_a_gpu_without_virtual_memory():
    variables = rig(
        OCL_ICD_FILENAMES=str(BUILD / "librur_test_opencl.so"),
        RUR_TEST_OPENCL=f"driver={os.environ['OCL_ICD_FILENAMES']};device=Card;type=gpu",
        ONEAPI_DEVICE_SELECTOR="opencl:gpu",
        SYCL_DEVICE_ALLOWLIST="BackendName:opencl",
    )
    done = rur("run", "--", PROGRAM, "async_alloc::a_graph_owns_its_allocations", env=variables)
    assert (done.returncode, done.stderr) == (0, "") and "... ok" in done.stdout


@pytest.mark.parametrize("mode", ["never", "always"])
def test_a_failed_assertion_stops_the_program_with_and_without_translation(mode):
    variables = rig(ONEAPI_DEVICE_SELECTOR="opencl:*", RUR_TRANSLATE_SPIRV=mode)
    case = "device_code::a_failed_assertion_stops_the_program"
    done = rur("run", "--", "sh", "-c", f'ulimit -c 0; exec "$0" {case}', PROGRAM, env=variables)
    assert done.returncode < 0 and done.stdout.endswith(f"{case} ... "), done


def test_conda_alone_gives_the_cases_a_driver(tmp_path):
    maps = tmp_path / "maps"
    done = rur("run", "--", PROGRAM, "interop::", env={"MAPS_COPY": str(maps)})
    assert done.returncode == 0 and "... ok" in done.stdout, done
    assert objections(BUILD, mapped_files(maps)) == []


@pytest.mark.parametrize("selector", [None, "level_zero:*", "level_zero:*.*"])
def test_sycl_ls_lists_what_rur_ls_lists(selector, tmp_path):
    variables = rig(**({"ONEAPI_DEVICE_SELECTOR": selector} if selector else {}))
    # It cannot copy its memory map, so the dynamic linker names each library that it starts.
    logged = ["env", "LD_DEBUG=libs", f"LD_DEBUG_OUTPUT={tmp_path / 'ld'}"]
    theirs, ours = rur("run", "--", *logged, SYCL_LS, env=variables), rur("ls", env=variables)
    assert (theirs.returncode, ours.returncode) == (0, 0)

    def lines(done):
        found = [line for line in done.stdout.splitlines() if line.startswith("[")]
        # Under a selector, sycl-ls leaves the labels out.
        return [re.sub(r"]\[.*?]", "]", line, count=1) for line in found] if selector else found

    assert lines(theirs) == lines(ours)
    assert len(lines(ours)) == (1 if selector == "level_zero:*" else 2)
    log = "".join(file.read_text() for file in tmp_path.glob("ld.*"))
    files = {Path(name).resolve() for name in re.findall(r"calling init: (.+)", log)}
    assert objections(BUILD, files) == []


def test_sycls_selectors_pass_over_a_gpu_without_spirv():
    variables = rig(
        OCL_ICD_FILENAMES=f"{BUILD / 'librur_test_opencl.so'}:{os.environ['OCL_ICD_FILENAMES']}",
        RUR_TEST_OPENCL="driver=none; answer.0x105B=text:; device=G; type=gpu",
        RUR_LEVEL_ZERO_LIBRARY="/none",
        SYCL_DEVICE_ALLOWLIST="BackendName:opencl",
    )
    listing = rur("run", "--", SYCL_LS, "--verbose", env=variables).stdout
    assert re.search(r"^default_selector\(\) +: cpu", listing, re.M), listing
    assert re.search(r"^gpu_selector\(\) +: No device", listing, re.M), listing


def test_sycl_ls_verbose_has_the_details_of_rur_ls():
    done = rur("run", "--", SYCL_LS, "--verbose", env=rig())
    assert done.returncode == 0 and "SYCL Exception" not in done.stdout + done.stderr
    ours = json.loads(rur("ls", "--json", env=rig()).stdout)["devices"]
    theirs = done.stdout.split("Device [#")[1:]
    assert len(ours) == len(theirs) == 2
    for device, text in zip(ours, theirs, strict=True):
        details = dict(re.findall(r"^ +(\w[\w ]*?) *: (.*)", text, re.M))
        assert set() < set(device["aspects"]) <= set(details["Aspects"].split())
        assert device["architecture"] == details["Architecture"]
        assert device["uuid"] == details["UUID"]
