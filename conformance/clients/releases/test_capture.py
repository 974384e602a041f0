"""libsycl's native recording, host tasks and wait for a device, in the releases that have them."""

import json
import os

import pytest

from setting import PREFIXES, host_program, printed, rur_run

# What each release calls a wait for a captured event.
REFUSALS = {"2026.1": "INVALID_OPERATION", "2026.2": "GRAPH_INTERNAL_EVENT"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return host_program("capture.cpp", "2026.1", tmp_path_factory.mktemp("program"))


@pytest.mark.parametrize("backend", ["opencl", "level_zero"])
@pytest.mark.parametrize("release", REFUSALS)
def test_a_fork_with_host_tasks_is_recorded_and_replayed(program, release, backend, tmp_path):
    trace, libraries = tmp_path / "trace.json", PREFIXES[release] / "lib"
    done = rur_run(
        *("--validate", "--trace", trace, "--", program),
        LD_LIBRARY_PATH=f"{os.environ['LD_LIBRARY_PATH']}:{libraries}",
        ONEAPI_DEVICE_SELECTOR=f"{backend}:*",
    )
    results = {"task": 5, "fork_records": 1, "recorded": 5, "replayed": 610, "afterwards": 0}
    results["exception_is_own"] = 1
    assert printed(done) == results | {"wait": f"UR_RESULT_ERROR_{REFUSALS[release]}"}
    assert done.stderr == ""
    # What was captured shows only as its graph's runs.
    events = json.loads(trace.read_text())["traceEvents"]
    on_device = [it["name"] for it in events if it.get("cat") in ("command", "copy")]
    assert sorted(on_device) == ["graph", "graph", "host task"]
