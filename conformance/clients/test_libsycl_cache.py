"""libsycl's cache of built programs, `SYCL_CACHE_PERSISTENT=1`, works on rur.

Run on the ze-soft rig, which has both backends, with RUR_TEST_BUILD set to the folder of `rur`.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import os, pathlib, dpnp, served_by_rur
numbers = dpnp.arange(1000, dtype="int32")
print(numbers.sycl_device.backend.name, (numbers * 3).asnumpy().sum())
assert not served_by_rur.objections(pathlib.Path(os.environ["RUR_TEST_BUILD"]))
"""


def start(backend: str, folder: Path) -> str:
    """Runs the script, checks its result, and returns the log of its calls."""
    log = folder / "calls.log"
    log.unlink(missing_ok=True)
    variables = {
        "ONEAPI_DEVICE_SELECTOR": f"{backend}:*",
        "SYCL_CACHE_PERSISTENT": "1",
        "SYCL_CACHE_DIR": str(folder / "cache"),
        "RUR_LAYERS": "UR_LAYER_TRACING",
        "UR_LOG_TRACING": f"level:info;output:file,{log}",
    }
    # The clients keep their default context until exit, so the checker's table is only noise.
    environment = {k: v for k, v in os.environ.items() if k != "ZEL_ENABLE_BASIC_LEAK_CHECKER"}
    rur = Path(os.environ["RUR_TEST_BUILD"], "rur")
    done = subprocess.run(
        [rur, "run", "--", sys.executable, "-c", SCRIPT],
        env=environment | variables,
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout.strip()) == (0, f"{backend} 1498500"), done.stderr
    return log.read_text(errors="replace")


@pytest.mark.parametrize("backend", ["opencl", "level_zero"])
def test_a_second_start_builds_from_the_cached_binaries(backend, tmp_path):
    first, second = start(backend, tmp_path), start(backend, tmp_path)
    from_spirv, from_binary = "urProgramCreateWithIL(", "urProgramCreateWithBinary("
    assert first.count(from_spirv) > 0 and from_binary not in first
    assert second.count(from_binary) == first.count(from_spirv) and from_spirv not in second
