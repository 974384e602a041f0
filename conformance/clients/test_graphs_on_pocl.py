"""The cases of cpp/graphs.cpp, and of what rur adds to PoCL, on the pocl rig.

test_cpp.py runs them on the other two.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from served_by_rur import mapped_files, objections

BUILD = Path(os.environ["RUR_TEST_BUILD"])
SOURCE = (Path(__file__).parent / "cpp/graphs.cpp").read_text()
CASES = re.findall(r"^CASE\(graphs, (\w+)\)", SOURCE, re.M)


@pytest.mark.parametrize("has_layers", [False, True])
def test_graphs_compute_the_right_values(has_layers, tmp_path):
    maps, trace = tmp_path / "maps", tmp_path / "trace.json"
    layers = ["--validate", "--trace", trace] if has_layers else []
    program = ["timeout", "300", os.environ["RUR_TEST_PROGRAM"], "graphs::"]
    # conda's libsycl has an allow list that hides PoCL.
    more = {"MAPS_COPY": str(maps), "SYCL_DEVICE_ALLOWLIST": "BackendName:opencl"}
    done = subprocess.run(
        [BUILD / "rur", "run", *layers, "--", *program],
        env={**os.environ, **more},
        capture_output=True,
        text=True,
    )
    others = re.sub(r"rur: note: .*\(it is in a graph that can be updated\)\n", "", done.stderr)
    assert (done.returncode, others) == (0, ""), done.stdout
    assert re.findall(r"^case graphs::(\w+) \.\.\. ok$", done.stdout, re.M) == CASES != []
    files = mapped_files(maps)
    assert objections(BUILD, files) == []
    drivers = {it.name.split(".")[0] for it in files} & {"libpocl", "libintelocl"}
    assert drivers == {"libpocl"}
    if has_layers:
        events = json.loads(trace.read_text())["traceEvents"]
        assert any(it["name"] == "command buffer" and it.get("dur", 0) > 0 for it in events)


def test_what_rur_adds_to_the_driver_computes_the_right_values():
    cases = [
        "async_alloc::a_graph_owns_its_allocations",
        "buffers::a_sub_buffer_at_any_offset_is_filled_and_copied",
        "buffers::constant_data_has_sub_buffers",
        "device_globals::the_host_and_a_kernel_share_both_kinds",
    ]
    done = subprocess.run(
        [BUILD / "rur", "run", "--", "timeout", "300", os.environ["RUR_TEST_PROGRAM"], *cases],
        env={**os.environ, "SYCL_DEVICE_ALLOWLIST": "BackendName:opencl"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert re.findall(r"^case (\S+) \.\.\. ok$", done.stdout, re.M) == cases
