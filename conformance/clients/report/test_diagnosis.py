"""SYCL programs with one fault each, on Intel's CPU driver. It needs the ze-soft rig."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

PROGRAM = os.environ["RUR_TEST_PROGRAM"]
MPIS = dict(it.split("=", 1) for it in os.environ["RUR_TEST_MPIS"].splitlines())
SOURCE = (Path(__file__).parent / "program/slow.cpp").read_text().splitlines()
# ze-soft presents a card with memory of its own.
ON_A_CARD = {"ONEAPI_DEVICE_SELECTOR": "level_zero:gpu"}
# Each fault, with the command and the line that the finding must name.
FAULTS = {
    "compilation": ("Specialized", "program.queue.submit([&"),
    "host-work": ("Stir", "// after the host's work"),
    "waits": ("Stir", "// waited for"),
    "small-copies": ("copy host to device", "// small"),
    "pageable-copies": ("copy host to device", "// large"),
    "allocation": ("Stir", "// after the allocations"),
    "short-launches": ("Stir", "// short"),
    "narrow-launches": ("Stir", "// one group"),
}


@pytest.fixture(scope="module", autouse=True)
def warm_cache(rur):
    rur("run", PROGRAM, "short-launches", "mended")


@pytest.fixture
def diagnose(rur, tmp_path):
    def diagnose(*command, **variables):
        began, trace = time.monotonic(), tmp_path / "trace.json"
        rur("run", "--trace", trace, "--", *command, **variables)
        lifetime = time.monotonic() - began
        [process] = json.loads(rur("report", "--json", trace))["processes"]
        print(rur("report", trace))
        assert sum(process["wall"].values()) == pytest.approx(process["seconds"], abs=1e-6)
        assert sum(it["seconds"] for it in process["findings"]) <= process["seconds"]
        # Linux rounds a process's start down to 10 ms.
        assert 0 < process["wall"]["before_sycl"] < process["seconds"] < lifetime + 0.011
        return process

    return diagnose


def ids(process):
    """A busy machine can make the start of any program long, so that finding is not counted."""
    return [it["id"] for it in process["findings"] if it["id"] != "start-and-end"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_the_first_finding_with_its_place_and_goes_when_it_is_mended(diagnose, fault):
    variables = ON_A_CARD if fault == "pageable-copies" else {}
    faulty = diagnose(PROGRAM, fault, "faulty", **variables)
    assert ids(faulty)[:1] == [fault]
    command, mark = FAULTS[fault]
    [line] = [number for number, text in enumerate(SOURCE, 1) if mark in text]
    place = next(it for it in faulty["findings"] if it["id"] == fault)["places"][0]
    assert command in place["command"] and f"slow.cpp:{line} in " in place["at"]
    assert fault not in ids(diagnose(PROGRAM, fault, "mended", **variables))


def test_a_program_that_keeps_the_device_busy_has_no_finding(diagnose):
    process = diagnose(PROGRAM, "healthy", "mended")
    assert process["findings"] == []
    assert process["peak_bytes_in_pool"] >= process["peak_bytes_in_use"] == 64 << 10


def test_a_cpu_has_no_bus_so_pageable_memory_is_no_finding_there(diagnose):
    assert "pageable-copies" not in ids(diagnose(PROGRAM, "pageable-copies", "faulty"))


def test_a_dpnp_loop_over_single_elements_is_told_of_its_small_copies(diagnose):
    script = (
        "import dpnp, numpy\n"
        "x = dpnp.asarray(numpy.arange(5000))\n"
        "assert sum(int(x[i]) for i in range(x.size)) == 12_497_500"
    )
    assert ids(diagnose(sys.executable, "-c", script))[:1] == ["small-copies"]


@pytest.mark.parametrize("mpi", MPIS)
def test_the_rank_that_the_others_wait_for_is_named(rur, mpi, tmp_path):
    launcher = [f"{MPIS[mpi]}/bin/mpirun", "-n", "3"]
    launcher += ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"] * (mpi == "openmpi")
    job = [PROGRAM, "straggler", "faulty", f"{MPIS[mpi]}/lib/libmpi.so"]
    rur("run", "--trace", tmp_path / "t.json", *job, launcher=launcher)
    traces = sorted(tmp_path.glob("t.*.json"), reverse=True)
    text, report = rur("report", *traces), json.loads(rur("report", "--json", *traces))
    assert "The other processes wait for rank 1: " in text and '"Device: kernels" takes' in text, (
        text
    )
    assert [it["rank"] for it in report["processes"]] == [0, 1, 2]
    assert report["straggler"]["process"] == 1
    assert "The job has 3 ranks" in rur("report", *traces[:2])
    assert "This is one of 3 ranks" in rur("report", traces[0])
