"""Reusable events and events that processes share, which came with oneAPI 2026.2."""

import os
import re
import subprocess

import pytest

from setting import HERE, PREFIXES, printed, rur_run

PREFIX = PREFIXES["2026.2"]
CASES = re.findall(r"^    CASE\((\w+)\)", (HERE / "events.c").read_text(), re.MULTILINE)
BACKENDS = pytest.mark.parametrize("backend", ["opencl", "level_zero"])
# Validation keeps released objects, and reports mistakes.
WITHOUT_LAYERS = ("mistakes_are_refused", "the_memory_goes_with_the_last_handle")


def build(folder, compiler, source, library):
    flags = ["-w", f"-I{PREFIX}/include", f"-I{PREFIX}/include/unified-runtime"]
    flags += [PREFIX / "lib" / library, f"-Wl,-rpath-link,{PREFIX}/lib"]
    subprocess.run([*compiler, HERE / source, *flags, "-o", folder / "program"], check=True)
    return folder / "program"


def on(backend, *command):
    libraries = f"{os.environ['LD_LIBRARY_PATH']}:{PREFIX}/lib"
    return rur_run(*command, LD_LIBRARY_PATH=libraries, ONEAPI_DEVICE_SELECTOR=f"{backend}:*")


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    return build(tmp_path_factory.mktemp("c"), ["cc"], "events.c", "libur_loader.so.0")


@pytest.fixture(scope="module")
def in_sycl(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sycl")
    return build(folder, ["c++", "-std=c++17"], "shared_event.cpp", "libsycl.so.9")


@BACKENDS
@pytest.mark.parametrize("case", CASES)
def test_through_the_c_abi(in_c, case, backend, tmp_path):
    layers = ["--validate", "--trace", tmp_path / "trace.json"]
    for options in [[]] if case in WITHOUT_LAYERS else [[], layers]:
        done = on(backend, *options, "--", in_c, case)
        assert (done.returncode, done.stderr) == (0, ""), options


@BACKENDS
def test_two_sycl_processes_take_turns(in_sycl, backend):
    done = on(backend, "--validate", "--", in_sycl)
    assert printed(done) == {"number": 121212, "timed": 1, "child": 0}
    assert done.stderr == ""
