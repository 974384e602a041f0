"""The USM pool is modest. It needs the ze-soft rig, whose devices keep their memory on the host."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ["RUR_TEST_BUILD"])


@pytest.mark.parametrize("backend", ["opencl", "level_zero"])
def test_memory_is_bounded_by_the_programs_peak_and_comes_back_at_rest(backend):
    script = Path(__file__).with_name("resident_memory.py")
    done = subprocess.run(
        [BUILD / "rur", "run", "--", sys.executable, script],
        env={**os.environ, "ONEAPI_DEVICE_SELECTOR": f"{backend}:*"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    mebibytes = json.loads(done.stdout.splitlines()[0])
    # Beside what the program holds, the pool may keep as much again, with its sizes rounded up.
    assert 0.9 * mebibytes["held"] < mebibytes["peak"] < 2.5 * mebibytes["held"], mebibytes
    assert mebibytes["rest"] < 0.25 * mebibytes["held"], mebibytes
