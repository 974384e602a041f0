"""Proves from a process's mapped files that rur, and no other UR library, serves its SYCL runtime.

As a pytest plugin (`-p served_by_rur --rur-folder=DIR`) it fails the run unless that holds.
From oneAPI 2026.2 on, Intel's loader and OpenCL adapter are inside libsycl, where no file shows
them. So the plugin also watches a query on each of dpctl's devices arrive in rur.
"""

import ctypes
import sys
from pathlib import Path

import pytest

UR_LIBRARIES = ("libur_loader", "libur_adapter_")


def mapped_files(maps: Path = Path("/proc/self/maps")) -> set[Path]:
    lines = maps.read_text(errors="surrogateescape").splitlines()
    mappings = (line.split(maxsplit=5) for line in lines)
    return {Path(fields[5].removesuffix(" (deleted)")) for fields in mappings if len(fields) == 6}


def objections(rur_folder: Path, files: set[Path] | None = None) -> list[str]:
    """The reasons to doubt that `rur_folder` serves this process, or one that mapped `files`."""
    rur_folder = rur_folder.resolve()
    files = mapped_files() if files is None else files
    reasons = [
        f"{file} is mapped, and is not rur's"
        for file in sorted(files)
        if file.name.startswith(UR_LIBRARIES) and file.parent != rur_folder
    ]
    loader = (rur_folder / "libur_loader.so").resolve()
    if loader not in files:
        reasons.append(f"{loader} is not mapped")
    # Under every release, this one is mapped when rur starts, and no sooner.
    elif (rur_folder / "libur_adapter_opencl.so").resolve() not in files:
        reasons.append("rur has not started")
    # A preloaded library is mapped even in a process that has no use for it.
    if not any(file.name.startswith("libsycl.so") for file in files):
        reasons.append("no SYCL runtime is mapped")
    return reasons


def bypassing_devices(rur_folder: Path) -> list[str]:
    """Those of dpctl's devices whose calls do not arrive in rur."""
    if (dpctl := sys.modules.get("dpctl")) is None:
        return []
    devices, bypassing = dpctl.get_devices(), []
    calls: list[int] = []

    def count(call: int, _data: int) -> int:
        calls.append(call)
        return 0

    rur = ctypes.CDLL(str(rur_folder / "libur_loader.so"))
    rur.rurSubscribe.restype = ctypes.c_void_p
    begin = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_void_p, ctypes.c_void_p)(count)
    subscription = ctypes.c_void_p(rur.rurSubscribe(begin, None, None))
    for device in devices:
        calls.clear()
        if device.global_mem_size and not calls:
            bypassing.append(f"the calls for {device.filter_string} do not reach rur")
    rur.rurUnsubscribe(subscription)
    return bypassing


def own_objections(config: pytest.Config) -> list[str]:
    return objections(config.option.rur_folder) or bypassing_devices(config.option.rur_folder)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--rur-folder", type=Path, required=True, help="holds rur's libur_loader.so")


def pytest_sessionfinish(session: pytest.Session) -> None:
    if own_objections(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    reasons = own_objections(config)
    for reason in reasons:
        terminalreporter.write_line(f"Not served by rur: {reason}", red=True)
    if not reasons:
        terminalreporter.write_line(f"Served by rur, from {config.option.rur_folder}")
