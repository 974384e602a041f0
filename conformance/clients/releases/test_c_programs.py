"""A C program gets the shim of the loader that it would have found."""

import functools
import os
import shutil
import subprocess
import sys

import pytest

from setting import (
    BUILD,
    HERE,
    KERNELS,
    PREFIXES,
    RELEASES,
    SUPPORTED,
    hidden,
    marked_library,
    printed,
    run,
    rur_run,
)

# The lengths of the kernel table and the graph table.
TABLES = {"2025.3": [17, 0], "2026.0": [17, 6], "2026.1": [17, 10], "2026.2": [13, 10]}
ONLY_THERE = {
    "2025.3": {"refused_properties": 2},
    "2026.2": {"local_size_divides": 1, "UR_DEVICE_INFO_MAX_WORK_GROUPS": 8},
}
CPU, MCA, CUSTOM = 4, 6, 8
UNSUPPORTED_VERSION = 43


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @functools.cache
    def build(release, run_path=None, tag="--enable-new-dtags"):
        program, prefix = tmp_path_factory.mktemp("program") / "direct", PREFIXES[release]
        flags = [f"-DRELEASE={release.replace('.', '')}", "-D_GNU_SOURCE", "-Wfatal-errors"]
        flags += [f"-I{prefix}/include", f"-I{prefix}/include/unified-runtime"]
        flags += [f"{prefix}/lib/libur_loader.so.0", f"-Wl,-rpath-link,{prefix}/lib,{tag}"]
        flags += [f"-Wl,-rpath,{run_path}"] if run_path else []
        subprocess.run(["cc", HERE / "direct.c", "-o", program, *flags], check=True)
        return program

    return build


def with_its_loader(built, release):
    return built(release, PREFIXES[release] / "lib")


def searching(release):
    return {"LD_LIBRARY_PATH": f"{os.environ['LD_LIBRARY_PATH']}:{PREFIXES[release]}/lib"}


@pytest.mark.parametrize("release", RELEASES)
def test_a_program_computes_with_the_calls_of_its_release(built, release):
    seen = printed(rur_run(*hidden(with_its_loader(built, release), KERNELS)))
    common = {"adapters": 2, "selected": 1, "type": CPU, "sum": 42, "tables": TABLES[release]}
    assert seen == common | ONLY_THERE.get(release, {})


@pytest.mark.parametrize("release", RELEASES)
def test_intels_loader_finds_each_function_in_our_adapters_handles(built, release):
    adapters = [str(BUILD / f"libur_adapter_{name}.so") for name in ("level_zero", "opencl")]
    done = run(with_its_loader(built, release), KERNELS, UR_ADAPTERS_FORCE_LOAD=",".join(adapters))
    assert printed(done)["sum"] == 42


def test_the_loader_is_searched_for_in_the_dynamic_linkers_order(built):
    lib = PREFIXES["2025.3"] / "lib"

    def shim(program):
        return printed(rur_run(program, **searching("2026.0")))["tables"]

    assert shim(built("2025.3", lib, "--disable-new-dtags")) == TABLES["2025.3"]
    assert shim(built("2025.3", lib)) == TABLES["2026.0"]


def test_without_a_loader_or_with_rurs_own_the_shim_is_that_of_2026_1(built, tmp_path):
    assert printed(rur_run(built("2026.1")))["tables"] == TABLES["2026.1"]
    (tmp_path / "libur_loader.so.0").symlink_to(BUILD / "libur_loader.so")
    program = built("2026.1", tmp_path, "--disable-new-dtags")
    for start in (run, rur_run):
        assert printed(start(program, **searching("2025.3")))["tables"] == TABLES["2026.1"]


def test_a_folder_that_rur_run_has_put_on_the_library_path_does_not_count(built, tmp_path):
    folder = tmp_path / "my apps"
    folder.mkdir()
    shutil.copy(BUILD / "rur", folder)
    for library in BUILD.glob("libur_*.so"):
        (folder / library.name).symlink_to(library)
    (folder / "libur_loader.so.0").symlink_to("libur_loader.so")
    done = run(folder / "rur", "run", with_its_loader(built, "2025.3"))
    assert printed(done)["tables"] == TABLES["2025.3"]


def test_checks_are_refused_for_a_loader_of_an_unknown_release_unless_one_is_named(built, tmp_path):
    marked_library(tmp_path / "libur_loader.so.0", "2025.2.1")
    program = hidden(built("2025.3", tmp_path))
    done = rur_run("--validate", *program)
    assert done.returncode == 1
    assert f"is of oneAPI 2025.2; {SUPPORTED}\nurLoaderInit(0, NULL) fails" in done.stderr
    assert printed(rur_run("--abi", "2025.3", *program))["tables"] == TABLES["2025.3"]


def test_a_renamed_libsycl_still_decides(built, tmp_path):
    vendored = marked_library(tmp_path / "libsycl-0a1b2c3d.so.8.0.0", "2025.3.2")
    done = rur_run(built("2025.3"), LD_PRELOAD=vendored)
    assert printed(done)["tables"] == TABLES["2025.3"]


def test_a_loader_in_an_unknown_file_gets_no_table_unless_its_release_is_named():
    host = (
        "import ctypes, sys\n"
        "table = (ctypes.c_void_p * 64)()\n"
        "code = ctypes.CDLL(sys.argv[1]).urGetKernelProcAddrTable(12, table)\n"
        "print([code, sum(map(bool, table))])"
    )
    command = [sys.executable, "-c", host, BUILD / "libur_adapter_opencl.so"]
    done = run(*command)
    assert printed(done) == [UNSUPPORTED_VERSION, 0]
    assert f"must name its release; {SUPPORTED}" in done.stderr
    assert printed(run(*command, RUR_ABI="2026.2")) == [0, TABLES["2026.2"][0]]


def test_a_refused_program_can_print_the_code_of_its_refusal():
    program = (
        "import ctypes, sys\n"
        "ur, text = ctypes.CDLL(sys.argv[1]), ctypes.create_string_buffer(64)\n"
        "ur.urPrintResult(ur.urLoaderInit(0, None), text, ctypes.c_size_t(64), None)\n"
        "print(text.value.decode())"
    )
    done = run(sys.executable, "-c", program, BUILD / "libur_loader.so", RUR_ABI="2024.2")
    assert done.stdout == "UR_RESULT_ERROR_UNSUPPORTED_VERSION\n", done.stderr


@pytest.mark.parametrize(("release", "kind"), [("2025.3", MCA), ("2026.0", CUSTOM)])
def test_a_custom_device_has_a_type_that_the_release_knows(built, release, kind):
    done = rur_run(
        with_its_loader(built, release),
        OCL_ICD_FILENAMES=BUILD / "librur_test_opencl.so",
        RUR_TEST_OPENCL="driver=none; platform=P; device=D; type=custom",
    )
    assert printed(done)["type"] == kind


@pytest.mark.parametrize(("selector", "selected"), [("opencl:cpu", 1), ("opencl:gpu", 0)])
def test_a_forced_adapters_devices_are_selected_like_ours(built, selector, selected):
    done = rur_run(
        with_its_loader(built, "2026.1"),
        UR_ADAPTERS_FORCE_LOAD=PREFIXES["2026.1"] / "lib/libur_adapter_opencl.so.0",
        ONEAPI_DEVICE_SELECTOR=selector,
    )
    seen = printed(done)
    assert (seen["adapters"], seen["selected"]) == (2, selected)


def test_a_free_from_the_deprecated_lookup_of_opencl_is_seen(tmp_path):
    program, prefix = tmp_path / "native_free", PREFIXES["2026.1"]
    flags = [f"-I{prefix}/include", f"-I{prefix}/include/unified-runtime"]
    flags += [BUILD / "libur_loader.so", prefix / "lib/libOpenCL.so.1"]
    flags += [f"-Wl,-rpath,{prefix}/lib,--disable-new-dtags"]
    subprocess.run(["cc", HERE / "native_free.c", "-o", program, *flags], check=True)
    assert printed(rur_run(program, RUR_LEVEL_ZERO_LIBRARY="/none")) is False
