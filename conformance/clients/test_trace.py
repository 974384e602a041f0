"""Tracing as a user meets it: the command, a SYCL program and a preloaded tool."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ["RUR_TEST_BUILD"])
SOURCES = Path(__file__).with_name("trace")
ROOT = Path(__file__).parents[2]
LAYER = ROOT / "layers/tracing"
SAMPLE = ROOT / "tools/report/tests/version-1.json"
SYCL = "import dpnp; print((dpnp.arange(100000) * 3).asnumpy()[-1])"


def run(*command, status=0, **variables):
    environment = {**os.environ, **variables}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == status, done.stderr
    return done


def rur(*arguments, **options):
    return run(BUILD / "rur", *arguments, **options)


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    trace = tmp_path_factory.mktemp("sycl") / "trace.json"
    command = ["run", "--trace", trace, "--", sys.executable, "-c", SYCL]
    return trace, rur(*command, SYCL_UR_TRACE="2")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("c") / "program"
    run("cc", SOURCES / "program.c", BUILD / "libur_loader.so", "-o", path)
    return path


def with_tool(source, program):
    tool = program.with_name(f"{source.stem}.so")
    run("cc", "-Wall", "-Werror", "-shared", "-fPIC", "-I", LAYER / "include", source, "-o", tool)
    return rur("run", "--", program, LD_PRELOAD=str(tool))


def test_sycls_own_variable_gives_the_log(traced):
    output = traced[1].stdout + traced[1].stderr
    assert "299997" in traced[1].stdout.splitlines()
    assert re.search(r"<--- urEnqueueKernelLaunch\w*\(.hQueue = 0x.*SUCCESS; [\d.]+ us", output)


def test_a_sycl_programs_report_has_demangled_kernels_and_the_bandwidth_of_copies(traced):
    report = rur("report", traced[0]).stdout
    assert re.search(r"  dpnp::.*multiply", report) and "_ZTS" not in report
    assert re.search(r"781 KiB +[\d.]+ .?B/s +copy device to host", report)


def test_the_page_goes_beside_the_trace_and_never_over_it(tmp_path):
    trace = Path(shutil.copy(SAMPLE, tmp_path))
    rur("report", trace, "--html")
    assert "add&lt;int&gt;" in trace.with_suffix(".html").read_text()
    for page, cause in [(trace, "is given twice"), (tmp_path / "no/page", "No such file")]:
        assert cause in rur("report", trace, "--html", page, status=125).stderr
    assert trace.read_bytes() == SAMPLE.read_bytes()


def test_an_unwritable_trace_gives_one_message_and_the_program_runs(program, tmp_path):
    for path, cause in [(tmp_path / "no/t.json", "No such file"), ("/dev/full", "No space left")]:
        [message] = rur("run", "--trace", path, "--", program).stderr.splitlines()
        assert cause in message


def test_each_child_process_gets_a_file_of_its_own(program, tmp_path):
    rur("run", "--trace", tmp_path / "t.json", "--", "sh", "-c", '"$0" & "$0"; wait', program)
    traces = [json.loads(file.read_text())["traceEvents"] for file in tmp_path.glob("t*.json")]
    assert len({events[0]["pid"] for events in traces}) == 2
    for events in traces:
        calls = [event["name"] for event in events if event["ph"] == "X"]
        assert calls == ["urLoaderInit", "urAdapterGet", "urQueueFlush", "urLoaderTearDown"]


def test_a_preloaded_tool_sees_each_call_and_calls_the_runtime_unseen(program):
    assert with_tool(SOURCES / "tool.c", program).stdout.splitlines() == [
        "begin urLoaderInit with 2 arguments",
        "end 1 urLoaderInit: done",
        "begin urAdapterGet with 3 arguments",
        "end 2 urAdapterGet: done",
        "begin urQueueFlush with 1 arguments",
        "end 3 urQueueFlush: urQueueFlush: hQueue is null",
        "begin urLoaderTearDown with 0 arguments",
        "end 4 urLoaderTearDown: done",
    ]


def test_the_manuals_tool_prints_the_call_that_fails(program):
    [line] = with_tool(LAYER / "examples/failures.c", program).stderr.splitlines()
    assert line.startswith("urQueueFlush failed with ")
