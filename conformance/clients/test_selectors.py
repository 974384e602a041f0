"""Device selection on the machine of `docs/selectors.md`, made of the test drivers.

Each value is tried three ways: in `rur ls`, through UR's C API, and in dpctl.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(os.environ["RUR_TEST_BUILD"])
LISTER = Path(__file__).with_name("list_devices.py")
SELECTOR, FILTER = "ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER"
INVALID_VALUE = 4

OPENCL = (
    "driver=none; platform=P; device=A; type=accelerator; device=C; type=cpu;"
    "platform=Q; device=G; type=gpu"
)
LEVEL_ZERO = ";tiles=2;slices=2;eus=64;device=Z0;device=Z1"
ROOTS = {
    "opencl:0": "A",
    "opencl:1": "C",
    "opencl:2": "G",
    "level_zero:0": "Z0",
    "level_zero:1": "Z1",
}


def rur(*arguments, **variables):
    environment = {
        **os.environ,
        "OCL_ICD_FILENAMES": str(BUILD / "librur_test_opencl.so"),
        "RUR_TEST_OPENCL": OPENCL,
        "RUR_ZE_SOFT": os.environ["RUR_ZE_SOFT"] + LEVEL_ZERO,
        "ZEL_ENABLE_BASIC_LEAK_CHECKER": "0",
        **variables,
    }
    command = [BUILD / "rur", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def labels(**variables):
    """The label and the device's name in each line of `rur ls`."""
    lines = rur("ls", **variables).stdout
    return dict(re.findall(r"^\[\w+:\w+\]\[([\w:.]+)\] [^,]*, (\w+)", lines, re.MULTILINE))


def seen(way, **variables):
    done = rur("run", "--", sys.executable, LISTER, way, **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def in_dpctl(**variables):
    return sorted(device.split("/")[0] for device in seen("dpctl", **variables)["devices"])


def assert_chooses(variable, value, expected):
    """`expected` has names, each with the path of a sub-device after it."""
    wanted, setting = sorted(expected.split()), {variable: value}
    listed = [name + "".join(label.partition(".")[1:]) for label, name in labels(**setting).items()]
    assert sorted(listed) == wanted
    depths = [re.sub(r"\.\d", ".", name) for name in wanted]
    assert sorted(seen("selected", **setting)["devices"]) == depths
    assert in_dpctl(**setting) == [name.split(".")[0] for name in wanted]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("cpu", "C"),
        ("opencl:cpu", "C"),
        ("*:cpu", "C"),
        ("gpu", "G Z0 Z1"),
        ("level_zero", "Z0 Z1"),
        ("ext_oneapi_level_zero", "Z0 Z1"),
        ("1", "C Z1"),
        ("opencl:2", "G"),
        ("opencl:gpu:2", "G"),
        ("opencl::2", "G"),
        ("opencl:gpu:0", ""),
        ("cpu,level_zero:gpu:1", "C Z1"),
        ("*:acc", "A"),
        ("host", ""),
        (" OpenCL : CPU , cuda,\r", "C"),
        ("", "A C G Z0 Z1"),
    ],
)
def test_filter(value, expected):
    assert_chooses(FILTER, value, expected)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("opencl:*", "A C G"),
        ("*:gpu;!opencl:*", "Z0 Z1"),
        ("*:1", "C Z1"),
        ("!*:cpu", "A G Z0 Z1"),
        ("opencl:1;opencl:2", "C G"),
        ("opencl:1,2", "C G"),
        ("opencl:*;!opencl:0", "C G"),
        ("level_zero:0.*", "Z0.0 Z0.1"),
        ("level_zero:0.*;!level_zero:0.1", "Z0.0"),
        ("level_zero:0.1.0", "Z0.1.0"),
        ("opencl:7", ""),
        ("opencl:fpga", "A"),
        (" OpenCL : CPU ; hip:*;\r", "C"),
        ("", "A C G Z0 Z1"),
    ],
)
def test_selector(value, expected):
    assert_chooses(SELECTOR, value, expected)


@pytest.mark.parametrize(
    ("variable", "value", "nearest"),
    [
        (FILTER, "banana", ""),
        (FILTER, "gpu:opencl", '"opencl:gpu"'),
        (SELECTOR, "opencl:cpu:1", '"opencl:1"'),
        (SELECTOR, "opencl", '"opencl:*"'),
        (SELECTOR, ":cpu", '"*:cpu"'),
        (SELECTOR, "opencl:gpuu", '"opencl:gpu"'),
        (SELECTOR, "opencl:gpu.0", '"opencl:0.0"'),
        (SELECTOR, "opencl:*.1", '"opencl:0.1"'),
        (SELECTOR, "!opencl:0;opencl:*", '"opencl:*;!opencl:0"'),
    ],
)
def test_a_mistake_is_refused_with_the_nearest_spelling(variable, value, nearest):
    for command in (["ls"], ["run", "--", "true"]):
        done = rur(*command, **{variable: value})
        assert done.returncode != 0
        assert f'{variable}: "{value.split(";")[-1]}"' in done.stderr
        assert f"did you mean {nearest}" in done.stderr
    # Set below `rur run`, so that the library meets it.
    done = rur("run", "--", "env", f"{variable}={value}", sys.executable, LISTER, "selected")
    assert json.loads(done.stdout)["code"] == INVALID_VALUE


def test_every_label_selects_its_own_device():
    assert labels() == ROOTS
    for label, name in ROOTS.items():
        for variable in (SELECTOR, FILTER):
            assert labels(**{variable: label}) == {label: name}
            assert in_dpctl(**{variable: label}) == [name]


def test_a_path_gives_dpctl_that_part_of_the_device():
    parts = ["level_zero:1", "level_zero:1.0", "level_zero:1.0.1"]
    found = [seen("dpctl", **{SELECTOR: part})["devices"] for part in parts]
    assert found == [["Z1/128"], ["Z1/64"], ["Z1/32"]]


def test_the_selector_is_left_to_libsycl_and_the_filter_is_not():
    assert seen("get", **{SELECTOR: "opencl:1"})["devices"] == ["A", "C", "G"]
    assert seen("get", **{FILTER: "opencl:1"})["devices"] == ["C"]


@pytest.mark.parametrize(
    ("variable", "value", "opened"),
    [
        (FILTER, "level_zero", ["level_zero"]),
        (FILTER, "cpu", ["opencl"]),
        (SELECTOR, "*:gpu;!opencl:*", ["level_zero"]),
        (SELECTOR, "cuda:*", []),
        (SELECTOR, "*:gpu", ["opencl", "level_zero"]),
    ],
)
def test_a_driver_that_cannot_match_is_not_opened(variable, value, opened):
    assert seen("dpctl", **{variable: value})["opened"] == opened


def test_the_selector_wins_with_one_warning_that_names_both():
    done = rur(
        "run", "--", sys.executable, LISTER, "selected", **{SELECTOR: "*:cpu", FILTER: "gpu"}
    )
    assert json.loads(done.stdout)["devices"] == ["C"]
    assert done.stderr == f"rur: {SELECTOR} and {FILTER} are both set; {FILTER} is ignored\n"


def test_host_gets_a_warning():
    assert "no longer has a host device" in rur("ls", **{FILTER: "host"}).stderr


def test_a_label_survives_what_libsycl_hides():
    machine = {
        "RUR_TEST_OPENCL": "driver=none; platform=NVIDIA CUDA; device=N; type=gpu;"
        "platform=P; device=C; type=cpu; device=G; type=gpu",
        "SYCL_DEVICE_ALLOWLIST": "BackendName:opencl,DeviceType:gpu",
    }
    expected = {"opencl:0": "C", "opencl:1": "G", "opencl:2": "N"}
    assert labels(**machine, **{SELECTOR: "opencl:*"}) == expected
    for label, name in expected.items():
        assert in_dpctl(**machine, **{SELECTOR: label}) == ([] if name == "C" else [name])
        assert seen("selected", **machine, **{SELECTOR: label})["devices"] == [name]


@pytest.mark.parametrize(
    ("value", "backends"), [("level_zero", {"level_zero"}), ("opencl:cpu", {"opencl"})]
)
def test_dpctls_own_listing_obeys_the_filter_on_the_real_cpu_driver(value, backends):
    real = {"OCL_ICD_FILENAMES": os.environ["OCL_ICD_FILENAMES"], FILTER: value}
    listing = rur("run", "--", sys.executable, "-m", "dpctl", "-f", **real).stdout
    assert set(re.findall(r"Filter string\s+(\w+):", listing)) == backends
