"""Intel's own adapters stand in for those of other makers."""

import json
import os
import shutil
import subprocess

import pytest

from setting import KERNELS, PREFIXES, RELEASES, client, printed, rur_run

OURS = ["level_zero", "opencl"]
each_release = pytest.mark.parametrize("release", RELEASES)


def intels(release):
    """An adapter and its backend. 2026.2 has its OpenCL adapter only inside libsycl."""
    backend = "level_zero" if release == "2026.2" else "opencl"
    return PREFIXES[release] / f"lib/libur_adapter_{backend}.so.0", backend


def another_than(release):
    return RELEASES[RELEASES.index(release) - 1]


def without_its_mark(adapter, copy):
    subprocess.run(["objcopy", "--remove-section=.comment", adapter, copy], check=True)


@pytest.fixture
def search_for(tmp_path):
    """A library path on which a release's adapters find what they link."""

    def path(release):
        folder = tmp_path / "linked"
        folder.mkdir(exist_ok=True)
        shutil.copy(PREFIXES["2026.1"] / "lib/libOpenCL.so.1", folder)
        return f"{os.environ['LD_LIBRARY_PATH']}:{PREFIXES[release]}/lib:{folder}"

    return path


@each_release
def test_a_forced_adapter_computes_beside_ours_and_meets_no_layer(release, search_for, tmp_path):
    (adapter, backend), trace = intels(release), tmp_path / "trace.json"
    done = rur_run(
        *["--validate", "--trace", trace, *client(release, KERNELS)],
        UR_ADAPTERS_FORCE_LOAD=adapter,
        LD_LIBRARY_PATH=search_for(release),
    )
    assert printed(done) == sorted([*OURS, backend]), done.stderr
    events = json.loads(trace.read_text())["traceEvents"]
    assert sum(event.get("cat") == "kernel" for event in events) == len(OURS)


@pytest.mark.parametrize("release", ["2026.1", "2026.2"])
def test_an_adapter_that_a_script_appends_to_urs_variable_loads_once(release, search_for):
    adapter, backend = intels(release)
    append = 'export UR_ADAPTERS_FORCE_LOAD="$UR_ADAPTERS_FORCE_LOAD,$0" && exec "$@"'
    done = rur_run(
        "sh", "-c", append, adapter, *client(release), LD_LIBRARY_PATH=search_for(release)
    )
    assert printed(done) == sorted([*OURS, backend]), done.stderr


@each_release
def test_an_adapter_of_another_release_is_refused_by_name(release):
    other = another_than(release)
    adapter = intels(other)[0]
    done = rur_run(*client(release), UR_ADAPTERS_FORCE_LOAD=f"{adapter},/no/such.so")
    assert printed(done) == OURS
    cause = f"it is of oneAPI {other}, and this program is of {release}"
    assert done.stderr.count(f'"{adapter}" is not loaded: {cause}') == 1, done.stderr
    assert '"/no/such.so" is not loaded' in done.stderr


@each_release
def test_plug_ins_that_name_no_release_are_told_by_their_tables(release, search_for, tmp_path):
    other = another_than(release)
    adapter, backend = intels(release)
    without_its_mark(adapter, tmp_path / "libur_adapter_cuda.so.0")
    without_its_mark(intels(other)[0], tmp_path / "libur_adapter_hip.so.0")
    done = rur_run(
        *client(release), UR_ADAPTERS_SEARCH_PATH=tmp_path, LD_LIBRARY_PATH=search_for(release)
    )
    assert printed(done) == sorted([*OURS, backend]), done.stderr
    assert f'libur_adapter_hip.so.0" is not loaded: it is of oneAPI {other}' in done.stderr


@pytest.mark.parametrize("release", ["2026.1", "2026.2"])
def test_two_plug_ins_beside_libsycl_load_unless_the_selector_rules_them_out(
    release, search_for, tmp_path
):
    adapter, backend = intels(release)
    runtime = tmp_path / "libsycl.so.9"
    runtime.symlink_to(PREFIXES[release] / "lib" / runtime.name)
    for name in ("cuda", "hip"):
        shutil.copy(adapter, tmp_path / f"libur_adapter_{name}.so.0")
    setting = {"LD_PRELOAD": runtime, "LD_LIBRARY_PATH": search_for(release)}
    assert printed(rur_run(*client(release), **setting)) == sorted([*OURS, backend, backend])
    selector = {"ONEAPI_DEVICE_SELECTOR": "*:*;!hip:*"}
    assert printed(rur_run(*client(release), **setting, **selector)) == sorted([*OURS, backend])


def test_a_selector_that_is_rewritten_keeps_its_terms_for_plug_ins():
    selector = "*:fpga;cuda:0;level_zero:*;!cuda:1;!hip:0"
    done = rur_run("printenv", "ONEAPI_DEVICE_SELECTOR", ONEAPI_DEVICE_SELECTOR=selector)
    assert done.stdout == "level_zero:0;cuda:0;!cuda:1\n"
    assert printed(rur_run(*client("2025.3"), ONEAPI_DEVICE_SELECTOR="*:*;!*:0.0")) == OURS
