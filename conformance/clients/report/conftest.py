"""The built command, for the tests of `rur report`."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def rur(tmp_path_factory: pytest.TempPathFactory) -> Callable[..., str]:
    """Runs the command, with one cache of built programs for all tests, and gives its output."""
    cache = {"RUR_CACHE": str(tmp_path_factory.mktemp("cache"))}

    def run(*arguments: str | Path, launcher: tuple[str, ...] = (), **variables: str) -> str:
        command = [*launcher, Path(os.environ["RUR_TEST_BUILD"], "rur"), *arguments]
        settings = os.environ | cache | {"ONEAPI_DEVICE_SELECTOR": "opencl:cpu"} | variables
        # libsycl keeps its default context until exit, so the checker's table would only be noise.
        settings.pop("ZEL_ENABLE_BASIC_LEAK_CHECKER", None)
        done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
